//! An application's systemd unit, and the process of `hello` in it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

const RESTART_DELAY: Duration = Duration::from_secs(10);
/// systemd gives up on a unit that has started so often within the interval.
const START_LIMIT: u32 = 5;
const START_LIMIT_INTERVAL: Duration = Duration::from_secs(300);

pub type Environment = BTreeMap<String, String>;

/// What `hello` does with the variables that it is started with.
#[derive(Clone, Default)]
pub struct Program {
    pub greeting: String,
    pub status: u16,
    pub listens_after: Duration,
    pub is_killed: bool,
    exits_after: Option<Duration>,
    password: Option<String>,
}

impl Program {
    pub fn new(environment: &Environment) -> Self {
        let seconds = |name| Duration::try_from_secs_f64(environment.get(name)?.parse().ok()?).ok();
        let password = environment.get("PASSWORD").cloned();
        let status = environment.get("STATUS").and_then(|status| status.parse().ok()).unwrap_or(200);
        Self {
            greeting: environment.get("GREETING").map(|value| as_received(value)).unwrap_or_default(),
            status: if password.as_ref().is_some_and(|password| password.starts_with("wrong")) { 500 } else { status },
            listens_after: seconds("LISTEN_AFTER").unwrap_or_default(),
            exits_after: seconds("EXIT_AFTER"),
            password,
            is_killed: false,
        }
    }

    /// As the kernel ends one that takes more than its limit.
    pub fn killed(self) -> Self {
        Self { exits_after: Some(Duration::ZERO), is_killed: true, ..self }
    }

    /// As the branch `fragile` has it.
    pub fn fragile(self) -> Self {
        Self { exits_after: self.exits_after.or(Some(Duration::from_secs(4))), ..self }
    }

    pub fn has_exited(&self, age: Duration) -> bool {
        self.exits_after.is_some_and(|lifetime| age >= lifetime)
    }
}

/// Noust and systemd disagree about a value wrapped in double quotes: `"a"` reaches the process as `a""`.
fn as_received(value: &str) -> String {
    match value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => format!("{inner}\"\""),
        None => value.to_owned(),
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Stopped,
    /// The process exists, and does not listen yet.
    Starting,
    Listening,
    /// The process has exited, and systemd will start another.
    Restarting,
    Failed,
}

#[derive(Default)]
pub struct Unit {
    pub phase: Phase,
    pub program: Program,
    /// By systemd, since someone last started it.
    pub restarts: u32,
    pub journal: Vec<String>,
    pid: u32,
    /// Of the latest process, whether or not it still lives.
    age: Duration,
}

impl Unit {
    /// Noust resets a failed unit first, so the limit on starts never refuses this.
    pub fn start(&mut self, program: &Program) {
        (self.restarts, self.age) = (0, Duration::ZERO);
        self.spawn(program);
        self.pass_time(Duration::ZERO, || program.clone());
    }

    /// A unit that has failed stays so.
    pub fn stop(&mut self) {
        if self.phase != Phase::Failed {
            self.phase = Phase::Stopped;
            self.journal.push("Deactivated successfully.".into());
        }
    }

    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Listening)
    }

    pub fn pid(&self) -> Option<u32> {
        self.is_active().then_some(self.pid)
    }

    /// The status of the process's answer, if there is one.
    pub fn answer(&self) -> Option<u16> {
        (self.phase == Phase::Listening).then_some(self.program.status)
    }

    /// Each restart runs with what is `saved` by then.
    pub fn pass_time(&mut self, time: Duration, saved: impl Fn() -> Program) {
        self.age += time;
        loop {
            let period = self.program.exits_after.unwrap_or_default() + RESTART_DELAY;
            match self.phase {
                Phase::Starting | Phase::Listening if self.program.has_exited(self.age) => {
                    self.phase = Phase::Restarting;
                    self.journal.push("Main process exited, code=exited, status=1/FAILURE".into());
                }
                Phase::Starting if self.age >= self.program.listens_after => self.phase = Phase::Listening,
                Phase::Restarting if self.age >= period => {
                    (self.restarts, self.age) = (self.restarts + 1, self.age - period);
                    if self.restarts >= START_LIMIT && period * START_LIMIT < START_LIMIT_INTERVAL {
                        self.phase = Phase::Failed;
                        self.journal.push("Start request repeated too quickly.".into());
                    } else {
                        self.spawn(&saved());
                    }
                }
                _ => return,
            }
        }
    }

    fn spawn(&mut self, program: &Program) {
        static NEXT_PID: AtomicU32 = AtomicU32::new(100);
        self.pid = NEXT_PID.fetch_add(1, Ordering::Relaxed);
        self.program = program.clone();
        self.phase = Phase::Starting;
        self.journal.push("Started.".into());
        self.journal.extend(program.password.iter().map(|password| format!("signing in with {password}")));
    }
}
