//! Lengths of time, kept so that any number of them add up to percentiles within 4%.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Each bucket ends this much later than it starts. Stored buckets depend on it.
const GROWTH: f64 = 1.08;

/// Counts from the bucket `first` on. Bucket 0 is no time at all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    first: usize,
    counts: Vec<u64>,
}

impl Histogram {
    pub fn record(&mut self, micros: i64) {
        let bucket = if micros < 1 { 0 } else { 1 + (micros as f64).log(GROWTH) as usize };
        self.buckets(bucket, 1)[0] += 1;
    }

    pub fn add(&mut self, other: &Self) {
        if !other.counts.is_empty() {
            let sums = self.buckets(other.first, other.counts.len());
            sums.iter_mut().zip(&other.counts).for_each(|(sum, count)| *sum += count);
        }
    }

    /// Grows to have them.
    fn buckets(&mut self, first: usize, length: usize) -> &mut [u64] {
        if self.counts.is_empty() {
            self.first = first;
        } else if first < self.first {
            self.counts.splice(..0, std::iter::repeat_n(0, self.first - first));
            self.first = first;
        }
        let start = first - self.first;
        self.counts.resize(self.counts.len().max(start + length), 0);
        &mut self.counts[start..start + length]
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The least time that this percentage of them do not exceed.
    pub fn percentile(&self, percent: u64) -> Option<Duration> {
        let (rank, mut seen) = ((self.count() * percent).div_ceil(100), 0);
        let (bucket, _) = (self.first..).zip(&self.counts).find(|(_, count)| {
            seen += **count;
            seen >= rank
        })?;
        let middle = if bucket == 0 { 0.0 } else { GROWTH.powf(bucket as f64 - 0.5) };
        Some(Duration::from_secs_f64(middle / 1e6))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn a_percentile_is_within_four_percent(
            mut times in vec(prop_oneof![Just(0), 1..1000_i64, 1..10_i64.pow(13)], 1..300),
            percent in 1..=100_u64,
        ) {
            let mut histogram = Histogram::default();
            times.iter().for_each(|&time| histogram.record(time));
            times.sort();
            let exact = times[(times.len() * percent as usize).div_ceil(100) - 1] as f64;
            let found = histogram.percentile(percent).unwrap().as_secs_f64() * 1e6;
            prop_assert!((found - exact).abs() <= exact * 0.04, "{found} for {exact}");
        }
    }
}
