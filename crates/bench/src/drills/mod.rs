//! Drills. Each fails at once when a promise breaks, and at its end if it has missed a target.

pub mod bad_day;
pub mod breadth;
mod cluster;
pub mod crashes;
pub mod fairness;
pub mod growth;
pub mod peak;
pub mod shop;
mod witness;

use std::{fmt::Display, time::Duration};

use anyhow::{Result, ensure};

use crate::{Options, latency::Latency};

/// From a request to the provider, for work that nothing should hold up.
const PROMPT: Duration = Duration::from_millis(250);

/// Prints figures, and remembers the targets that they miss.
struct Report {
    is_timed: bool,
    missed: Vec<String>,
}

impl Report {
    fn new(options: &Options) -> Self {
        Self { is_timed: !options.untimed, missed: Vec::new() }
    }

    fn show(&self, what: &str, figure: impl Display) {
        println!("  {what:44} {figure}");
    }

    fn target(&mut self, what: &str, figure: impl Display, is_met: bool) {
        if is_met || !self.is_timed {
            return self.show(what, figure);
        }
        self.show(what, format_args!("{figure}  MISSED"));
        self.missed.push(what.to_owned());
    }

    fn latency(&mut self, what: &str, latency: &Latency, longest_p99: Duration) {
        self.target(what, latency, latency.count() > 0 && latency.p99() < longest_p99);
    }

    fn finish(self) -> Result<()> {
        ensure!(self.missed.is_empty(), "missed: {}", self.missed.join("; "));
        Ok(())
    }
}
