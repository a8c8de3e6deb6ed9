//! Why a remote would not talk, from the errors of gix.

use gix::error::Class;

use crate::adapters::git::error::causes;
use crate::adapters::git::{GitError, Remote};
use crate::adapters::http_client;

const NOT_SMART: &str = "the URL answers with a web page or as a plain file server (dumb HTTP), not as a git server; \
    use the clone URL, let the agent past any login page, or serve the repository with `git http-backend` or over ssh";

const REDIRECTED: &str = "the server redirects to another address; write the final one as the `url`";

const USER_NAMES: &str = "a GitLab deploy token needs its own `username`, a Bitbucket API token \
    `x-bitbucket-api-token-auth`, and a Bitbucket access token `x-token-auth`";

pub fn refusal(error: gix::Error) -> GitError {
    let detail = causes(&error);
    let status = detail.split_once("HTTP status ").and_then(|(_, rest)| rest.get(..3)?.parse::<u16>().ok());
    match status {
        _ if error.classify().has(Class::Unauthenticated) => GitError::Denied("HTTP status 401".into()),
        // Forges answer 404 for a private repository, so as not to reveal that it exists.
        Some(status @ (403 | 404)) => GitError::Denied(format!("HTTP status {status}")),
        Some(status) => GitError::Unreachable(format!("HTTP status {status}")),
        None if detail.contains("repository not exported") => {
            GitError::Denied("it does not exist, or is not exported".into())
        }
        None if detail.contains("'dumb' protocol") => GitError::Unusable(NOT_SMART.into()),
        None if detail.contains("error following redirect") => GitError::Unusable(REDIRECTED.into()),
        None => match (http_client::certificate_fault(&detail), http_client::handshake_fault(&detail)) {
            (Some(fault), _) => GitError::Certificate(fault),
            (None, Some(fault)) => GitError::Unusable(fault.into()),
            (None, None) => GitError::Unreachable(detail),
        },
    }
}

/// Most tokens go with any user name, so a refusal is the first that anyone hears of those that do not.
pub fn with_advice(error: GitError, remote: &Remote) -> GitError {
    match error {
        GitError::Denied(detail) if remote.token.is_some() && remote.username.is_none() => {
            GitError::Denied(format!("{detail} ({USER_NAMES})"))
        }
        error => error,
    }
}
