//! The process that a fetch runs in, from both sides.

use std::io::{self, Write};
use std::process::{ExitCode, Stdio};
use std::thread;

use rustix::process::{Pid, Resource, Rlimit, Signal, getpid, getrlimit, kill_process_group, setrlimit};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::{Answer, Request};
use crate::adapters::git::GitError;

/// The first argument with which this program must call [`fetch_child`] and do nothing else.
pub const FETCH_COMMAND: &str = "internal-fetch";

/// Still the running program after an upgrade has replaced its file.
const THIS_PROGRAM: &str = "/proc/self/exe";

/// Enough to find ssh and the system's certificates. The rest of the environment may hold secrets.
const INHERITED_VARIABLES: [&str; 3] = ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// gix's own allocation limit is not enough: it buffers each compressed object before it checks the size.
const MAX_MEMORY_BYTES: u64 = 512 << 20;
const MAX_ANSWER_BYTES: u64 = 4 << 20;
const MAX_COMPLAINT_BYTES: u64 = 16 << 10;

/// Dropping the future kills the process, and any that it started.
pub async fn in_child_process(request: Request) -> Result<Answer, GitError> {
    let request = request.encode().map_err(|error| GitError::Unusable(error.to_string()))?;
    let mut command = Command::new(THIS_PROGRAM);
    command.arg0(env!("CARGO_PKG_NAME")).arg(FETCH_COMMAND).env_clear();
    command.envs(INHERITED_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    converse(command, request.expose()).await.map_err(|error| GitError::Process(error.to_string()))?
}

async fn converse(mut command: Command, request: &str) -> io::Result<Result<Answer, GitError>> {
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = ProcessGroup(command.spawn()?);
    let leader = &mut group.0;
    let (Some(mut lifeline), Some(output), Some(errors)) =
        (leader.stdin.take(), leader.stdout.take(), leader.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    lifeline.write_all(request.as_bytes()).await?;
    let (answer, complaints) =
        tokio::try_join!(read_at_most(output, MAX_ANSWER_BYTES), read_at_most(errors, MAX_COMPLAINT_BYTES))?;
    group.kill();
    let status = group.0.wait().await?;

    let complaints = String::from_utf8_lossy(&complaints);
    Ok(serde_json::from_slice(&answer).unwrap_or_else(|_| {
        Err(if complaints.contains("memory allocation of") {
            GitError::RepositoryTooLarge(format!("fetching it takes over {} MiB of memory", MAX_MEMORY_BYTES >> 20))
        } else {
            GitError::Process(format!("{status} {complaints}"))
        })
    }))
}

async fn read_at_most(stream: impl AsyncRead + Unpin, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(limit).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

struct ProcessGroup(Child);

impl ProcessGroup {
    /// Does nothing once the leader has been waited for, when its id may be another's.
    fn kill(&self) {
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process_group(leader, Signal::KILL).ok();
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The whole life of the fetch process: one request from standard input, one answer to standard output.
pub fn fetch_child() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            writeln!(io::stderr(), "{FETCH_COMMAND}: {error}").ok();
            ExitCode::FAILURE
        }
    }
}

fn serve() -> io::Result<()> {
    lower_limit(Resource::Data, MAX_MEMORY_BYTES)?;
    // A core dump would hold the token.
    lower_limit(Resource::Core, 0)?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let request =
        Request::decode(&line).ok_or_else(|| io::Error::other("this command is only for the agent's own use"))?;
    thread::Builder::new().spawn(die_with_parent)?;
    let outcome = super::perform(&request).map_err(|error| error.scrubbed(&super::scrubber(&request.remote)));
    let mut output = io::stdout().lock();
    serde_json::to_writer(&mut output, &outcome)?;
    output.flush()
}

fn lower_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(limit, |current| current.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

/// The parent holds standard input open for as long as it lives. Unlike the kernel's parent-death signal, this takes
/// ssh along, and does not depend on which of the parent's threads started us.
fn die_with_parent() {
    io::copy(&mut io::stdin(), &mut io::sink()).ok();
    kill_process_group(getpid(), Signal::KILL).ok();
}

#[cfg(test)]
mod tests {
    use std::process::Command as BlockingCommand;

    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("read -r request; {script}")]);
        command
    }

    #[tokio::test]
    async fn reports_a_crash_with_its_last_words() {
        let error = converse(shell("echo oh no >&2; exit 3"), "\n").await.unwrap().unwrap_err();
        assert_eq!(error, GitError::Process("exit status: 3 oh no\n".into()));
    }

    #[tokio::test]
    async fn endless_output_is_cut_off() {
        assert!(matches!(converse(shell("exec yes"), "\n").await, Ok(Err(GitError::Process(_)))));
    }

    #[tokio::test]
    async fn dropping_the_future_kills_the_whole_group() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("held-by-the-grandchild");
        assert!(BlockingCommand::new("mkfifo").arg(&fifo).status().unwrap().success());
        let fetch = converse(shell(&format!("sleep 600 > '{}' & wait", fifo.display())), "\n");
        let mut held = tokio::select! {
            outcome = fetch => panic!("ended by itself: {outcome:?}"),
            opened = tokio::task::spawn_blocking(|| std::fs::File::open(fifo)) => opened.unwrap().unwrap(),
        };
        assert_eq!(io::copy(&mut held, &mut io::sink()).unwrap(), 0);
    }
}
