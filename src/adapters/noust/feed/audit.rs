//! The audit log: it has every change made through the API or Noust's command line, and pages only backwards.

mod interpreter;

use std::convert::Infallible;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::{Instant, sleep};

pub(super) use self::interpreter::Interpreter;
use self::interpreter::Record;
use super::Follower;
use crate::adapters::noust::ApiError;
use crate::adapters::noust::api::segment;
use crate::plan::Invalidation;

/// Asking for its size costs the server a few milliseconds, and writes nothing.
const POLL: Duration = Duration::from_secs(2);
/// Most looks find a few records. Past the last page, reading everything again is the cheaper way.
pub(super) const PAGES: [usize; 6] = [20, 200, 200, 200, 200, 200];

pub struct Cursor<'a> {
    bytes: u64,
    seq: u64,
    interpreter: Interpreter<'a>,
}

#[derive(Deserialize)]
struct Size {
    total_bytes: u64,
}

#[derive(Deserialize)]
pub(super) struct Page {
    pub items: Vec<Record>,
    pub next_before: Option<String>,
}

impl Follower {
    pub(super) async fn audit_head(&self) -> Result<Cursor<'_>, ApiError> {
        let interpreter = Interpreter::new(&self.api, &self.site, Some(Instant::now())).await?;
        let Size { total_bytes } = self.api.get(&self.site, "/audit/status").await?;
        let newest: Page = self.api.get(&self.site, "/audit?limit=1").await?;
        let seq = newest.items.first().and_then(|record| record.seq).unwrap_or(0);
        Ok(Cursor { bytes: total_bytes, seq, interpreter })
    }

    pub(super) async fn follow_audit(&self, cursor: &mut Cursor<'_>) -> Result<Infallible, ApiError> {
        loop {
            self.tell(self.next_in_audit(cursor).await?);
        }
    }

    /// Waits for news. It may be cancelled: the cursor moves only when there is nothing more to wait for.
    pub(super) async fn next_in_audit(&self, cursor: &mut Cursor<'_>) -> Result<Vec<Invalidation>, ApiError> {
        let mut news = Vec::new();
        while news.is_empty() {
            sleep(POLL).await;
            let asked_at = Instant::now();
            let Size { total_bytes } = self.api.get(&self.site, "/audit/status").await?;
            if total_bytes == cursor.bytes {
                cursor.interpreter.own_records.caught_up_to(asked_at);
                continue;
            }
            let (records, is_whole) = self.records_after(cursor.seq).await?;
            cursor.bytes = total_bytes;
            cursor.seq = records.first().and_then(|newest| newest.seq).unwrap_or(if is_whole { cursor.seq } else { 0 });
            if is_whole {
                for record in records.iter().rev() {
                    match cursor.interpreter.meaning_of(record) {
                        Some(stale) => news.extend(stale),
                        None => self.tell_puzzle(&record.action),
                    }
                }
            } else {
                news.extend(Invalidation::EVERYTHING);
            }
            cursor.interpreter.own_records.caught_up_to(asked_at);
        }
        Ok(news)
    }

    /// Newest first, and whether they reach back to `seq`.
    async fn records_after(&self, seq: u64) -> Result<(Vec<Record>, bool), ApiError> {
        let (mut records, mut before) = (Vec::new(), String::new());
        for limit in PAGES {
            let page: Page = self.api.get(&self.site, &format!("/audit?limit={limit}{before}")).await?;
            let is_known = |record: &Record| record.seq.is_some_and(|number| number <= seq);
            if records.is_empty() && page.items.first().is_some_and(|newest| newest.seq < Some(seq)) {
                // The log has begun again.
                return Ok((page.items, false));
            }
            let reaches_back = page.items.iter().any(is_known);
            records.extend(page.items.into_iter().filter(|record| !is_known(record)));
            match page.next_before {
                Some(cursor) if !reaches_back => before = format!("&before={}", segment(&cursor)),
                _ => return Ok((records, reaches_back || seq == 0)),
            }
        }
        Ok((records, false))
    }
}
