//! From settings to the service's configuration.

use std::fs;

use anyhow::{Context, Result};
use service::Config;

use crate::cli::Settings;

/// In the data folder. `up` writes it, so that other commands find its servers.
pub const SAVED_SETTINGS: &str = "env";

impl Settings {
    /// Without a database of their own, commands use what `up` saved in the data folder.
    pub(super) fn with_saved(mut self) -> Self {
        if self.database_url.is_some() {
            return self;
        }
        let saved = fs::read_to_string(self.data.join(SAVED_SETTINGS)).unwrap_or_default();
        let lines: Vec<_> = saved.lines().filter_map(|line| line.split_once('=')).collect();
        for (name, setting) in self.shared() {
            let line = lines.iter().find(|(saved_name, _)| *saved_name == name);
            *setting = setting.take().or(line.map(|(_, value)| (*value).to_owned()));
        }
        self
    }

    /// The settings that every process of one installation has in common.
    pub(super) fn shared(&mut self) -> [(&'static str, &mut Option<String>); 4] {
        [
            ("DATABASE_URL", &mut self.database_url),
            ("REDIS_URL", &mut self.redis_url),
            ("TIDINGS_SECRET", &mut self.secret),
            ("TIDINGS_PUBLIC_URL", &mut self.public_url),
        ]
    }

    pub(super) fn database_url(&self) -> Result<&str> {
        let hint = "set DATABASE_URL, or point --data at the folder of a running `tidings up`";
        self.database_url.as_deref().context(hint)
    }

    pub(super) fn public_url(&self) -> String {
        self.public_url.clone().unwrap_or_else(|| format!("http://{}", self.listen))
    }

    pub(super) fn config(&self) -> Result<Config> {
        Ok(Config {
            database_url: self.database_url()?.to_owned(),
            redis_url: self.redis_url.clone().context("set REDIS_URL")?,
            secret: self.secret.clone().context("set TIDINGS_SECRET to 32 or more characters")?,
            other_secrets: self
                .other_secrets
                .iter()
                .filter(|other| !other.is_empty())
                .cloned()
                .collect(),
            proxies: self.proxies.clone(),
            keep_days: self.keep_days,
            public_url: self.public_url(),
            guard: self.allow_hosts.clone().unwrap_or_default(),
            sign_up_is_open: self.sign_up == "open",
            mail_key: self.mail_key.clone(),
            provider_timeout: self.provider_timeout.0,
            retry_delay: self.retry_delay.0,
            is_demo: false,
        })
    }
}
