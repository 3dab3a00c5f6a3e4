//! An SMTP server that can offer STARTTLS and requires AUTH PLAIN.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use base64::prelude::*;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::{
    Behaviour, Received, SECRET, SENDER, USERNAME,
    keys::{Identity, TLS, fresh_id},
    state::State,
};

pub fn settings(identity: &Identity, address: SocketAddr) -> Value {
    json!({
        "host": address.ip(), "port": address.port(), "tls": "none", "from": SENDER,
        "username": USERNAME, "password": SECRET, "webhook_password": identity.secret,
    })
}

/// Counts a connection until its task ends, in whatever way.
struct Session(Arc<State>);

impl Drop for Session {
    fn drop(&mut self) {
        self.0.smtp_sessions.fetch_sub(1, Relaxed);
    }
}

#[derive(PartialEq)]
enum Ending {
    Closed,
    WantsTls,
}

pub async fn serve(socket: TcpStream, state: Arc<State>, starts_in_tls: bool) {
    state.smtp_sessions.fetch_add(1, Relaxed);
    let session = Session(state);
    let _ = attend(socket, &session.0, starts_in_tls).await;
}

async fn attend(mut socket: TcpStream, state: &Arc<State>, starts_in_tls: bool) -> io::Result<()> {
    if state.script.lock().stalls_a_greeting() {
        return tokio::io::copy(&mut socket, &mut tokio::io::sink()).await.map(drop);
    }
    let greeting = "220 simulator ready";
    let offers_tls = state.offers_starttls.load(Relaxed);
    if starts_in_tls
        || converse(&mut socket, state, greeting, offers_tls).await? == Ending::WantsTls
    {
        let socket = TLS.acceptor.accept(socket).await?;
        state.handshakes.fetch_add(1, Relaxed);
        converse(socket, state, if starts_in_tls { greeting } else { "" }, false).await?;
    }
    Ok(())
}

async fn say(socket: &mut (impl AsyncWrite + Unpin), reply: &str) -> io::Result<()> {
    socket.write_all(format!("{reply}\r\n").as_bytes()).await?;
    socket.flush().await
}

async fn converse(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    state: &Arc<State>,
    greeting: &str,
    offers_tls: bool,
) -> io::Result<Ending> {
    let socket = &mut BufReader::new(socket);
    let credentials = BASE64_STANDARD.encode(format!("\0{USERNAME}\0{SECRET}"));
    let mut authenticated = false;
    let mut envelope: Option<(Vec<String>, Behaviour)> = None;
    let (mut reply, mut queued) = (greeting, String::new());
    loop {
        if !reply.is_empty() {
            say(socket, reply).await?;
        }
        let line = read_line(socket).await?;
        reply = match line.get(..4).unwrap_or_default() {
            "EHLO" if offers_tls => {
                "250-simulator\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250-STARTTLS\r\n250 AUTH PLAIN"
            }
            "EHLO" => "250-simulator\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250 AUTH PLAIN",
            "STAR" if offers_tls => {
                return say(socket, "220 Go on").await.map(|()| Ending::WantsTls);
            }
            "AUTH" => {
                authenticated = line.trim_end().strip_prefix("AUTH PLAIN ") == Some(&credentials);
                if authenticated {
                    "235 2.7.0 Welcome"
                } else {
                    "535 5.7.8 The credentials are not valid."
                }
            }
            "QUIT" => return say(socket, "221 Bye").await.map(|()| Ending::Closed),
            _ if !authenticated => "530 5.7.0 Authenticate first.",
            "MAIL" | "NOOP" | "RSET" => "250 2.0.0 OK",
            "RCPT" => {
                let to = line.split(['<', '>']).nth(1).unwrap_or_default();
                match state.script.lock().behaviour_for(to, Instant::now()) {
                    Behaviour::RejectAddress => "550 5.1.1 There is no such mailbox.",
                    Behaviour::Throttle => "451 4.7.0 The sending rate is too high.",
                    Behaviour::RefuseAccount => "530 5.7.0 The credentials are not valid.",
                    behaviour => {
                        envelope.get_or_insert((Vec::new(), behaviour)).0.push(to.to_owned());
                        "250 2.1.5 OK"
                    }
                }
            }
            "DATA" if let Some((to, behaviour)) = envelope.take() => {
                say(socket, "354 Go ahead").await?;
                let message = read_message(socket, to).await?;
                queued.clear();
                queued.extend(["250 ", &message.provider_ref]);
                if behaviour.takes_the_message() {
                    state.take(message);
                }
                behaviour.delay().await;
                match behaviour {
                    Behaviour::HangUp => return Ok(Ending::Closed),
                    Behaviour::Fail => "451 4.3.0 Try again later.",
                    Behaviour::RejectMessage | Behaviour::Stopped => {
                        "554 5.6.0 This message is refused."
                    }
                    Behaviour::RefuseSender => "553 5.1.8 The sender is not verified.",
                    _ => &queued,
                }
            }
            _ => "503 5.5.1 Not now.",
        };
    }
}

async fn read_line(socket: &mut (impl AsyncBufRead + Unpin)) -> io::Result<String> {
    let mut line = String::new();
    socket.read_line(&mut line).await?;
    if line.ends_with("\r\n") { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

async fn read_message(
    socket: &mut (impl AsyncBufRead + Unpin),
    mut to: Vec<String>,
) -> io::Result<Received> {
    let mut body = String::new();
    loop {
        match read_line(socket).await?.as_str() {
            ".\r\n" => break,
            line => body.push_str(line.strip_prefix('.').unwrap_or(line)),
        }
    }
    let id = body.lines().find_map(|line| line.strip_prefix("Message-ID: <")?.split('@').next());
    let reference = id.map(str::to_owned);
    let (copies, provider_ref) = (to.split_off(1), format!("2.0.0 Queued as {}", fresh_id()));
    Ok(Received { copies, body, reference, ..Received::new("smtp", provider_ref, to.remove(0)) })
}
