//! What processes have used, from /proc.

use std::{collections::BTreeMap, fs};

const TICKS_A_SECOND: f64 = 100.0;

/// A process and all its descendants.
pub fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    let children = children.split_whitespace().flat_map(str::parse);
    [pid].into_iter().chain(children.flat_map(family)).collect()
}

/// CPU seconds of this process and all that it has started, by program name.
pub fn cpu_seconds() -> BTreeMap<String, f64> {
    let mut seconds = BTreeMap::new();
    for pid in family(std::process::id()) {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        let Some((head, fields)) = stat.rsplit_once(") ") else { continue };
        let name = head.split_once('(').map_or(head, |(_, name)| name);
        // Its own user and system time, and that of children which have ended.
        let ticks: f64 = fields.split(' ').skip(11).take(4).flat_map(str::parse::<f64>).sum();
        *seconds.entry(name.to_owned()).or_default() += ticks / TICKS_A_SECOND;
    }
    seconds
}

/// What each program spent on each of `count` things, between two readings.
pub fn micros_each(
    before: &BTreeMap<String, f64>,
    after: &BTreeMap<String, f64>,
    count: u64,
) -> String {
    let each = after.iter().filter_map(|(program, seconds)| {
        let micros = (seconds - before.get(program)?) * 1e6 / count as f64;
        (micros >= 0.5).then(|| format!("{program} {micros:.0}"))
    });
    each.collect::<Vec<_>>().join(", ")
}

/// The most memory that the process has held at once.
pub fn peak_megabytes(pid: u32) -> Option<u64> {
    status_megabytes(pid, "VmHWM:")
}

pub fn megabytes(pid: u32) -> Option<u64> {
    status_megabytes(pid, "VmRSS:")
}

fn status_megabytes(pid: u32, name: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let size = status.lines().find_map(|line| line.strip_prefix(name))?;
    Some(size.trim().trim_end_matches(" kB").parse::<u64>().ok()? / 1024)
}
