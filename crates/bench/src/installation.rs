//! A data folder and the commands that run on it. The folder is deleted afterwards.

use std::{
    fs::{self, OpenOptions},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde::Deserialize;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
};

use crate::client::Client;

pub struct Installation {
    /// Where its server listens.
    pub address: String,
    binary: PathBuf,
    folder: TempDir,
}

#[derive(Deserialize)]
pub struct Tenant {
    pub id: String,
    pub live_key: String,
    pub owner_link: String,
}

impl Tenant {
    /// Its id as the database has it.
    pub fn uuid(&self) -> &str {
        self.id.trim_start_matches("ten_")
    }
}

pub fn signal(pid: u32, signal: Signal) -> Result<()> {
    Ok(kill(Pid::from_raw(pid.try_into()?), signal)?)
}

impl Installation {
    pub fn new(binary: &Path) -> Result<Self> {
        // Beside the binary, because the usual temporary folder may be memory and never sync.
        let folder = tempfile::tempdir_in(binary.parent().context("the binary's folder")?)?;
        Ok(Self { address: "127.0.0.1:0".to_owned(), binary: binary.to_owned(), folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn client(&self) -> Client {
        Client::new(&self.address)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.env("TIDINGS_DATA", self.folder()).env("TIDINGS_LISTEN", &self.address);
        command.env("TIDINGS_ALLOW_HOSTS", "127.0.0.1");
        command.env_remove("DATABASE_URL").env_remove("REDIS_URL").env_remove("TIDINGS_SECRET");
        command.args(arguments).kill_on_drop(true);
        command
    }

    /// Runs a command to its end, and returns what it prints.
    pub async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.command(arguments).output().await?;
        let complaint = [output.stderr, output.stdout.clone()].concat();
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&complaint));
        Ok(output.stdout)
    }

    /// A process that ends when it is dropped, and the last word of its greeting.
    pub async fn spawn(&self, arguments: &[&str]) -> Result<(Child, String)> {
        let log = self.folder().join("tidings.log");
        let log = OpenOptions::new().create(true).append(true).open(log)?;
        let child = self.command(arguments).stdout(Stdio::piped()).stderr(log).spawn();
        let mut child = child.with_context(|| format!("cannot run {}", self.binary.display()))?;
        let mut lines = BufReader::new(child.stdout.as_mut().context("piped")?).lines();
        loop {
            let line = lines.next_line().await?.context("tidings did not start")?;
            if line.starts_with("Tidings is ") {
                return Ok((child, line.rsplit([' ', '/']).next().unwrap_or_default().to_owned()));
            }
        }
    }

    pub async fn create_tenant(&self) -> Result<Tenant> {
        let arguments = ["tenant", "create", "Bench", "--owner", "owner@bench.test"];
        Ok(serde_json::from_slice(&self.run(&arguments).await?)?)
    }

    pub fn psql(&self) -> Result<Child> {
        let mut psql = Command::new("psql");
        psql.args(["--quiet", "--no-psqlrc", "--tuples-only", "--set=ON_ERROR_STOP=1"]);
        psql.arg(self.setting("DATABASE_URL")?).stdin(Stdio::piped()).stdout(Stdio::piped());
        Ok(psql.kill_on_drop(true).spawn()?)
    }

    /// Runs it in psql, and returns what that prints.
    pub async fn sql(&self, script: &str) -> Result<String> {
        let mut psql = self.psql()?;
        psql.stdin.take().context("piped")?.write_all(script.as_bytes()).await?;
        let output = psql.wait_with_output().await?;
        ensure!(output.status.success(), "psql failed");
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }

    pub async fn count(&self, query: &str) -> Result<u64> {
        Ok(self.sql(query).await?.parse()?)
    }

    pub fn setting(&self, name: &str) -> Result<String> {
        let saved = fs::read_to_string(self.folder().join("env"))?;
        let value = saved.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        Ok(value.with_context(|| format!("a saved {name}"))?.to_owned())
    }
}
