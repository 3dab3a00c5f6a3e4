//! Figures by a zone's own days. Adding a year of them up from hours is slow, so a zone that has
//! been asked for gets cells of its own: at once for new figures, and in the background for old ones.

use std::collections::HashMap;

use domain::{
    Time,
    figures::{Figures, GRAINS, local_day},
    time::DAY,
};
use jiff::tz::TimeZone;
use ledger::{
    Connection, Db, Scope,
    figure_zones::{self, Zone},
    figures::{self, Cell, Filter, Period, Stream},
};

use crate::{Result, Service};

/// In one transaction, during which new figures wait.
const DAYS_AT_ONCE: u32 = 15;
const STEPS_AT_ONCE: usize = 4;

pub struct LocalDays {
    stored: Zone,
    zone: TimeZone,
}

impl From<Zone> for LocalDays {
    fn from(stored: Zone) -> Self {
        Self { zone: TimeZone::get(&stored.name).unwrap_or(TimeZone::UTC), stored }
    }
}

impl LocalDays {
    fn cell(&self, stream: Stream, at: Time) -> Cell {
        let period = Period { length: DAY, zone: self.stored.id };
        Cell { stream, period, at: local_day(at, &self.zone).0 }
    }

    pub fn kept_cell(&self, stream: Stream, at: Time) -> Option<Cell> {
        (at >= self.stored.kept_since).then(|| self.cell(stream, at))
    }
}

/// The zone's cells and the day that they start at, if it has any. Otherwise it is to get some.
pub async fn kept(
    db: &mut Connection,
    scope: Scope,
    zone: &TimeZone,
) -> Result<Option<(Period, Time)>> {
    let Some(name) = zone.iana_name().filter(|name| *name != "UTC") else {
        return Ok(Some((GRAINS[2].into(), Time::EPOCH)));
    };
    let zones = figure_zones::across_tenants(db, &[scope.environment]).await?;
    let found = zones.into_iter().find(|stored| stored.name == name);
    if found.is_none() {
        figure_zones::add(db, scope, name, local_day(Time::now() + DAY, zone).1).await?;
    }
    Ok(found.map(|stored| (Period { length: DAY, zone: stored.id }, stored.kept_since)))
}

impl Service {
    pub(super) async fn add_earlier_local_days(&self) -> Result<()> {
        for _ in 0..STEPS_AT_ONCE {
            let mut tx = self.db.begin_batch().await?;
            if !figures::try_lock(&mut tx).await? {
                break;
            }
            let Some(zone) = figure_zones::unfinished_across_tenants(&mut tx).await? else { break };
            let (scope, days) = (self.setup(zone.environment).await?.scope, LocalDays::from(zone));
            let until = days.stored.kept_since;
            let since = local_day(until - DAYS_AT_ONCE * DAY, &days.zone).0;
            let (hours, mut cells) =
                ((GRAINS[1].into(), since, until), HashMap::<_, Figures>::new());
            figures::read(&mut tx, scope, hours, Filter::default(), |hour, figures| {
                cells.entry(days.cell(hour.stream, hour.at)).or_default().add(&figures);
            })
            .await?;
            figures::add_across_tenants(&mut tx, cells.into_iter().collect()).await?;
            figure_zones::extend(&mut tx, &days.stored, since).await?;
            Db::commit(tx).await?;
        }
        Ok(())
    }
}
