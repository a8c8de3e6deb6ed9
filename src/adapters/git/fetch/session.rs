//! The git protocol, over any transport.

use std::io::{BufReader, Read};
use std::sync::atomic::AtomicBool;

use gix::ObjectId;
use gix::error::Result as GixResult;
use gix::progress::Discard;
use gix::protocol::fetch::{self, Arguments, negotiate};
use gix::protocol::ls_refs::RefPrefixes;
use gix::protocol::transport::client::{blocking_io, git};
use gix::protocol::transport::{Protocol, Service};
use gix::protocol::{Handshake, LsRefsCommand, SendFlushOnDrop};

use super::http;
use super::pack::store;
use super::refusal::{refusal, with_advice};
use super::select::Refs;
use super::ssh::Ssh;
use crate::adapters::git::cache::BareClone;
use crate::adapters::git::error::causes;
use crate::adapters::git::objects::MAX_OBJECT_BYTES;
use crate::adapters::git::{GitError, Remote};
use crate::model::names::Transport;

pub type Connection = Box<dyn blocking_io::Transport>;

pub struct Session {
    connection: SendFlushOnDrop<Connection>,
    handshake: Handshake,
}

/// Connects, does `work`, and hangs up.
pub fn with<T>(remote: &Remote, work: impl FnOnce(&mut Session) -> Result<T, GitError>) -> Result<T, GitError> {
    let url = remote.url.parsed().clone();
    let over = |connection| work(&mut Session::open(connection)?);
    match remote.url.transport() {
        Transport::Https | Transport::Http => {
            over(http::connect(remote, url)?).map_err(|error| with_advice(error, remote))
        }
        Transport::Ssh => {
            let (ssh, connection) = Ssh::start(remote, &url)?;
            ssh.finish(over(connection))
        }
        Transport::Git | Transport::Local => {
            let host = url.host_unbracketed().unwrap_or_default();
            let connection = git::blocking_io::connect(host, url.path.clone(), Protocol::V2, url.port, false);
            over(Box::new(connection.map_err(refusal)?))
        }
    }
}

impl Session {
    fn open(mut connection: Connection) -> Result<Self, GitError> {
        // The token is already with the transport. Whoever asks for another, as after a redirect, gets none.
        let no_credentials = |_| Ok(None);
        let handshake =
            gix::protocol::handshake(&mut connection, Service::UploadPack, no_credentials, Vec::new(), &mut Discard);
        let handshake = handshake.map_err(refusal)?;
        let format = handshake.capabilities.capability("object-format");
        if format.is_some_and(|format| format.supports("sha1") == Some(false)) {
            return Err(GitError::sha256());
        }
        Ok(Self { connection: SendFlushOnDrop::new(connection, false), handshake })
    }

    /// At least those whose full names begin with one of `beginnings`.
    pub fn list_refs(&mut self, beginnings: Vec<String>) -> Result<Refs, GitError> {
        // Before version 2 of the protocol, a server lists every ref unasked.
        if let Some(refs) = self.handshake.refs.take() {
            return Ok(Refs::advertised(&refs));
        }
        let mut prefixes = RefPrefixes::new();
        prefixes.extend(beginnings.into_iter().map(Into::into));
        LsRefsCommand::new(Some(prefixes), &self.handshake.capabilities, user_agent())
            .invoke_blocking(&mut self.connection.inner, &mut Discard, false)
            .map(|refs| Refs::advertised(&refs))
            .map_err(refusal)
    }

    /// Adds one pack to `clone`, with all that `wanted` needs beyond the history of `offered`.
    pub fn download(
        &mut self,
        clone: &BareClone,
        wanted: &[ObjectId],
        offered: &[ObjectId],
        max_bytes: u64,
    ) -> Result<(), GitError> {
        let mut is_over_limit = false;
        let outcome = gix::protocol::fetch(
            &mut OneRound { wanted, offered },
            |pack, _, _| {
                let mut pack = pack.take(max_bytes);
                let stored = store(&mut BufReader::new(&mut pack), clone);
                is_over_limit = pack.limit() == 0;
                stored.map(|()| true)
            },
            Discard,
            &AtomicBool::new(false),
            fetch::Context {
                handshake: &mut self.handshake,
                transport: &mut self.connection.inner,
                user_agent: user_agent(),
                trace_packetlines: false,
            },
            fetch::Options {
                shallow_file: clone.objects.repository().git_dir().join("shallow"),
                shared_repository_permissions: Default::default(),
                shallow: &fetch::Shallow::NoChange,
                tags: fetch::Tags::None,
                reject_shallow_remote: false,
            },
        );
        let too_large = |what, limit| Err(GitError::RepositoryTooLarge(format!("{what} is over {} MiB", limit >> 20)));
        match outcome {
            Ok(_) => Ok(()),
            Err(_) if is_over_limit => too_large("its download", max_bytes),
            Err(error) if is_disk_full(&error) => Err(GitError::Disk(causes(&error))),
            Err(error) if error.is_resource_exhausted() => too_large("an object in it", MAX_OBJECT_BYTES as u64),
            Err(error) => Err(GitError::Download(causes(&error))),
        }
    }
}

/// Says at once all that we want and have. Haggling saves little when we only ever follow the server.
struct OneRound<'a> {
    wanted: &'a [ObjectId],
    offered: &'a [ObjectId],
}

impl fetch::Negotiate for OneRound<'_> {
    fn mark_complete_and_common_ref(&mut self) -> GixResult<negotiate::Action> {
        Ok(negotiate::Action::MustNegotiate { remote_ref_target_known: Vec::new() })
    }

    fn add_wants(&mut self, arguments: &mut Arguments, _: &[bool]) -> bool {
        self.wanted.iter().for_each(|id| arguments.want(id));
        true
    }

    fn one_round(
        &mut self,
        _: &mut negotiate::one_round::State,
        arguments: &mut Arguments,
        previous_response: Option<&fetch::Response>,
    ) -> GixResult<(negotiate::Round, bool)> {
        if previous_response.is_some() {
            return Err(gix::Error::from_error(gix::error::message("the server sent no pack")));
        }
        self.offered.iter().for_each(|id| arguments.have(id));
        let haves = self.offered.len();
        let round = negotiate::Round {
            haves_sent: haves,
            in_vain: haves,
            haves_to_send: haves,
            previous_response_had_at_least_one_in_common: false,
        };
        Ok((round, true))
    }
}

fn user_agent() -> gix::protocol::command::Feature {
    ("agent", Some(concat!("git/noust-agent-", env!("CARGO_PKG_VERSION")).into()))
}

fn is_disk_full(error: &gix::Error) -> bool {
    use std::io::ErrorKind::{QuotaExceeded, StorageFull};
    error.downcast_any_ref::<std::io::Error>().is_some_and(|error| matches!(error.kind(), StorageFull | QuotaExceeded))
}
