//! Where the APIs of forges differ only in their words.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;

use super::filings::FilingKeys;

pub struct Dialect {
    pub accept: &'static str,
    pub page_size_key: &'static str,
    pub between_writes: Duration,
    /// The rights that a token must have.
    pub needs: &'static str,
    /// Whether a token that may not ask whose it is belongs to an app.
    pub has_apps: bool,
    /// The route of a repository, from its name. All routes below go on from it.
    pub project: fn(&str) -> String,
    /// The most recently updated first.
    pub open_pull_requests: &'static str,
    /// Of a pull request.
    pub comments: fn(u64) -> String,
    /// The query that lists them in that order.
    pub oldest_first: &'static str,
    /// From the pull request's number and the comment's id.
    pub edit_comment: fn(u64, u64) -> (Method, String),
    /// From its name.
    pub branch: fn(&str) -> String,
    pub filing: FilingKeys,
}

/// As one part of a route, or a value in a query.
pub fn segment(name: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, UNSAFE).to_string()
}

/// The same, but its slashes stay.
pub fn path(name: &str) -> String {
    name.split('/').map(segment).collect::<Vec<_>>().join("/")
}
