//! A `tidings up` with its default settings, on a folder that is deleted afterwards.

use std::{
    fs::File,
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

pub struct Instance {
    pub address: String,
    pub pid: u32,
    child: Child,
    binary: PathBuf,
    folder: TempDir,
}

#[derive(Deserialize)]
pub struct Tenant {
    pub id: String,
    pub live_key: String,
    pub owner_link: String,
}

fn command(binary: &Path, folder: &Path) -> Command {
    let mut command = Command::new(binary);
    command.env("TIDINGS_DATA", folder).env_remove("DATABASE_URL").env_remove("REDIS_URL");
    command.kill_on_drop(true);
    command
}

impl Instance {
    pub async fn start(binary: &Path) -> Result<Self> {
        // Beside the binary, because the usual temporary folder may be memory and never sync.
        let folder = tempfile::tempdir_in(binary.parent().context("the binary's folder")?)?;
        let mut child = command(binary, folder.path())
            .args(["up", "--listen", "127.0.0.1:0", "--allow-hosts", "127.0.0.1"])
            .stdout(Stdio::piped())
            .stderr(File::create(folder.path().join("tidings.log"))?)
            .spawn()
            .with_context(|| format!("cannot run {}", binary.display()))?;
        let mut lines = BufReader::new(child.stdout.take().context("piped")?).lines();
        let address = loop {
            let line = lines.next_line().await?.context("tidings up did not start")?;
            if let Some(address) = line.strip_prefix("Tidings is listening on http://") {
                break address.to_owned();
            }
        };
        let pid = child.id().context("still running")?;
        Ok(Self { address, pid, child, binary: binary.to_owned(), folder })
    }

    /// Stops it whether or not the job succeeds.
    pub async fn during<T>(binary: &Path, job: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let instance = Self::start(binary).await?;
        let result = job(&instance).await;
        instance.stop().await?;
        result
    }

    pub async fn create_tenant(&self) -> Result<Tenant> {
        let arguments = ["tenant", "create", "Bench", "--owner", "owner@bench.test"];
        let output = command(&self.binary, self.folder.path()).args(arguments).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// A second worker, which ends when it is dropped.
    pub async fn add_worker(&self) -> Result<Child> {
        let mut worker = command(&self.binary, self.folder.path());
        worker
            .args(["work", "--allow-hosts", "127.0.0.1"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut worker = worker.spawn()?;
        let mut lines = BufReader::new(worker.stdout.as_mut().context("piped")?).lines();
        lines.next_line().await?.context("tidings work did not start")?;
        Ok(worker)
    }

    /// Runs it in psql, and returns what that prints.
    pub async fn sql(&self, script: &str) -> Result<String> {
        let mut psql = Command::new("psql")
            .args([
                "--quiet",
                "--no-psqlrc",
                "--tuples-only",
                "--set=ON_ERROR_STOP=1",
                &self.database_url()?,
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        psql.stdin.take().context("piped")?.write_all(script.as_bytes()).await?;
        let output = psql.wait_with_output().await?;
        ensure!(output.status.success(), "psql failed");
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }

    fn database_url(&self) -> Result<String> {
        let saved = std::fs::read_to_string(self.folder.path().join("env"))?;
        let url = saved.lines().find_map(|line| line.strip_prefix("DATABASE_URL="));
        Ok(url.context("a saved DATABASE_URL")?.to_owned())
    }

    pub async fn stop(mut self) -> Result<()> {
        kill(Pid::from_raw(self.pid.try_into()?), Signal::SIGTERM)?;
        self.child.wait().await?;
        Ok(self.folder.close()?)
    }
}
