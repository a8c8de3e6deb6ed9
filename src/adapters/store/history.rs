//! The history is read a page at a time, so that a pass never waits behind more than one page.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Cursor, Place, Reply, Store, StoreError, decode};
use crate::model::names::ConfigName;
use crate::policy::target::Entry;

const ENTRIES_IN_A_PAGE: usize = 100;
/// A pass with 200 changes takes a tenth of it.
const BYTES_IN_A_PAGE: usize = 1024 * 1024;

/// Of the entries of all targets, for one page of the history of some.
const ENTRIES_SIFTED: usize = 1000;

/// Newest first.
pub struct HistoryPage {
    place: Place,
    texts: Vec<String>,
    /// Where the next page begins, if there may be one.
    pub rest: Option<Cursor>,
}

impl Store {
    pub fn history(&self, target: Option<ConfigName>, before: Option<Cursor>, limit: usize) -> Reply<HistoryPage> {
        let mut page = HistoryPage { place: self.place.clone(), texts: Vec::new(), rest: None };
        self.ask(move |backend| {
            let mut bytes = 0;
            backend.history(target.as_ref(), before, &mut |cursor, text| {
                bytes += text.len();
                page.texts.push(text);
                page.rest =
                    (page.texts.len() >= limit.min(ENTRIES_IN_A_PAGE) || bytes >= BYTES_IN_A_PAGE).then_some(cursor);
                page.rest.is_none()
            })?;
            page.texts.truncate(limit);
            Ok(page)
        })
    }

    /// Of these targets together. A page may be empty, and still have a `rest`.
    pub fn history_of(
        &self,
        targets: BTreeSet<ConfigName>,
        before: Option<Cursor>,
        limit: usize,
    ) -> Reply<HistoryPage> {
        #[derive(Deserialize)]
        struct Heading {
            target: ConfigName,
        }
        let mut page = HistoryPage { place: self.place.clone(), texts: Vec::new(), rest: None };
        self.ask(move |backend| {
            let (mut sifted, mut bytes) = (0, 0);
            backend.history(None, before, &mut |cursor, text| {
                (sifted, bytes) = (sifted + 1, bytes + text.len());
                // A damaged entry is kept, to be reported.
                if serde_json::from_str(&text).map_or(true, |Heading { target }| targets.contains(&target)) {
                    page.texts.push(text);
                }
                let is_full = page.texts.len() >= limit.min(ENTRIES_IN_A_PAGE);
                page.rest = (is_full || sifted >= ENTRIES_SIFTED || bytes >= BYTES_IN_A_PAGE).then_some(cursor);
                page.rest.is_none()
            })?;
            page.texts.truncate(limit);
            Ok(page)
        })
    }
}

impl HistoryPage {
    /// Decodes one at a time, on the caller's thread.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry, StoreError>> {
        self.texts.iter().map(|text| decode(&self.place, text))
    }
}
