//! Adding deltas to the figures. Each is deleted in the transaction that adds it, and so counts once.

use std::collections::{HashMap, HashSet};

use domain::{
    EnvironmentId, Time,
    figures::{Figures, GRAINS},
};
use ledger::{
    Db, figure_zones,
    figures::{self, Cell, Delta},
};

use super::local_days::LocalDays;
use crate::{
    Result, Service,
    upkeep::{CHUNK, in_chunks},
};

type Zones = HashMap<EnvironmentId, Vec<LocalDays>>;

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

fn cells(deltas: &[Delta], zones: &Zones, now: Time) -> Vec<(Cell, Figures)> {
    let mut minutes = HashMap::<_, Figures>::new();
    for delta in deltas {
        count(minutes.entry((delta.stream, delta.minute)).or_default(), delta);
    }
    let mut cells = HashMap::<_, Figures>::new();
    for ((stream, minute), figures) in minutes {
        let in_utc = GRAINS.into_iter().filter_map(|grain| {
            let at = minute.floor(grain.length);
            grain.has(at, now).then(|| Cell { stream, period: grain.into(), at })
        });
        let own = zones.get(&stream.environment).into_iter().flatten();
        for cell in in_utc.chain(own.filter_map(|zone| zone.kept_cell(stream, minute))) {
            cells.entry(cell).or_default().add(&figures);
        }
    }
    cells.into_iter().collect()
}

impl Service {
    pub async fn add_up_figures(&self) -> Result<()> {
        in_chunks(|| async {
            let mut tx = self.db.begin_batch().await?;
            if !figures::try_lock(&mut tx).await? {
                return Ok(0);
            }
            let deltas = figures::take_deltas_across_tenants(&mut tx, CHUNK).await?;
            if !deltas.is_empty() {
                let of: HashSet<_> = deltas.iter().map(|delta| delta.stream.environment).collect();
                let mut zones = Zones::new();
                for zone in figure_zones::across_tenants(&mut tx, &Vec::from_iter(of)).await? {
                    zones.entry(zone.environment).or_default().push(zone.into());
                }
                figures::add_across_tenants(&mut tx, cells(&deltas, &zones, Time::now())).await?;
            }
            Db::commit(tx).await.map(|()| deltas.len() as i64)
        })
        .await?;
        self.add_earlier_local_days().await
    }
}
