//! Connections to one SMTP server, and the conversation on each.

use std::{
    error::Error as _,
    sync::{Arc, LazyLock, Weak},
    time::Duration,
};

use domain::outcome::Outcome;
use lettre::{
    Address,
    transport::smtp::{
        Error,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, Certificate, TlsParameters},
        commands::{Data, Mail, Rcpt},
        extension::{ClientId, Extension, MailBodyParameter, MailParameter},
        response::Response,
    },
};
use parking_lot::Mutex;
use tokio::{
    sync::{OnceCell, Semaphore},
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    mime::Letter,
    replies::{Step, classify},
};
use crate::{Network, Report, email::bad_sender, guard::Refusal, storable, with_causes};

const LONGEST_IDLE: Duration = Duration::from_secs(20);

static OUR_NAME: LazyLock<ClientId> = LazyLock::new(ClientId::default);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Security {
    StartTls,
    Implicit,
    None,
}

type Idle = Mutex<Vec<(AsyncSmtpConnection, Instant)>>;

pub struct Server {
    pub host: String,
    pub port: u16,
    pub security: Security,
    pub credentials: Option<Credentials>,
    /// Trusted besides the system's own.
    pub authority: Option<Certificate>,
}

pub struct Pool {
    server: Server,
    network: Network,
    tls: OnceCell<TlsParameters>,
    idle: OnceCell<Arc<Idle>>,
    turns: Semaphore,
}

impl Pool {
    pub fn new(server: Server, network: Network, connections: u32) -> Self {
        let turns = Semaphore::new(connections as usize);
        Self { server, network, tls: OnceCell::new(), idle: OnceCell::new(), turns }
    }

    pub async fn send(&self, from: &Address, letter: &Letter<'_>) -> Report {
        let started = Instant::now();
        let Ok(_turn) = timeout(self.network.timeout / 20, self.turns.acquire()).await else {
            return Report::new(Outcome::NotCalled, "No connection came free in time.");
        };
        // The final reply is the one that must not be missed, so half the time is kept for it.
        let mut if_silent = Outcome::Retry;
        let opening = self.open_envelope(from, letter, &mut if_silent);
        let (mut connection, refused) =
            match timeout_at(started + self.network.timeout / 2, opening).await {
                Ok(Ok(opened)) => opened,
                Ok(Err(report)) => return report,
                Err(_) => return Report::new(if_silent, "The server did not answer in time."),
            };
        match timeout_at(started + self.network.timeout, connection.message_iter(letter.pieces()))
            .await
        {
            Ok(Ok(reply)) if reply.has_code(250) => {
                self.idle().await.lock().push((connection, Instant::now()));
                let notes: Vec<_> = refused
                    .iter()
                    .map(|(copy, why)| {
                        format!(
                            "The copy to {copy} was refused: {}.",
                            why.detail.as_deref().unwrap_or_default()
                        )
                    })
                    .collect();
                let dead = refused.iter().filter(|(_, why)| why.outcome == Outcome::BadAddress);
                Report {
                    detail: (!notes.is_empty()).then(|| storable(&notes.join(" "))),
                    dead_copies: dead.map(|(copy, _)| copy.clone()).collect(),
                    ..Report::accepted(reply.first_line())
                }
            }
            Ok(Ok(reply)) => unexpected(Outcome::Unknown, &reply),
            Ok(Err(error)) => failure(Step::Message, &error, bad_sender(letter.has_own_sender)),
            Err(_) => Report::new(Outcome::Unknown, "The server took the message and fell silent."),
        }
    }

