//! Adding deltas to the figures. Each is deleted in the transaction that adds it, and so counts once.

use std::collections::HashMap;

use domain::{
    Time,
    figures::{Figures, GRAINS},
};
use ledger::{
    Db,
    figures::{self, Cell, Delta},
};

use crate::{
    Result, Service,
    upkeep::{CHUNK, in_chunks},
};

fn count(figures: &mut Figures, Delta { measure, reason, count, cost, times, .. }: &Delta) {
    match measure.as_deref().unwrap_or_default() {
        "read" => figures.read += count,
        "complained" => figures.complained += count,
        status => status.parse().into_iter().for_each(|status| figures.count(status, *count)),
    }
    figures.cost += cost;
    if let Some(reason) = reason {
        *figures.suppressed_by.entry(*reason).or_default() += count;
    }
    for (stage, times) in figures.stages.iter_mut().zip(times) {
        times.iter().for_each(|&micros| stage.record(micros));
    }
}

fn cells(deltas: &[Delta], now: Time) -> Vec<(Cell, Figures)> {
    let mut minutes = HashMap::<_, Figures>::new();
    for delta in deltas {
        count(minutes.entry((delta.stream, delta.minute)).or_default(), delta);
    }
    let mut cells = HashMap::<_, Figures>::new();
    for ((stream, minute), figures) in minutes {
        for grain in GRAINS.into_iter().filter(|grain| grain.has(minute.floor(grain.length), now)) {
            let cell = Cell { stream, length: grain.length, at: minute.floor(grain.length) };
            cells.entry(cell).or_default().add(&figures);
        }
    }
    cells.into_iter().collect()
}

impl Service {
    pub async fn add_up_figures(&self) -> Result<()> {
        in_chunks(|| async {
            let mut tx = self.db.begin_batch().await?;
            let deltas = figures::take_deltas_across_tenants(&mut tx, CHUNK).await?;
            if !deltas.is_empty() {
                figures::add_across_tenants(&mut tx, cells(&deltas, Time::now())).await?;
            }
            Db::commit(tx).await.map(|()| deltas.len() as i64)
        })
        .await
    }
}
