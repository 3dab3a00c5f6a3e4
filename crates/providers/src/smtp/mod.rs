//! Any SMTP server.
//!
//! lettre's own pool does not say at which step a send failed, and only the last step can leave
//! the server holding the message. So this adapter pools connections and speaks each step itself.

mod dkim;
mod mime;
mod replies;
mod reports;
mod session;

use domain::{Channel, Invalid, Message, outcome::Outcome};
use lettre::{message::Mailbox, transport::smtp::client::Certificate};
use rustls_pki_types::{CertificateDer, pem::PemObject};

use self::{
    dkim::Signer,
    session::{Pool, Security, Server},
};
use crate::{
    Callback, Hearing, Input, Kind, Network, Outgoing, Provider, Refused, Report, Sending, Setting,
    Settings, Traits,
};

pub const KIND: Kind = Kind {
    name: "smtp",
    label: "SMTP",
    channel: Channel::Email,
    settings: &[
        Setting::required("host", "Host", Input::Host),
        Setting::optional("port", "Port", Input::Number { least: 1, most: 65_535 })
            .help("By default 587 with starttls, 465 with implicit, and 25 with none."),
        Setting::optional("tls", "Encryption", Input::Choice(&["starttls", "implicit", "none"])),
        Setting::optional("username", "Username", Input::Text),
        Setting::optional("password", "Password", Input::Secret),
        Setting::required("from", "From", Input::Sender).help("Such as Shop <hello@example.com>."),
        Setting::optional("connections", "Connections", Input::Number { least: 1, most: 256 })
            .help("The most that each worker opens. By default 8."),
        Setting::optional("ca_certificate", "CA certificate", Input::LongSecret)
            .help("In PEM, for a server whose certificate no public authority has signed."),
        Setting::optional("dkim_private_key", "DKIM private key", Input::LongSecret)
            .help("RSA or Ed25519, in PEM. Leave it empty if the server signs your mail."),
        Setting::optional("dkim_selector", "DKIM selector", Input::Text),
        Setting::optional("dkim_domain", "DKIM domain", Input::Text)
            .help("By default the domain of From."),
        Setting::optional("webhook_password", "Password for bounce reports", Input::Secret),
    ],
    platform: None,
    steps: &[
        "Bounces and complaints come back as mail to the From address. Choose a password for \
         bounce reports, and have your mail server post each one whole to the callback address: \
         curl --fail --user tidings:PASSWORD --data-binary @- ADDRESS",
        "To sign with DKIM, publish the key's public half as a TXT record at \
         SELECTOR._domainkey.DOMAIN.",
    ],
    traits: Traits {
        has_callbacks: true,
        has_fixed_concurrency: true,
        reports_by_mail: true,
        ..Traits::NONE
    },
    build,
};

const DEFAULT_CONNECTIONS: u32 = 8;

struct Smtp {
    pool: Pool,
    from: Mailbox,
    connections: u32,
    signer: Option<Signer>,
    webhook_password: Option<String>,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let (security, usual_port) = match settings.text("tls") {
        Some("implicit") => (Security::Implicit, 465),
        Some("none") => (Security::None, 25),
        _ => (Security::StartTls, 587),
    };
    let credentials = match (settings.text("username"), settings.text("password")) {
        (Some(username), Some(password)) => Some((username, password).into()),
        (None, None) => None,
        (Some(_), None) => return Err(Invalid::new("password", "A username needs a password.")),
        (None, Some(_)) => return Err(Invalid::new("username", "A password needs a username.")),
    };
    let server = Server {
        host: settings.parse("host")?,
        port: settings.number("port").unwrap_or(usual_port),
        authority: settings.text("ca_certificate").map(authority).transpose()?,
        security,
        credentials,
    };
    let from: Mailbox = settings.parse("from")?;
    let connections = settings.number("connections").unwrap_or(DEFAULT_CONNECTIONS);
    Ok(Box::new(Smtp {
        pool: Pool::new(server, network.clone(), connections),
        connections,
        signer: Signer::of(settings, from.email.domain())?,
        webhook_password: settings.text("webhook_password").map(str::to_owned),
        from,
    }))
}

fn authority(pem: &str) -> Result<Certificate, Invalid> {
    let first = CertificateDer::from_pem_slice(pem.as_bytes()).ok();
    first
        .filter(|der| webpki::anchor_from_trusted_cert(der).is_ok())
        .and_then(|_| Certificate::from_pem(pem.as_bytes()).ok())
        .ok_or_else(|| Invalid::new("ca_certificate", "Paste a certificate in PEM."))
}

impl Provider for Smtp {
    fn concurrency(&self) -> u32 {
        self.connections
    }

    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Email(email) = outgoing.message else {
                return Report::wrong_channel();
            };
            let to = match outgoing.address.parse() {
                Ok(address) => Mailbox::new(outgoing.name.map(str::to_owned), address),
                Err(error) => return Report::new(Outcome::BadAddress, &format!("{error}")),
            };
            match mime::compose(&outgoing, &self.from, to, email, self.signer.as_ref()) {
                Ok(letter) => self.pool.send(&self.from.email, &letter).await,
                Err(error) => Report::new(Outcome::Rejected, &error.to_string()),
            }
        })
    }

    fn hear<'a>(&'a self, callback: Callback<'a>) -> Hearing<'a> {
        Box::pin(async move {
            callback.check_password(self.webhook_password.as_ref().ok_or(Refused::NotSetUp)?)?;
            reports::read(callback.body)
        })
    }
}
