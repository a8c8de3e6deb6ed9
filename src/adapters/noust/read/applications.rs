use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::json;

use super::{Answer, given, keep};
use crate::adapters::noust::api::Call;
use crate::adapters::noust::write::exposed;
use crate::adapters::noust::{Api, Cause, wire};
use crate::model::names::{Domain, Place, Site, Slug, VariableName};
use crate::model::secret::Secret;
use crate::plan::facts::*;

impl Api {
    pub(super) async fn applications(&self, site: &Site) -> Answer<ByName<Application>> {
        self.list(site, "/apps", application).await
    }

    /// Keyed by the application that each serves, else by its own name.
    pub(super) async fn web_sites(&self, site: &Site) -> Answer<ByName<WebSite>> {
        let mut sites = ByName::new();
        for found in self.items::<wire::WebSite>(site, "/sites").await? {
            let names = found.server_names.into_iter().collect();
            let web = WebSite {
                enabled: found.enabled,
                tls: found.has_ssl,
                edited_outside: found.edited_outside == Some(true),
                names,
            };
            match given(found.app).filter(|owner| *owner != found.name) {
                // An application's further site must not stand for its main one.
                Some(owner) => sites.entry(owner).or_insert_with(|| web.clone()).names.extend(web.names),
                None => drop(sites.insert(found.name, web)),
            }
        }
        Ok(sites)
    }

    pub(super) async fn variables(&self, site: &Site, domain: &Domain) -> Answer<ByName<Variable>> {
        let wire::Environment { variables, secrets, mut references } =
            self.get(site, &format!("/apps/{domain}/env")).await?;
        let variable = |(name, value): (String, Secret)| {
            let is_secret = secrets.get(&name).map_or(value.expose() == "***", |secrecy| secrecy.secret);
            // The text around a secret's reference may be masked too.
            let expression =
                references.remove(&name).filter(|expression| !is_secret || !expression.expose().contains("***"));
            (name, Variable { value: (!is_secret).then_some(value), expression })
        };
        Ok(variables.into_iter().map(variable).collect())
    }

    pub(super) async fn differing_secrets(
        &self,
        site: &Site,
        domain: &Domain,
        values: &BTreeMap<VariableName, Secret>,
    ) -> Answer<Names> {
        let call = Call::question(
            Method::PATCH,
            site,
            &format!("/apps/{domain}/env"),
            json!({ "set": exposed(values), "dry_run": true }),
        );
        Ok(self.call::<wire::DryRun>(&call).await?.changed.into_iter().collect())
    }

    pub(super) async fn domains(&self, site: &Site, domain: &Domain) -> Answer<ByName<DomainRole>> {
        let role = |entry: wire::DomainEntry| match (entry.kind.as_str(), entry.enabled) {
            ("primary", _) => (entry.domain, DomainRole::Primary),
            ("alias", true) => (entry.domain, DomainRole::Alias),
            ("alias", false) => (entry.domain, DomainRole::DisabledAlias),
            _ => (entry.domain, DomainRole::Redirect),
        };
        self.list(site, &format!("/apps/{domain}/domains"), role).await
    }

    pub(super) async fn health(&self, site: &Site, domain: &Domain) -> Answer<Kept> {
        const OTHERS: [&str; 10] =
            ["kind", "method", "scheme", "host", "port", "command", "service", "interval", "retries", "start_period"];
        Ok(keep(self.get(site, &format!("/apps/{domain}/health")).await?, &OTHERS))
    }

    pub(super) async fn pending(&self, site: &Site, domain: &Domain) -> Answer<Pending> {
        let mut pending = Pending::default();
        for item in self.items::<wire::PendingItem>(site, &format!("/apps/{domain}/pending")).await? {
            pending.variables.extend((item.area == "environment").then(|| item.key.clone()));
            let keys = match item.needs.as_str() {
                "restart" => &mut pending.restart,
                "rebuild" => &mut pending.rebuild,
                _ => &mut pending.next_deploy,
            };
            keys.insert(match (item.area.as_str(), item.key.as_str()) {
                ("environment", name) | (name, "") => name.to_owned(),
                (area, key) => format!("{area}.{key}"),
            });
        }
        Ok(pending)
    }

    /// After a rollback, the live release is not the one that was built last.
    pub(super) async fn release(&self, site: &Site, domain: &Domain) -> Answer<Release> {
        let active = match self.items::<wire::Release>(site, &format!("/apps/{domain}/releases")).await {
            Ok(mut releases) => releases.find(|release| release.active),
            // An application that is updated in place has no releases.
            Err(error) if error.cause == Cause::Refused && !error.is_about_the_site() => None,
            Err(error) => return Err(error),
        };
        let deployments = self
            .items::<wire::Deployment>(site, &format!("/deployments?domain={domain}&status=success&limit=20"))
            .await?;
        let succeeded: Vec<_> = deployments.filter(|deployment| deployment.status == "success").collect();
        let built = succeeded
            .iter()
            .find(|built| active.as_ref().is_some_and(|active| built.release_id.as_ref() == Some(&active.id)));
        let built = built.or(succeeded.first());
        Ok(Release {
            exists: built.is_some(),
            commit: given(active.and_then(|active| active.commit).or_else(|| built?.git_commit.clone())),
            branch: given(built.and_then(|built| built.git_branch.clone())),
        })
    }
}

fn application(found: wire::Application) -> (String, Application) {
    let attempt = |deployment: wire::Deployment| Attempt {
        id: deployment.id,
        outcome: match deployment.status.as_str() {
            "success" => AttemptOutcome::Succeeded,
            "queued" | "running" => AttemptOutcome::Unfinished,
            _ => AttemptOutcome::Failed,
        },
    };
    let application = Application {
        r#type: found.app_type.unwrap_or_default(),
        source: found.source,
        branch: given(found.branch),
        port: found.port,
        place: Place {
            team: found.team.unwrap_or_else(Slug::default_owner),
            project: found.project.unwrap_or_else(Slug::default_owner),
            environment: found.environment.unwrap_or_else(Slug::production),
        },
        limits: Limits {
            memory_max_mb: found.memory_max_mb,
            cpu_quota_percent: found.cpu_quota_percent,
            tasks_max: found.tasks_max,
        },
        gate: HealthGate {
            path: given(found.health_path),
            expect: given(found.health_expect),
            timeout: found.health_timeout,
        },
        status: found.status.into(),
        last_deployment: found.last_deployment.map(attempt),
        is_preview: given(found.preview_parent).is_some(),
    };
    (found.domain, application)
}
