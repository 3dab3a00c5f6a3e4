//! A running `tidings`.

use std::{
    fs,
    process::{ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

pub struct Process {
    child: Child,
    log: NamedTempFile,
    /// Standard output, up to the line that says it has started.
    pub greeting: String,
}

impl Process {
    /// A command with none of the test run's own settings.
    pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let ours = |name: &str| {
            name.starts_with("TIDINGS_") || name.ends_with("_URL") || name == "RUST_LOG"
        };
        for (name, _) in std::env::vars().filter(|(name, _)| ours(name)) {
            command.env_remove(name);
        }
        command.env("TIDINGS_LISTEN", "127.0.0.1:0").kill_on_drop(true);
        command
    }

    pub async fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut child =
            command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let mut process = Self { child, log, greeting: String::new() };
        while !process.greeting.contains("Tidings is ") {
            let read = output.read_line(&mut process.greeting).await.unwrap();
            assert!(read > 0, "it did not start");
        }
        process
    }

    pub fn url(&self) -> String {
        self.greeting.split_whitespace().last().unwrap().to_owned()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().unwrap() as i32), signal).unwrap();
    }

    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.child.wait().await.unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let notable = log.lines().filter(|line| !line.contains(" INFO "));
            notable.take(30).for_each(|line| eprintln!("{line}"));
        }
    }
}
