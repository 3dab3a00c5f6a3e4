//! An adapter declares its settings once. Checking them, hiding the secret ones and drawing their
//! form all follow from that.

use domain::Invalid;
use lettre::message::Mailbox;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;
use utoipa::ToSchema;

use crate::{Kind, Network, guard::Refusal};

const LONGEST_VALUE: usize = 8192;

#[derive(Debug, Clone, Copy)]
pub struct Setting {
    pub name: &'static str,
    pub label: &'static str,
    pub help: &'static str,
    pub input: Input,
    pub required: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Text,
    /// Never shown again.
    Secret,
    /// A secret of several lines, such as a PEM key.
    LongSecret,
    /// An email address, with or without a name.
    Sender,
    Host,
    Url,
    Number {
        least: u64,
        most: u64,
    },
    /// The first is the default.
    Choice(&'static [&'static str]),
}

impl Input {
    pub fn is_secret(self) -> bool {
        matches!(self, Self::Secret | Self::LongSecret)
    }
}

impl Setting {
    pub(crate) const fn required(name: &'static str, label: &'static str, input: Input) -> Self {
        Self { name, label, help: "", input, required: true }
    }

    pub(crate) const fn optional(name: &'static str, label: &'static str, input: Input) -> Self {
        Self { required: false, ..Self::required(name, label, input) }
    }

    pub(crate) const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    /// Returns the host that the value names, if it names one.
    fn check(&self, value: &Value) -> Result<Option<String>, String> {
        if let Input::Number { least, most } = self.input {
            let fits = value.as_u64().is_some_and(|number| (least..=most).contains(&number));
            return fits.then_some(None).ok_or(format!("Use a number from {least} to {most}."));
        }
        let text = value.as_str().ok_or("Give this as a string.")?;
        if self.input == Input::LongSecret {
            let is_stray = |c: char| c.is_control() && !c.is_ascii_whitespace();
            let fits = text.len() <= LONGEST_VALUE && !text.contains(is_stray);
            let advice = format!("Paste the file's text, of up to {LONGEST_VALUE} characters.");
            return fits.then_some(None).ok_or(advice);
        }
        if text.len() > LONGEST_VALUE || text.contains(char::is_control) {
            return Err(format!("Use one line of up to {LONGEST_VALUE} characters."));
        }
        match self.input {
            Input::Sender if text.parse::<Mailbox>().is_err() => {
                Err("Use an address such as hello@example.com or Shop <hello@example.com>.".into())
            }
            Input::Choice(choices) if !choices.contains(&text) => {
                Err(format!("Use one of: {}.", choices.join(", ")))
            }
            Input::Host
                if url::Host::parse(text).is_err() && text.parse::<std::net::IpAddr>().is_err() =>
            {
                Err("Use a host name such as smtp.example.com, without a port.".into())
            }
            Input::Host => Ok(Some(text.to_owned())),
            Input::Url => Url::parse(text)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty())
                .map(|url| url.host_str().map(str::to_owned))
                .ok_or("Use an address such as https://api.example.com.".into()),
            _ => Ok(None),
        }
    }
}

/// One account's values. It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[schema(value_type = Object)]
pub struct Settings(pub Map<String, Value>);

impl Settings {
    /// Lays `changes` over these. `null` or an empty string clears a setting.
    pub fn merge(&mut self, kind: &Kind, changes: Self) -> Result<(), Invalid> {
        let before = self.clone();
        for (name, value) in &changes.0 {
            match value.as_str().map(|text| text.trim_start_matches('\u{feff}').trim()) {
                Some("") => self.0.remove(name),
                Some(text) => self.0.insert(name.clone(), text.into()),
                None if value.is_null() => self.0.remove(name),
                None => self.0.insert(name.clone(), value.clone()),
            };
        }
        // Pointing a stored secret at another server, or sending it in the clear, would be a way to
        // read it back.
        let inputs = |wanted: &'static [Input]| {
            let matching = kind.settings.iter().filter(move |s| wanted.contains(&s.input));
            matching.map(|setting| setting.name)
        };
        let changed = |name: &str| before.0.get(name) != self.0.get(name);
        let moved = inputs(&[Input::Host, Input::Url]).any(changed) || changed("port");
        let exposed = changed("tls") && self.text("tls") == Some("none");
        let kept = |name: &&str| self.0.contains_key(*name) && !changes.0.contains_key(*name);
        match inputs(&[Input::Secret, Input::LongSecret]).find(kept) {
            Some(name) if moved => {
                Err(Invalid::new(name, "Enter this again for the new host or port."))
            }
            Some(name) if exposed => {
                Err(Invalid::new(name, "Enter this again to turn encryption off."))
            }
            _ => Ok(()),
        }
    }

    pub async fn check(&self, kind: &Kind, network: &Network) -> Result<(), Invalid> {
        let names: Vec<_> = kind.settings.iter().map(|setting| setting.name).collect();
        if let Some(unknown) = self.0.keys().find(|name| !names.contains(&name.as_str())) {
            let detail = format!("{} takes: {}.", kind.label, names.join(", "));
            return Err(Invalid::new(unknown, detail).coded("unknown_field"));
        }
        for setting in kind.settings {
            let refuse = |detail: String| Invalid::new(setting.name, detail);
            let host = match self.0.get(setting.name) {
                Some(value) => setting.check(value).map_err(refuse)?,
                None if setting.required => return Err(refuse("This field is required.".into())),
                None => None,
            };
            // A name that does not resolve yet may later, and is checked at each connection.
            if let Some(host) = host
                && let Err(refusal @ Refusal::NotPublic(_)) = network.guard.resolve(&host, 0).await
            {
                return Err(refuse(refusal.to_string()).coded("host_not_allowed"));
            }
        }
        (kind.build)(self, network).map(drop)
    }

    pub fn without_secrets(mut self, kind: &Kind) -> Self {
        let shown =
            |name: &str| kind.settings.iter().any(|s| s.name == name && !s.input.is_secret());
        self.0.retain(|name, _| shown(name));
        self
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub(crate) fn number<N: TryFrom<u64>>(&self, name: &str) -> Option<N> {
        self.0.get(name)?.as_u64()?.try_into().ok()
    }

    pub(crate) fn parse<T: std::str::FromStr>(&self, name: &str) -> Result<T, Invalid> {
        let parsed = self.text(name).and_then(|text| text.parse().ok());
        parsed.ok_or_else(|| Invalid::new(name, "This value cannot be used."))
    }
}