    /// Everything up to the go-ahead for the content. A connection that fails is dropped. A copy
    /// that is refused is returned with the reason, and does not stop the others.
    /// `if_silent` is kept at what a timeout would mean just then.
    async fn open_envelope(
        &self,
        from: &Address,
        letter: &Letter<'_>,
        if_silent: &mut Outcome,
    ) -> Result<(AsyncSmtpConnection, Vec<(String, Report)>), Report> {
        let ascii = |address: &Address| AsRef::<str>::as_ref(address).is_ascii();
        let mut options = Vec::new();
        if ![from, &letter.to].into_iter().chain(&letter.copies).all(ascii) {
            options.push(MailParameter::SmtpUtfEight);
        }
        let needs_utf8 = !options.is_empty();
        if !letter.is_ascii() {
            options.push(MailParameter::Body(MailBodyParameter::EightBitMime));
        }
        // A refusal of MAIL can be of its options, which are this message's alone.
        let bad_sender = bad_sender(letter.has_own_sender || !options.is_empty());
        let failure = |step, error: &Error| failure(step, error, bad_sender);
        let mail = Mail::new(Some(from.clone()), options);

        let mut reused = self.idle().await.lock().pop().map(|(connection, _)| connection);
        let mut connection = loop {
            let is_fresh = reused.is_none();
            let mut connection = match reused.take() {
                Some(connection) => connection,
                None => {
                    *if_silent = Outcome::Unreachable;
                    let connection = self.connect().await?;
                    *if_silent = Outcome::Retry;
                    connection
                }
            };
            if needs_utf8 && !connection.server_info().supports_feature(Extension::SmtpUtfEight) {
                let detail = "The server cannot carry an address with letters outside ASCII.";
                return Err(Report::new(Outcome::Rejected, detail));
            }
            match connection.command(&mail).await {
                Ok(_) => break connection,
                Err(error) if is_fresh => return Err(failure(Step::Mail, &error)),
                // The server gave up on it while it was idle, which is no fault of this message.
                Err(_) => {}
            }
        };
        let recipient = connection.command(Rcpt::new(letter.to.clone(), Vec::new())).await;
        recipient.map_err(|error| failure(Step::Recipient, &error))?;
        let mut refused = Vec::new();
        for copy in &letter.copies {
            match connection.command(Rcpt::new(copy.clone(), Vec::new())).await {
                Ok(_) => {}
                Err(error) if error.status().is_some() => {
                    refused.push((copy.to_string(), failure(Step::Recipient, &error)))
                }
                Err(error) => return Err(failure(Step::Recipient, &error)),
            }
        }
        let go_ahead = connection.command(Data).await.map_err(|e| failure(Step::Data, &e))?;
        // Content sent without it would be read as commands.
        if !go_ahead.has_code(354) {
            return Err(unexpected(Outcome::Retry, &go_ahead));
        }
        Ok((connection, refused))
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, Report> {
        let Server { host, port, security, credentials, authority } = &self.server;
        let addresses = self.network.guard.resolve(host, *port).await.map_err(|refusal| {
            let for_good = matches!(refusal, Refusal::NotPublic(_));
            let outcome = if for_good { Outcome::AccountProblem } else { Outcome::Unreachable };
            Report::new(outcome, &refusal.to_string())
        })?;
        let connecting = async {
            let parameters = || async {
                let builder = TlsParameters::builder(host.clone());
                authority.iter().cloned().fold(builder, |b, ca| b.add_root_certificate(ca)).build()
            };
            let tls = || self.tls.get_or_try_init(parameters);
            let implicit = match security {
                Security::Implicit => Some(tls().await?.clone()),
                Security::StartTls | Security::None => None,
            };
            let mut connection = AsyncSmtpConnection::connect_tokio1(
                &addresses[..],
                None,
                &OUR_NAME,
                implicit,
                None,
            )
            .await?;
            if *security == Security::StartTls {
                connection.starttls(tls().await?.clone(), &OUR_NAME).await?;
            }
            if let Some(credentials) = credentials {
                connection.auth(DEFAULT_MECHANISMS, credentials).await?;
            }
            Ok(connection)
        };
        connecting.await.map_err(|error| failure(Step::Connect, &error, Outcome::AccountProblem))
    }

    async fn idle(&self) -> &Idle {
        let start = || async {
            let idle = Arc::default();
            tokio::spawn(close_unused(Arc::downgrade(&idle)));
            idle
        };
        self.idle.get_or_init(start).await
    }
}

async fn close_unused(idle: Weak<Idle>) {
    while let Some(idle) = idle.upgrade() {
        let unused: Vec<_> =
            idle.lock().extract_if(.., |(_, since)| since.elapsed() > LONGEST_IDLE).collect();
        drop(idle);
        for (mut connection, _) in unused {
            let _ = timeout(Duration::from_secs(1), connection.quit()).await;
        }
        sleep(LONGEST_IDLE / 2).await;
    }
}

fn failure(step: Step, error: &Error, bad_sender: Outcome) -> Report {
    let Some(code) = error.status() else {
        let outcome = match step {
            Step::Message => Outcome::Unknown,
            // The server lacks the encryption or the authentication that the account asks for.
            Step::Connect if error.is_client() || error.is_tls() => Outcome::AccountProblem,
            Step::Connect => Outcome::Unreachable,
            _ => Outcome::Retry,
        };
        return Report::new(outcome, &with_causes(error));
    };
    let text = error.source().map(ToString::to_string).unwrap_or_default();
    Report::new(classify(step, code.into(), &text, bad_sender), &format!("{code} {text}"))
}

fn unexpected(outcome: Outcome, reply: &Response) -> Report {
    let text = reply.first_line().unwrap_or_default();
    Report::new(outcome, &format!("Unexpected reply: {} {text}", reply.code()))
}
