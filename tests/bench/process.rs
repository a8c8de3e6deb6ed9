//! Running programs, and what the kernel says that they used.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

/// How often a running process is looked at. Looking more often would take CPU from it.
pub const GLANCE: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(600);

/// The program under measurement, in an environment of its own.
pub fn agent(home: &Path) -> Command {
    isolated(std::env::var("NOUST_BENCH_PROGRAM").expect("run by tests/benchmark"), home)
}

pub fn isolated(program: impl AsRef<Path>, home: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home);
    command.current_dir(home).stdin(Stdio::null());
    command
}

/// Its trimmed output. It must succeed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{:?} failed: {stdout}{stderr}", command.get_program());
    stdout.trim().to_owned()
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

#[track_caller]
pub fn wait_until(mut is_there: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_there() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting");
        sleep(GLANCE);
    }
}

/// What one run of a command used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// As last seen before it ended.
    pub peak_mebibytes: f64,
}

/// It must succeed.
pub fn measure(command: &mut Command) -> Usage {
    let (cpu_before, started) = (Process::this().cpu().children, Instant::now());
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let process = Process(child.id());
    scope(|threads| {
        let peaks = threads.spawn(|| std::iter::from_fn(|| process.peak_mebibytes().inspect(|_| sleep(GLANCE))).last());
        assert!(child.wait().unwrap().success(), "{:?} failed", command.get_program());
        Usage {
            seconds: started.elapsed().as_secs_f64(),
            cpu_seconds: Process::this().cpu().children - cpu_before,
            peak_mebibytes: peaks.join().unwrap().unwrap_or_default(),
        }
    })
}

/// A process by its id. Its figures are `None` once it has ended.
#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    pub fn this() -> Self {
        Self(std::process::id())
    }

    pub fn cpu(self) -> Cpu {
        Cpu::parse(&fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap())
    }

    pub fn peak_mebibytes(self) -> Option<f64> {
        Some(self.status("VmHWM:")? / 1024.0)
    }

    pub fn resident_mebibytes(self) -> Option<f64> {
        Some(self.status("VmRSS:")? / 1024.0)
    }

    pub fn threads(self) -> Option<f64> {
        self.status("Threads:")
    }

    pub fn open_files(self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap().count()
    }

    fn status(self, field: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).ok()?;
        status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?.parse().ok()
    }
}

/// In seconds, to a hundredth.
pub struct Cpu {
    pub own: f64,
    /// Of those that it has waited for.
    pub children: f64,
}

impl Cpu {
    /// From the text of /proc/PID/stat.
    pub fn parse(stat: &str) -> Self {
        const TICKS_PER_SECOND: f64 = 100.0;
        let after_name: Vec<_> = stat.rsplit(')').next().unwrap().split_whitespace().collect();
        let seconds =
            |fields: &[&str]| fields.iter().map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND;
        Self { own: seconds(&after_name[11..13]), children: seconds(&after_name[13..15]) }
    }

    pub fn total(&self) -> f64 {
        self.own + self.children
    }
}
