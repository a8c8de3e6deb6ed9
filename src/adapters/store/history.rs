//! The history is read a page at a time, so that a pass never waits behind more than one page.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;

use super::{Cursor, Place, Reply, Store, StoreError, decode};
use crate::model::names::ConfigName;
use crate::policy::target::{Entry, HistoryFilter};

const ENTRIES_IN_A_PAGE: usize = 100;
/// What is looked at for one page, however little of it is wanted. A pass with 200 changes takes a tenth of the bytes.
const ENTRIES_SIFTED: usize = 1000;
const BYTES_SIFTED: usize = 1024 * 1024;
/// Entries are in the order of storing, which is that of their times unless a clock was set.
const OUT_OF_ORDER_BY: TimeDelta = TimeDelta::days(1);

/// Newest first.
pub struct HistoryPage {
    place: Place,
    texts: Vec<String>,
    /// Where the next page begins, if there may be one.
    pub rest: Option<Cursor>,
}

/// Tells the entries that are wanted.
struct Sieve {
    targets: Option<BTreeSet<ConfigName>>,
    filter: HistoryFilter,
    /// The latest time of all that it has seen.
    newest: Option<DateTime<Utc>>,
}

impl Store {
    /// Of these targets together, or of all. A page may be empty, and still have a `rest`.
    pub fn history(
        &self,
        targets: Option<BTreeSet<ConfigName>>,
        filter: HistoryFilter,
        before: Option<Cursor>,
        limit: usize,
    ) -> Reply<HistoryPage> {
        let mut page = HistoryPage { place: self.place.clone(), texts: Vec::new(), rest: None };
        self.ask(move |backend| {
            if limit == 0 || targets.as_ref().is_some_and(BTreeSet::is_empty) {
                return Ok(page);
            }
            let only = targets.as_ref().filter(|targets| targets.len() == 1).and_then(BTreeSet::first).cloned();
            let (mut sieve, mut sifted, mut bytes) = (Sieve { targets, filter, newest: None }, 0, 0);
            backend.history(only.as_ref(), before, &mut |cursor, text| {
                (sifted, bytes) = (sifted + 1, bytes + text.len());
                if sieve.keeps(&text) {
                    page.texts.push(text);
                }
                let is_full = page.texts.len() >= limit.min(ENTRIES_IN_A_PAGE);
                page.rest = (is_full || sifted >= ENTRIES_SIFTED || bytes >= BYTES_SIFTED).then_some(cursor);
                page.rest.is_none()
            })?;
            page.rest.take_if(|_| sieve.is_far_too_early());
            Ok(page)
        })
    }

    /// The entries of the drifts that have not ended, oldest first.
    pub fn open_drifts(&self, target: ConfigName) -> Reply<Vec<Entry>> {
        self.ask(move |backend| backend.open_drifts(&target))
    }
}

impl Sieve {
    /// A damaged entry is kept, to be reported.
    fn keeps(&mut self, text: &str) -> bool {
        #[derive(Deserialize)]
        struct Heading {
            target: ConfigName,
            at: DateTime<Utc>,
        }
        let Ok(Heading { target, at }) = serde_json::from_str(text) else { return true };
        self.newest = self.newest.max(Some(at));
        let touches = |application| serde_json::from_str(text).map_or(true, |entry: Entry| entry.touches(application));
        self.targets.as_ref().is_none_or(|targets| targets.contains(&target))
            && self.filter.spans(at)
            && self.filter.application.as_deref().is_none_or(touches)
    }

    /// Whether all that it has seen is so long before `since` that nothing further back can be wanted.
    fn is_far_too_early(&self) -> bool {
        self.filter.since.zip(self.newest).is_some_and(|(since, newest)| since - newest > OUT_OF_ORDER_BY)
    }
}

impl HistoryPage {
    /// Decodes one at a time, on the caller's thread.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry, StoreError>> {
        self.texts.iter().map(|text| decode(&self.place, text))
    }
}
