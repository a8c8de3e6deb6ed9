//! The audit log: it has every change made through the API or Noust's command line, and pages only backwards.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use tokio::time::sleep;

use super::{Follower, meaning};
use crate::adapters::noust::api::segment;
use crate::adapters::noust::{ApiError, Client};
use crate::model::names::Site;
use crate::plan::Invalidation;

/// Asking for its size costs the server a few milliseconds, and writes nothing.
const POLL: Duration = Duration::from_secs(2);
/// Most looks find a few records. Past the last page, reading everything again is the cheaper way.
pub(super) const PAGES: [usize; 6] = [20, 200, 200, 200, 200, 200];
const COMMANDS_KEPT: usize = 64;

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

/// Only what names a thing. The rest can hold the value of a variable, and is never read into memory of ours.
#[derive(Deserialize)]
pub(super) struct Record {
    seq: Option<u64>,
    timestamp: Option<String>,
    pub actor: Option<String>,
    category: Option<String>,
    action: String,
    result: String,
    resource: Option<String>,
    correlation_id: Option<String>,
    who: Option<Who>,
    details: Option<Details>,
}

#[derive(Deserialize)]
struct Who {
    kind: Option<String>,
}

#[derive(Deserialize)]
struct Details {
    arguments: Option<Arguments>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Arguments {
    Naming { domain: String },
    Other(serde::de::IgnoredAny),
}

impl Record {
    pub fn at(&self) -> Option<DateTime<Utc>> {
        self.timestamp.as_ref()?.parse().ok()
    }
}

impl Follower {
    pub(super) async fn audit_head(&self) -> Result<Cursor<'_>, ApiError> {
        let Size { total_bytes } = self.api.get(&self.site, "/audit/status").await?;
        let newest: Page = self.api.get(&self.site, "/audit?limit=1").await?;
        let seq = newest.items.first().and_then(|record| record.seq).unwrap_or(0);
        Ok(Cursor { bytes: total_bytes, seq, interpreter: Interpreter::new(&self.api.client, &self.site) })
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
            let Size { total_bytes } = self.api.get(&self.site, "/audit/status").await?;
            if total_bytes == cursor.bytes {
                continue;
            }
            let (records, is_whole) = self.records_after(cursor.seq).await?;
            cursor.bytes = total_bytes;
            cursor.seq = records.first().and_then(|newest| newest.seq).unwrap_or(if is_whole { cursor.seq } else { 0 });
            if !is_whole {
                return Ok(Invalidation::EVERYTHING.into());
            }
            for record in records.iter().rev() {
                match cursor.interpreter.meaning_of(record) {
                    Some(stale) => news.extend(stale),
                    None => self.tell_puzzle(&record.action),
                }
            }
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

/// Reads the records of one site, oldest first.
pub(super) struct Interpreter<'a> {
    client: &'a Client,
    site: &'a Site,
    /// A command names its application when it starts, and has changed it when it ends.
    commands: VecDeque<(String, String)>,
}

impl<'a> Interpreter<'a> {
    pub fn new(client: &'a Client, site: &'a Site) -> Self {
        Self { client, site, commands: VecDeque::new() }
    }

    /// What someone else may have changed by it. `None` if that cannot be told.
    pub fn meaning_of(&mut self, record: &Record) -> Option<Vec<Invalidation>> {
        let nothing = Some(Vec::new());
        let mark = record.correlation_id.as_deref().unwrap_or_default();
        let resource = record.resource.as_deref().unwrap_or_default();
        let who = record.who.as_ref().and_then(|who| who.kind.as_deref()).unwrap_or_default();
        // What a central does on a node is in the central's log too, and only there has it our mark.
        if self.client.own_events.is_our_mark(mark) || (who == "fleet" && self.site.node().is_some()) {
            return nothing;
        }
        match record.action.as_str() {
            "cli.command.start" => {
                if let Some(Details { arguments: Some(Arguments::Naming { domain }) }) = &record.details {
                    self.commands.truncate(COMMANDS_KEPT - 1);
                    self.commands.push_front((mark.to_owned(), domain.clone()));
                }
                nothing
            }
            "cli.command" => {
                let started = self.commands.iter().find(|(started, _)| started == mark);
                meaning::of_command(self.site, resource, started.and_then(|(_, domain)| domain.parse().ok()))
            }
            // A refusal changes nothing; a 500 can come after the damage.
            call if call.starts_with("api.")
                && (record.result.starts_with("error:4") || record.category.as_deref() == Some("denial")) =>
            {
                nothing
            }
            call if call.starts_with("api.") => meaning::of_route(self.site, resource),
            // The details of a call or a command that has a record of its own, or the machine's housekeeping.
            _ if who != "system" || record.category.as_deref() != Some("change") => nothing,
            _ => Some(meaning::of_own_doing(self.site, resource)),
        }
    }
}
