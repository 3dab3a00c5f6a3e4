//! An SMTP server without TLS that requires AUTH PLAIN.

use std::{io, sync::Arc, time::Instant};

use base64::prelude::*;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::{Behaviour, Received, SECRET, State, USERNAME};

pub async fn serve(listener: TcpListener, state: Arc<State>) {
    let mut sessions = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        let _ = socket.set_nodelay(true);
        sessions.spawn(converse(BufReader::new(socket), state.clone()));
        while sessions.try_join_next().is_some() {}
    }
}

async fn converse(mut socket: BufReader<TcpStream>, state: Arc<State>) -> io::Result<()> {
    let credentials = BASE64_STANDARD.encode(format!("\0{USERNAME}\0{SECRET}"));
    let mut authenticated = false;
    let mut envelope: Option<(Vec<String>, Behaviour)> = None;
    let mut reply = "220 simulator ready";
    loop {
        socket.write_all(format!("{reply}\r\n").as_bytes()).await?;
        let line = read_line(&mut socket).await?;
        reply = match line.get(..4).unwrap_or_default() {
            "EHLO" => "250-simulator\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250 AUTH PLAIN",
            "AUTH" => {
                authenticated = line.trim_end().strip_prefix("AUTH PLAIN ") == Some(&credentials);
                if authenticated {
                    "235 2.7.0 Welcome"
                } else {
                    "535 5.7.8 The credentials are not valid."
                }
            }
            "QUIT" => return socket.write_all(b"221 Bye\r\n").await,
            _ if !authenticated => "530 5.7.0 Authenticate first.",
            "MAIL" | "NOOP" | "RSET" => "250 2.0.0 OK",
            "RCPT" => match state.next_behaviour() {
                Behaviour::RejectAddress => "550 5.1.1 There is no such mailbox.",
                Behaviour::Throttle => "451 4.7.0 The sending rate is too high.",
                behaviour => {
                    let to = line.split(['<', '>']).nth(1).unwrap_or_default();
                    envelope.get_or_insert((Vec::new(), behaviour)).0.push(to.to_owned());
                    "250 2.1.5 OK"
                }
            },
            "DATA" if let Some((to, behaviour)) = envelope.take() => {
                socket.write_all(b"354 Go ahead\r\n").await?;
                state.play(behaviour, read_message(&mut socket, to).await?).await;
                match behaviour {
                    Behaviour::HangUp => return Ok(()),
                    Behaviour::Fail => "451 4.3.0 Try again later.",
                    Behaviour::RejectMessage => "554 5.6.0 This message is refused.",
                    _ => "250 2.0.0 Queued",
                }
            }
            _ => "503 5.5.1 Not now.",
        };
    }
}

async fn read_line(socket: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut line = String::new();
    socket.read_line(&mut line).await?;
    if line.ends_with("\r\n") { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

async fn read_message(
    socket: &mut BufReader<TcpStream>,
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
    Ok(Received {
        at: Instant::now(),
        headers: Default::default(),
        copies: to.split_off(1),
        files: Vec::new(),
        to: to.remove(0),
        subject: String::new(),
        body,
        reference,
    })
}
