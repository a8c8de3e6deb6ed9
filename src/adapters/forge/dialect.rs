//! Where the APIs of forges differ only in their words.

use std::time::Duration;

use reqwest::Method;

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
}
