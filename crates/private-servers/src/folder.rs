//! The folder that holds the servers' data, and the values that must outlive a restart.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::Write,
    net::{Ipv4Addr, TcpListener},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};

/// Held by one process at a time.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let cannot = || format!("cannot use {} as the data folder", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(cannot)?;
        let lock = File::create(path.join("lock")).with_context(cannot)?;
        lock.try_lock().map_err(|_| anyhow!("another Tidings is running on {}", path.display()))?;
        Ok(Self { path: path.canonicalize()?, _lock: lock })
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Replaces a file in one step, readable only by its owner.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let draft = self.join(&format!("{name}.new"));
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(draft, self.join(name))?;
        Ok(File::open(&self.path)?.sync_all()?)
    }

    /// Random text, made on first use and the same ever after.
    pub fn secret(&self, name: &str) -> Result<String> {
        if !self.join(name).try_exists()? {
            let mut bytes = [0; 32];
            getrandom::fill(&mut bytes)?;
            self.write(name, &bytes.map(|byte| format!("{byte:02x}")).concat())?;
        }
        Ok(fs::read_to_string(self.join(name))?.trim().to_owned())
    }

    /// The port used last time if it is still free, so that other processes' settings hold.
    pub(crate) fn port(&self, name: &str) -> Result<u16> {
        let last = fs::read_to_string(self.join(name)).ok().and_then(|text| text.parse().ok());
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let port = bind(last.unwrap_or(0)).or_else(|_| bind(0))?.local_addr()?.port();
        self.write(name, &port.to_string())?;
        Ok(port)
    }
}
