//! The control socket: one line of JSON each way. Whoever can open it may do everything.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use super::dispatch::{execute, in_turn, one_line};
use super::{MAX_REQUEST_BYTES, Request};
use crate::adapters::tasks;
use crate::api::Viewer;
use crate::daemon::{Daemon, Refusal};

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
    timeout(IO_TIMEOUT, BufReader::new((&mut stream).take(MAX_REQUEST_BYTES as u64)).read_line(&mut line)).await??;
    let answer = match serde_json::from_str::<Request>(&line) {
        Ok(request) => {
            let name = request
                .by
                .as_deref()
                .map_or_else(|| format!("uid {uid}"), |name| format!("{} (uid {uid})", one_line(name)));
            execute(&daemon, &Viewer::owner(name), request).await
        }
        Err(_) => {
            Err(Refusal::new("usage", "the agent does not understand the command: restart it if it was upgraded"))
        }
    };
    let reply = in_turn(move || serde_json::to_vec(&answer)).await?;
    timeout(IO_TIMEOUT, stream.write_all(&reply)).await?
}
