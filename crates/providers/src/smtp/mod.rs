//! Any SMTP server.
//!
//! lettre's own pool does not say at which step a send failed, and only the last step can leave
//! the server holding the message. So this adapter pools connections and speaks each step itself.

mod mime;
mod replies;
mod session;

use domain::{Channel, Invalid, Message, outcome::Outcome};
use lettre::message::Mailbox;

use self::session::{Pool, Security};
use crate::{Input, Kind, Network, Outgoing, Provider, Report, Sending, Setting, Settings};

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
    ],
    platform: None,
    steps: &[],
    traits: crate::Traits::NONE,
    build,
};

const DEFAULT_CONNECTIONS: u32 = 8;

struct Smtp {
    pool: Pool,
    from: Mailbox,
    connections: u32,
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
    let port = settings.number("port").unwrap_or(usual_port);
    Ok(Box::new(Smtp {
        pool: Pool::new(settings.parse("host")?, port, security, credentials, network.clone()),
        from: settings.parse("from")?,
        connections: settings.number("connections").unwrap_or(DEFAULT_CONNECTIONS),
    }))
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
            match mime::compose(&outgoing, &self.from, to, email) {
                Ok(letter) => self.pool.send(&self.from.email, &letter).await,
                Err(error) => Report::new(Outcome::Rejected, &error.to_string()),
            }
        })
    }
}
