//! Clocks and counters.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// Looks every few milliseconds, so that the waiting adds little to a measured time.
pub fn wait_for(is_there: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_there() {
        assert!(started.elapsed() < Duration::from_secs(900), "gave up waiting");
        sleep(Duration::from_millis(5));
    }
}

/// A line of /proc/PID/status, such as `VmHWM`, in MiB. `None` once the process has ended.
pub fn memory(pid: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes: f64 = status
        .lines()
        .find_map(|line| line.strip_prefix(field))?
        .trim_matches(|c: char| !c.is_ascii_digit())
        .parse()
        .ok()?;
    Some(kibibytes / 1024.0)
}

/// Of the process and the children that it has waited for.
pub fn cpu_seconds(stat: &str) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    stat.rsplit(')')
        .next()
        .unwrap()
        .split_whitespace()
        .skip(11)
        .take(4)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / TICKS_PER_SECOND
}

pub fn bytes_below(path: &Path) -> u64 {
    let below = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| bytes_below(&entry.path()));
    below.sum::<u64>() + path.metadata().ok().filter(fs::Metadata::is_file).map_or(0, |file| file.len())
}

/// Its wall time, and its peak memory as last seen before it ended. It must succeed.
pub fn timed(command: &mut Command) -> (f64, f64) {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let pid = child.id();
    let watcher = std::thread::spawn(move || {
        std::iter::from_fn(|| memory(pid, "VmHWM").inspect(|_| sleep(Duration::from_millis(10)))).last()
    });
    assert!(child.wait().unwrap().success(), "{:?} failed", command.get_program());
    (started.elapsed().as_secs_f64(), watcher.join().unwrap().unwrap_or_default())
}
