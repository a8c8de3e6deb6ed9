//! The mirror against real repositories, with the work of the fetch process done on a thread.

mod cache;
mod formats;
mod http;
mod origin;
mod reading;
mod references;

use origin::Origin;

use super::fetch::{self, Answer, Request};
use super::*;
use crate::model::names::{CommitId, Reference};

fn remote(url: &str) -> Remote {
    Remote {
        url: url.parse().unwrap(),
        username: None,
        token: None,
        ca_file: None,
        proxy: None,
        ssh_key: None,
        known_hosts: None,
        timeout: Duration::from_secs(60),
    }
}

fn main_branch() -> Reference {
    Reference::Branch("main".into())
}

/// Takes the request through the same encoding as on its way to the real process.
async fn on_a_thread(request: Request) -> Result<Answer, GitError> {
    let request = Request::decode(request.encode().unwrap().expose()).unwrap();
    let outcome = tokio::task::spawn_blocking(move || fetch::perform(&request)).await;
    outcome.unwrap_or_else(|panic| Err(GitError::Process(panic.to_string())))
}

impl Mirror {
    async fn follow(&self, reference: Reference) -> Result<CommitId, GitError> {
        Ok(self.fetch_with(&[reference], on_a_thread).await?.remove(0)?.id)
    }
}
