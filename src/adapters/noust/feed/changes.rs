//! Who changed the server, as far as its audit log tells.

use chrono::{DateTime, Utc};
use tokio::time::Instant;

use super::audit::{Interpreter, PAGES, Page};
use crate::adapters::noust::api::segment;
use crate::adapters::noust::{Api, ApiError};
use crate::model::names::Site;
use crate::plan::{Invalidation, Kind, Trace};

const MAX_ACTOR_CHARS: usize = 100;

/// A call or a command of someone else's.
pub struct AuditChange {
    pub actor: String,
    pub at: DateTime<Utc>,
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
        let since = Instant::now().checked_sub((Utc::now() - from).to_std().unwrap_or_default());
        let mut interpreter = Interpreter::new(self, site, since).await?;
        let audit_changes = records.iter().rev().filter_map(|record| {
            let reach = interpreter.meaning_of(record).filter(|reach| !reach.is_empty())?;
            Some(AuditChange {
                actor: self.clean(record.actor.as_ref()?).chars().take(MAX_ACTOR_CHARS).collect(),
                at: record.at()?,
                reach,
            })
        });
        let mut audit_changes: Vec<_> = audit_changes.collect();
        audit_changes.reverse();
        Ok(audit_changes)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use noust_simulator::{Simulator, TokenKind};
    use reqwest::Method;
    use serde_json::{Value, json};

    use super::*;
    use crate::adapters::noust::api::Call;
    use crate::adapters::noust::{Client, Endpoint};
    use crate::model::secret::Secret;

    /// Each marks all of its calls alike.
    fn caller(simulator: &Simulator) -> Api {
        let token = Secret::new(simulator.token(TokenKind::Admin));
        let endpoint = Endpoint { url: simulator.url().parse().unwrap(), token, authorities: None };
        Api::reading(Arc::new(Client::new(endpoint, |_, _| ()).unwrap()))
    }

    async fn actor(api: &Api) -> String {
        api.get::<Value>(&Site::HERE, "/auth/verify").await.unwrap()["session_id"].as_str().unwrap().into()
    }

    async fn write(api: &Api, method: Method, route: &str, body: Value) {
        api.call::<Value>(&Call::write(method, &Site::HERE, route, body)).await.unwrap();
    }

    #[tokio::test]
    async fn whoever_wrote_is_named_whatever_the_mark_and_nobody_for_a_dry_run() {
        let simulator = Simulator::start();
        let [agent, editor, planner] = [(); 3].map(|()| caller(&simulator));
        let application = json!({ "domain": "a.test", "source": "git://127.0.0.1/site.git", "ssl": false });
        write(&agent, Method::POST, "/apps", application).await;
        while agent.get::<Value>(&Site::HERE, "/jobs/active").await.unwrap()["jobs"] != json!([]) {}

        for (api, value, dry_run) in [(&editor, "1", false), (&agent, "2", false), (&planner, "3", true)] {
            write(api, Method::PATCH, "/apps/a.test/env", json!({ "set": { "A": value }, "dry_run": dry_run })).await;
        }
        let changes = agent.audit_changes(&Site::HERE, DateTime::UNIX_EPOCH, DateTime::<Utc>::MAX_UTC).await.unwrap();
        assert_eq!(changes.into_iter().map(|change| change.actor).collect::<Vec<_>>(), [actor(&editor).await]);
    }
}
