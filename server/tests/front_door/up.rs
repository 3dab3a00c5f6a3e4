//! `tidings up` with its own Postgres and Redis.

use std::{
    fs,
    os::unix::fs::chown,
    path::{Path, PathBuf},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid, User},
};
use tokio::process::Command;

use crate::harness::*;

const BINARY: &str = env!("CARGO_BIN_EXE_tidings");

fn up(binary: impl AsRef<Path>, data: &Path) -> Command {
    let mut command = Process::command(binary.as_ref());
    command.args(["up", "--allow-hosts", "127.0.0.1", "--data"]).arg(data).current_dir("/");
    command
}

/// Runs the two `curl` lines of a first start, as someone would who pasted them.
async fn follow_the_greeting(up: &Process) {
    let lines: Vec<_> = up.greeting.lines().filter(|line| line.starts_with("  curl ")).collect();
    let paste = async |line: &str| {
        let output = Command::new("sh").args(["-c", line]).env("no_proxy", "*").output().await;
        serde_json::from_slice::<Value>(&output.unwrap().stdout).unwrap()
    };
    assert_eq!(paste(lines[0]).await["status"], "accepted");
    eventually(json!(["Hello from Tidings"]), async || {
        paste(lines[1]).await["data"].each("subject")
    })
    .await;
}

/// The private Postgres, which the test started through `up`.
fn postgres_pid(data: &Path) -> Pid {
    let pid_file = fs::read_to_string(data.join("postgres/data/postmaster.pid")).unwrap();
    Pid::from_raw(pid_file.lines().next().unwrap().parse().unwrap())
}

#[tokio::test]
async fn scheduled_sends_survive_killing_everything_and_go_once() {
    let folder = tempfile::tempdir().unwrap();
    // Closed to other users, and longer than a socket's path may be.
    let data = folder.path().join("deep folder ".repeat(10));
    let mut first = Process::start(&mut up(BINARY, &data)).await;
    follow_the_greeting(&first).await;
    let second_on_the_folder = up(BINARY, &data).output().await.unwrap();
    assert!(String::from_utf8_lossy(&second_on_the_folder.stderr).contains("another Tidings"));
    let mut create = Process::command(BINARY);
    create.args(["tenant", "create", "Shop", "--owner", "owner@shop.test", "--data"]).arg(&data);
    let tenant: Value = serde_json::from_slice(&create.output().await.unwrap().stdout).unwrap();
    let live = Api { url: first.url(), key: tenant["live_key"].text().to_owned() };
    let provider = live.connect("sendgrid", json!({})).await;
    let send_at = in_seconds(8);
    let scheduled =
        |n| live.send(email(&format!("{n}@example.test")).with(json!({"send_at": send_at})));
    futures::future::join_all((0..100).map(scheduled)).await;

    kill(postgres_pid(&data), Signal::SIGKILL).unwrap();
    first.stop(Signal::SIGKILL).await;
    assert_eq!(provider.calls(), 0);
    let mut second = Process::start(&mut up(BINARY, &data)).await;

    let live = live.at(&second);
    assert!(!second.greeting.contains("Welcome"));
    eventually(100, async || live.count("handed_off").await).await;
    expect_each_once(&provider, 100).await;
    assert!(second.stop(Signal::SIGTERM).await.success());
    assert!(!data.join("postgres/data/postmaster.pid").exists());
}

#[tokio::test]
async fn it_runs_as_an_ordinary_user_and_restarts_its_postgres() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    let nobody = User::from_name("nobody").unwrap().filter(|_| Uid::effective().is_root());
    let mut binary = PathBuf::from(BINARY);
    if let Some(nobody) = &nobody {
        binary = folder.path().join("tidings");
        // By another process, so that no thread here holds it open for writing when it is run.
        assert!(Command::new("cp").arg(BINARY).arg(&binary).status().await.unwrap().success());
        chown(folder.path(), Some(nobody.uid.as_raw()), None).unwrap();
    }
    let start = async || {
        let mut command = up(&binary, &data);
        if let Some(nobody) = &nobody {
            command.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
        }
        Process::start(&mut command).await
    };
    let mut first = start().await;
    follow_the_greeting(&first).await;
    let key = first.greeting.split_whitespace().find(|word| word.starts_with("tdg_test_"));
    let key = key.unwrap().to_owned();

    first.stop(Signal::SIGKILL).await;
    let mut second = start().await;
    kill(postgres_pid(&data), Signal::SIGKILL).unwrap();

    let test = Api { url: second.url(), key };
    eventually(true, async || second.log().contains("restarting")).await;
    eventually(202, async || test.try_send(email("after@example.test")).await.status).await;
    test.captured(2).await;
    assert!(second.stop(Signal::SIGINT).await.success());
}
