//! Pull requests, comments and commit statuses.
