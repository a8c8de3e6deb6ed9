use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::{Command, Remote, Reply, Request};
use crate::adapters::store::StateDir;
use crate::daemon::Refusal;

/// For the agent to answer, beyond any time that the command itself is given.
const PATIENCE: Duration = Duration::from_secs(60);
/// An approval is answered when its apply has ended, deployments included.
const APPLY_PATIENCE: Duration = Duration::from_secs(6 * 3600);

/// To the daemon.
pub enum Way {
    Socket(StateDir),
    Http(Remote),
}

/// The history comes in pages, and is asked for until it is whole.
pub fn send(way: &Way, request: &Request) -> Result<Reply, Refusal> {
    let mut reply = send_once(way, request)?;
    while let (Command::History { limit, filter, .. }, Some(cursor)) = (&request.command, reply.rest)
        && let left @ 1.. = limit.saturating_sub(reply.history.len() as u32)
    {
        let command = Command::History { limit: left, before: Some(cursor), filter: filter.clone() };
        let page = send_once(way, &Request { target: request.target.clone(), by: None, reason: None, command })?;
        reply.history.extend(page.history);
        reply.rest = page.rest;
    }
    Ok(reply)
}

fn send_once(way: &Way, request: &Request) -> Result<Reply, Refusal> {
    let patience = match &request.command {
        Command::Sync(sync) => PATIENCE + sync.wait.unwrap_or_default(),
        Command::Approve { .. } | Command::Destroy { .. } | Command::Restart { .. } | Command::Redeploy { .. } => {
            APPLY_PATIENCE
        }
        _ => PATIENCE,
    };
    match way {
        Way::Socket(state_dir) => through_socket(state_dir, request, patience),
        Way::Http(remote) => remote.send(request, patience),
    }
}

fn through_socket(state_dir: &StateDir, request: &Request, patience: Duration) -> Result<Reply, Refusal> {
    let stream = state_dir.with_socket(|path| UnixStream::connect(path)).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => Refusal::new(
            "forbidden",
            format!("only the agent's user and group may open the socket in {state_dir}: use sudo, or join the group"),
        ),
        _ => Refusal::new(
            "not_running",
            format!("no agent is running on {state_dir} ({error}): start one, or name its --config or --state-dir"),
        ),
    })?;
    exchange(&stream, request, patience).map_err(|error| {
        Refusal::new("not_running", format!("the agent did not answer ({error}): see `status` for what came of it"))
    })?
}

fn exchange(mut stream: &UnixStream, request: &Request, patience: Duration) -> io::Result<Result<Reply, Refusal>> {
    stream.set_read_timeout(Some(patience))?;
    writeln!(stream, "{}", serde_json::to_string(request)?)?;
    Ok(serde_json::from_reader(BufReader::new(stream))?)
}
