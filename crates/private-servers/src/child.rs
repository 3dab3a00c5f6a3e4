//! Starting, watching and stopping one server.

use std::{
    ffi::OsString,
    fs::{self, File, OpenOptions},
    future::Future,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use nix::unistd::User;
use tokio::{
    process::{Child, Command},
    task::JoinHandle,
    time::sleep,
};
use tokio_util::sync::{CancellationToken, DropGuard};

/// Runs "$@" beside a watcher that interrupts it when standard input closes, which the kernel
/// does when this process dies. Standard output, an open folder, moves to descriptor 4.
const TETHER: &str = r#"exec 3<&0 4<&1 </dev/null >&2
(read -r _ <&3; kill -s INT $$; exit 0) >/dev/null 2>&1 &
exec "$@" 3<&-"#;

/// Long enough for a large database to shut down or to replay its log.
const PATIENCE: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(20);

pub(crate) struct Program {
    pub arguments: Vec<OsString>,
    /// Open to the program as descriptor 4.
    pub folder: PathBuf,
    pub log: PathBuf,
    pub user: Option<User>,
}

/// Opens the log once every process of an earlier run has gone. They all inherit its lock, so
/// this is sound where a process id would not be.
pub(crate) async fn lock_log(path: &Path) -> Result<File> {
    let log = OpenOptions::new().create(true).append(true).open(path)?;
    let started = Instant::now();
    while log.try_lock().is_err() {
        if started.elapsed() > PATIENCE {
            bail!("a server from an earlier run still writes to {}", path.display());
        }
        sleep(POLL).await;
    }
    Ok(log)
}

impl Program {
    pub fn spawn(&self, log: File) -> Result<Child> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", TETHER, "sh"]).args(&self.arguments).current_dir("/");
        command.stdin(Stdio::piped()).stdout(File::open(&self.folder)?).stderr(log);
        // Its own group keeps Ctrl-C from it, so that it outlives the work in flight.
        command.process_group(0).env("LC_ALL", "C");
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command.spawn().with_context(|| format!("cannot start {:?}", self.arguments[0]))
    }

    pub async fn run(&self) -> Result<()> {
        let mut child = self.spawn(lock_log(&self.log).await?)?;
        let _tether = child.stdin.take();
        if !child.wait().await?.success() {
            return Err(self.failure());
        }
        Ok(())
    }

    fn failure(&self) -> anyhow::Error {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(8)..].join("\n");
        anyhow::anyhow!(
            "{:?} failed. The end of {}:\n{tail}",
            self.arguments[0],
            self.log.display()
        )
    }
}

pub(crate) trait Recipe: Send + Sync + 'static {
    fn program(&self) -> &Program;

    /// Called when no process of this server is left.
    fn clear_leftovers(&self) {}

    fn is_ready(&self) -> impl Future<Output = bool> + Send;
}

/// A running server. Dropping it stops the server without waiting.
pub struct Server {
    url: String,
    stop: DropGuard,
    supervisor: JoinHandle<()>,
}

impl Server {
    pub(crate) async fn start(recipe: impl Recipe, url: String) -> Result<Self> {
        let child = launch(&recipe).await?;
        let stop = CancellationToken::new();
        let supervisor = tokio::spawn(supervise(recipe, child, stop.clone()));
        Ok(Self { url, stop: stop.drop_guard(), supervisor })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.supervisor.await;
    }
}

async fn launch(recipe: &impl Recipe) -> Result<Child> {
    let program = recipe.program();
    let log = lock_log(&program.log).await?;
    recipe.clear_leftovers();
    let mut child = program.spawn(log)?;
    let started = Instant::now();
    while !recipe.is_ready().await {
        if child.try_wait()?.is_some() || started.elapsed() > PATIENCE {
            return Err(program.failure());
        }
        sleep(POLL).await;
    }
    Ok(child)
}

async fn supervise(recipe: impl Recipe, mut child: Child, stop: CancellationToken) {
    loop {
        let tether = child.stdin.take();
        let exit = stop.run_until_cancelled(child.wait()).await;
        drop(tether);
        if exit.is_none() {
            let _ = child.wait().await;
            return;
        }
        tracing::warn!(program = ?recipe.program().arguments[0], "a private server died; restarting it");
        child = loop {
            match stop.run_until_cancelled(launch(&recipe)).await {
                None => return,
                Some(Ok(child)) => break child,
                Some(Err(error)) => tracing::error!(%error, "a private server did not start"),
            }
            sleep(Duration::from_secs(1)).await;
        };
    }
}
