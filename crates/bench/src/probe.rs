//! The baseline: a program that does the least that a durable send needs. This machine's speed
//! varies from day to day, so rates are only comparable within one run.

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::Options;

/// Deliveries a second: end to end for so many seconds, or else in draining a backlog.
pub async fn measure(options: &Options, seconds: Option<u64>) -> Result<Option<f64>> {
    let Some(source) = &options.probe else {
        println!("Limit probe: skipped, because no --probe was given");
        return Ok(None);
    };
    let copy = std::path::absolute("target/limit-probe")?;
    let script = r#"mkdir -p "$2" && cp -Rpf "$1"/. "$2" && chmod -R u+w "$2" && cd "$2" &&
        cargo build --quiet --release && python3 measure.py $3"#;
    let mut command = Command::new("sh");
    command
        .args(["-c", script, "sh"])
        .arg(source)
        .arg(copy)
        .args(seconds.map(|seconds| seconds.to_string()));
    let output = command.env_remove("CARGO_TARGET_DIR").output().await?;
    ensure!(output.status.success(), "the probe: {}", String::from_utf8_lossy(&output.stderr));
    let report = String::from_utf8(output.stdout)?;
    let wanted = if seconds.is_some() { "both" } else { "drain that backlog" };
    let report = report.lines().find(|line| line.starts_with(wanted)).unwrap_or_default();
    println!("Limit probe: {report}");
    let rate = report.split("sent/s ").nth(1).and_then(|rest| rest.split(' ').next()?.parse().ok());
    rate.context("the probe printed no rate").map(Some)
}
