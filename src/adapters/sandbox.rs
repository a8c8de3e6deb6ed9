//! Works expressions out in a child process, this same program, whose time and memory the kernel limits.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, ExitCode, Stdio};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::documents::compose::{Answer, Evaluator, Failure, InProcess, Question};

pub const COMMAND: &str = "internal-evaluate";

/// For all expressions of one manifest.
const CPU_SECONDS: u64 = 3;
const MEMORY_BYTES: u64 = 128 * 1024 * 1024;

/// The child is started by the first question, and ended with this.
#[derive(Default)]
pub struct Sandbox(RefCell<Option<Worker>>);

struct Worker {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Evaluator for Sandbox {
    fn answer(&self, question: &Question) -> Result<Answer, Failure> {
        let mut slot = self.0.borrow_mut();
        let started = slot.take().map_or_else(Worker::start, Ok);
        let mut worker =
            started.map_err(|error| Failure::Other(format!("cannot start the process that works it out: {error}")))?;
        // It waits for nothing but us, so it either answers or meets a limit.
        let answer = worker.ask(question).map_err(|_| Failure::Runaway)?;
        *slot = Some(worker);
        answer
    }
}

impl Worker {
    fn start() -> io::Result<Self> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0(env!("CARGO_PKG_NAME")).arg(COMMAND).env_clear();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let answers = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { child, answers })
    }

    fn ask(&mut self, question: &Question) -> io::Result<Result<Answer, Failure>> {
        send(self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?, question)?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // It may have ended already.
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

/// The child's whole life.
pub fn serve() -> ExitCode {
    let serve = || -> io::Result<()> {
        for (resource, most) in [(Resource::Cpu, CPU_SECONDS), (Resource::Data, MEMORY_BYTES), (Resource::Core, 0)] {
            let limit = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
            setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
        }
        io::stdin()
            .lines()
            .try_for_each(|line| send(&mut io::stdout(), &InProcess.answer(&serde_json::from_str(&line?)?)))
    };
    if serve().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn send(to: &mut impl Write, message: &impl serde::Serialize) -> io::Result<()> {
    to.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}
