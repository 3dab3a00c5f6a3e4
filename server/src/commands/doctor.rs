//! `tidings doctor`.

use anyhow::{Result, ensure};
use service::doctor::{Verdict, examine};

use crate::cli::Settings;

pub async fn run(settings: Settings) -> Result<()> {
    let found = examine(settings.with_saved().config()?).await.0;
    for (verdict, words) in &found {
        let mark = match verdict {
            Verdict::Good => "ok",
            Verdict::Warning => "warning",
            Verdict::Fault => "FAULT",
        };
        println!("{mark:8} {words}");
    }
    ensure!(found.iter().all(|(verdict, _)| *verdict != Verdict::Fault), "mend the faults above");
    Ok(())
}
