//! Commands for a running daemon. They are the same JSON on the control socket and over HTTP.

mod client;
mod dispatch;
mod remote;
mod scope;
mod server;

pub use client::{Way, send};
pub use dispatch::execute;
pub use remote::Remote;
use serde::{Deserialize, Serialize};
pub use server::Socket;

use crate::adapters::store::Cursor;
pub use crate::daemon::Command;
use crate::daemon::{Values, Writeback};
use crate::plan::OwnedField;
use crate::policy::cluster::ClusterView;
use crate::policy::rollout::GroupView;
use crate::policy::target::{Entry, Outcome, TargetView};

pub const MAX_REQUEST_BYTES: usize = 16 * 1024;

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub target: Option<String>,
    /// The caller's own word for who it is. The socket adds what the kernel says, and HTTP goes by the operator alone.
    pub by: Option<String>,
    pub reason: Option<String>,
    pub command: Command,
}

/// A newer command may be talking to an older daemon.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// How the targets that the command named stand afterwards.
    pub targets: Vec<TargetView>,
    /// The groups that it named. Their members are among `targets`.
    pub groups: Vec<GroupView>,
    pub history: Vec<Entry>,
    /// Where the history goes on.
    pub rest: Option<Cursor>,
    pub outcomes: Vec<Outcome>,
    pub owned: Vec<OwnedField>,
    /// For `destroy`: the backup that was taken first.
    pub backup: Option<String>,
    pub writeback: Option<Writeback>,
    pub values: Option<Values>,
    /// For `sync`: whether the commit is live on all of them.
    pub live: bool,
    /// For `sync`: nothing is known to differ, and a token that only reads could not compare the secrets.
    pub unverified: bool,
    /// For `reject`, `resume` and `unpin`: there was no such approval, suspension or pin.
    pub was_idle: bool,
    pub refused_configuration: Option<String>,
    /// Only where the store is one that agents can share.
    pub cluster: Option<ClusterView>,
}
