//! Who changed the server, as far as its audit log tells.

use chrono::{DateTime, Utc};

use super::audit::{Interpreter, PAGES, Page};
use crate::adapters::noust::api::segment;
use crate::adapters::noust::{Api, ApiError};
use crate::model::names::Site;
use crate::plan::{Invalidation, Kind, Trace};

const MAX_ACTOR_CHARS: usize = 100;

/// A call or a command of someone else's.
pub struct AuditChange {
    pub actor: String,
    reach: Vec<Invalidation>,
}

impl AuditChange {
    /// Whether it could have made the difference that a change of this kind undoes.
    pub fn could_explain(&self, kind: Kind, site: &Site, resource: &str) -> bool {
        self.reach.iter().any(|reach| match (reach, kind.spec().trace) {
            (Invalidation::One(at, list), Trace::List(own)) => at == site && *list == own,
            (_, Trace::List(_)) => false,
            (Invalidation::Databases(at), Trace::Databases) | (Invalidation::Places(at), Trace::Places) => at == site,
            (Invalidation::Application(at, domain), _) => at == site && **domain == *resource,
            _ => false,
        })
    }
}

impl Api {
    /// Newest first. None, if the token may not read the log.
    pub async fn audit_changes(
        &self,
        site: &Site,
        from: DateTime<Utc>,
        to: DateTime<Utc>,
    ) -> Result<Vec<AuditChange>, ApiError> {
        // Asked first, because a denial would itself be a record.
        if !self.permissions(site).await?.contains("audit.read") {
            return Ok(Vec::new());
        }
        let (mut records, mut before) = (Vec::new(), String::new());
        for limit in PAGES {
            let page: Page = self.get(site, &format!("/audit?limit={limit}{before}")).await?;
            let reaches_back = page.items.last().is_none_or(|oldest| oldest.at() < Some(from));
            records
                .extend(page.items.into_iter().filter(|record| record.at().is_some_and(|at| from <= at && at <= to)));
            match page.next_before {
                Some(cursor) if !reaches_back => before = format!("&before={}", segment(&cursor)),
                _ => break,
            }
        }
        let mut interpreter = Interpreter::new(&self.client, site);
        let audit_changes = records.iter().rev().filter_map(|record| {
            let reach = interpreter.meaning_of(record).filter(|reach| !reach.is_empty())?;
            Some(AuditChange {
                actor: self.clean(record.actor.as_ref()?).chars().take(MAX_ACTOR_CHARS).collect(),
                reach,
            })
        });
        let mut audit_changes: Vec<_> = audit_changes.collect();
        audit_changes.reverse();
        Ok(audit_changes)
    }
}
