//! Pull requests, commit statuses and notifications.
