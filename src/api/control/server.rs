use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures_util::future::try_join_all;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::{Command, Reply, Request, group};
use crate::adapters::store::HistoryPage;
use crate::adapters::tasks::{self, blocking};
use crate::daemon::{Arrival, Daemon, Effect, Order, Refusal};
use crate::model::secret::printable;
use crate::policy::gates::Attribution;
use crate::policy::rollout::GroupStatus;
use crate::policy::target::Status;

const MAX_REQUEST_BYTES: u64 = 16 * 1024;
const IO_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Socket(UnixListener);

impl Socket {
    /// The daemon holds the state folder's lock, so a socket that is there is a dead one's.
    pub fn bind(daemon: &Daemon) -> io::Result<Self> {
        daemon.state_dir.with_socket(|path| {
            fs::remove_file(path)
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
            // The process's umask keeps it to the user until the group is let in.
            let listener = UnixListener::bind(path)?;
            fs::set_permissions(path, Permissions::from_mode(0o660)).map(|()| Self(listener))
        })
    }

    pub async fn serve(self, daemon: Arc<Daemon>) {
        loop {
            match self.0.accept().await {
                Ok((stream, _)) => drop(tasks::spawn("command", converse(stream, daemon.clone()))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a command");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

async fn converse(mut stream: UnixStream, daemon: Arc<Daemon>) -> io::Result<()> {
    let uid = stream.peer_cred()?.uid();
    let mut line = String::new();
    timeout(IO_TIMEOUT, BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).read_line(&mut line)).await??;
    let answer = match serde_json::from_str(&line) {
        Ok(request) => answer(request, uid, &daemon).await,
        Err(_) => {
            Err(Refusal::new("usage", "the agent does not understand the command: restart it if it was upgraded"))
        }
    };
    // One at a time and off the passes' thread, so that no number of large replies slows them.
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    let reply = blocking(move || serde_json::to_vec(&answer.and_then(Answer::into_reply))).await?;
    drop(turn);
    timeout(IO_TIMEOUT, stream.write_all(&reply)).await?
}

/// A reply whose costly parts are still to be made.
#[derive(Default)]
pub(super) struct Answer {
    pub reply: Reply,
    pub statuses: Vec<Status>,
    pub groups: Vec<GroupStatus>,
    pub history: Option<HistoryPage>,
}

impl Answer {
    fn into_reply(self) -> Result<Reply, Refusal> {
        let history = self.history.iter().flat_map(HistoryPage::entries).collect::<Result<_, _>>()?;
        let (targets, rest) =
            (self.statuses.iter().map(Status::view).collect(), self.history.and_then(|page| page.rest));
        let groups = self.groups.iter().filter_map(GroupStatus::view).collect();
        Ok(Reply { targets, groups, history, rest, ..self.reply })
    }
}

impl Reply {
    fn take_in(&mut self, effects: impl IntoIterator<Item = Effect>) {
        let (mut worst, mut were_idle) = (None, true);
        for Effect { arrival, outcomes, owned, backup, writeback, was_idle } in effects {
            (worst, were_idle) = (worst.max(arrival), were_idle && was_idle);
            self.outcomes.extend(outcomes);
            self.owned.extend(owned);
            (self.backup, self.writeback) = (backup, writeback);
        }
        (self.live, self.unverified) = (worst == Some(Arrival::Live), worst == Some(Arrival::Unverified));
        self.was_idle = were_idle;
    }
}

async fn answer(
    Request { target, by, reason, command }: Request,
    uid: u32,
    daemon: &Arc<Daemon>,
) -> Result<Answer, Refusal> {
    let one_line = |text: String| {
        printable(&text).split_whitespace().collect::<Vec<_>>().join(" ").chars().take(500).collect::<String>()
    };
    let by = by.map_or_else(|| format!("uid {uid}"), |name| format!("{} (uid {uid})", one_line(name)));
    let attribution = Attribution { by, at: Utc::now(), reason: reason.map(one_line) };
    group::answer(target.as_deref(), command, attribution, daemon).await
}

/// For one target, or without a name for all of them.
pub(super) async fn carry_out(
    target: Option<&str>,
    command: Command,
    attribution: Attribution,
    daemon: &Arc<Daemon>,
) -> Result<Answer, Refusal> {
    let (names, only) = (daemon.targets(target)?, || daemon.target(target));
    let carry_out =
        |target| daemon.carry_out(Order { target, command: command.clone(), attribution: attribution.clone() });
    let (refused_configuration, cluster) = (daemon.refused_configuration(), daemon.cluster_view());
    let mut reply = Reply { refused_configuration, cluster, ..Reply::default() };
    match command {
        Command::Status => {}
        Command::History { limit, before } => {
            let page =
                daemon.services.store.history(target.and(names.first()).cloned(), before, limit as usize).await?;
            return Ok(Answer { reply, history: Some(page), ..Answer::default() });
        }
        Command::Sync(ref request) if request.accept.is_none() && !request.skip_soak => {
            reply.take_in(try_join_all(names.iter().cloned().map(carry_out)).await?);
        }
        _ => reply.take_in([carry_out(only()?).await?]),
    }
    let statuses = names.iter().map(|name| daemon.status(name)).collect::<Result<_, _>>()?;
    Ok(Answer { reply, statuses, ..Answer::default() })
}
