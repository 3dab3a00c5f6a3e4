//! A `tidings up` with its default settings.

use std::{ops::Deref, path::Path};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

use crate::installation::{Installation, signal};

pub struct Instance {
    pub pid: u32,
    installation: Installation,
}

impl Deref for Instance {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        &self.installation
    }
}

impl Instance {
    /// Stops it whether or not the job succeeds.
    pub async fn during<T>(binary: &Path, job: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let mut installation = Installation::new(binary)?;
        let mut child;
        (child, installation.address) = installation.spawn(&["up"]).await?;
        let instance = Self { pid: child.id().context("still running")?, installation };
        let result = job(&instance).await;
        signal(instance.pid, Signal::SIGTERM)?;
        child.wait().await?;
        result
    }
}
