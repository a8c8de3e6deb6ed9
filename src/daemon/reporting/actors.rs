//! Asks the audit log who could have caused a drift, for notifications and for the history alike.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::time::{sleep, timeout};

use crate::adapters::noust::{Api, Client};
use crate::model::names::Site;
use crate::plan::Kind;
use crate::policy::target::Drift;

/// The server may tell of a change before it has written the record of it.
const AUDITED_WITHIN: Duration = Duration::from_secs(1);
const AUDIT_READ_WITHIN: Duration = Duration::from_secs(10);

pub struct Inquiry {
    pub kind: Kind,
    pub site: Site,
    pub resource: String,
    /// When the server was last known to be without the drift.
    pub since: DateTime<Utc>,
    pub seen_at: DateTime<Utc>,
}

impl Inquiry {
    fn until(&self) -> DateTime<Utc> {
        self.seen_at + AUDITED_WITHIN
    }
}

/// One list for each inquiry, newest first. It is tried once, and what cannot be read in time stays unnamed.
pub async fn actors_of(client: &Arc<Client>, inquiries: &[Inquiry]) -> Vec<Vec<String>> {
    let mut actors = vec![Vec::new(); inquiries.len()];
    if timeout(AUDIT_READ_WITHIN, read(client, inquiries, &mut actors)).await.is_err() {
        tracing::debug!("the audit log took too long");
    }
    actors
}

async fn read(client: &Arc<Client>, inquiries: &[Inquiry], actors: &mut [Vec<String>]) {
    let since = inquiries.iter().map(|inquiry| inquiry.since).min();
    let Some((since, until)) = since.zip(inquiries.iter().map(Inquiry::until).max()) else { return };
    sleep((until - Utc::now()).to_std().unwrap_or_default().min(AUDITED_WITHIN)).await;
    let api = Api::reading(client.clone()).in_background(true);
    // What is done to a node through the central is in the central's log.
    let sites: BTreeSet<_> = inquiries.iter().map(|inquiry| inquiry.site.clone()).chain([Site::HERE]).collect();
    for site in &sites {
        let changes = api.audit_changes(site, since, until).await;
        let changes = changes.inspect_err(|error| tracing::debug!(%site, %error, "could not read the audit log"));
        for change in changes.unwrap_or_default() {
            for (inquiry, named) in inquiries.iter().zip(&mut *actors) {
                let fits = (inquiry.since..=inquiry.until()).contains(&change.at)
                    && change.could_explain(inquiry.kind, &inquiry.site, &inquiry.resource);
                if fits && named.len() < Drift::MOST_ACTORS && !named.contains(&change.actor) {
                    named.push(change.actor.clone());
                }
            }
        }
    }
}
