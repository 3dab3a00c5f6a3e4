//! How long things took.

use std::{fmt, time::Duration};

use hdrhistogram::Histogram;

#[derive(Clone)]
pub struct Latency(Histogram<u64>);

impl Default for Latency {
    fn default() -> Self {
        Self(Histogram::new(3).expect("a precision that it supports"))
    }
}

impl Latency {
    pub fn add(&mut self, took: Duration) {
        self.0 += took.as_micros() as u64;
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    pub fn p99(&self) -> Duration {
        Duration::from_micros(self.0.value_at_quantile(0.99))
    }
}

impl FromIterator<Duration> for Latency {
    fn from_iter<All: IntoIterator<Item = Duration>>(all: All) -> Self {
        let mut latency = Self::default();
        all.into_iter().for_each(|took| latency.add(took));
        latency
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ms = |quantile| self.0.value_at_quantile(quantile) as f64 / 1000.0;
        write!(out, "p50 {:.1} ms, p99 {:.1} ms, worst {:.1} ms", ms(0.5), ms(0.99), ms(1.0))
    }
}
