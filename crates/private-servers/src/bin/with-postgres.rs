//! `with-postgres COMMAND...` runs a command with `THROWAWAY_POSTGRES` set to the URL of a
//! Postgres that lasts only as long as the command.

use std::{env, fs, process::ExitCode};

use anyhow::{Context, Result};
use tidings_private_servers::{Folder, start_postgres};
use tokio::{process::Command, signal::ctrl_c};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let mut words = env::args_os().skip(1);
    let program = words.next().context("usage: with-postgres COMMAND...")?;
    let scratch = tempfile::tempdir()?;
    let folder = Folder::open(scratch.path())?;
    start_postgres(&folder).await?.stop().await;
    // Unoptimized, SCRAM is so slow that a pool which opens all at once times out.
    fs::write(scratch.path().join("postgres/data/pg_hba.conf"), "host all all all password\n")?;
    let postgres = start_postgres(&folder).await?;
    let mut command = Command::new(program);
    let succeeded = tokio::select! {
        status = command.args(words).env("THROWAWAY_POSTGRES", postgres.url()).status() => status?.success(),
        _ = ctrl_c() => false,
    };
    postgres.stop().await;
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
