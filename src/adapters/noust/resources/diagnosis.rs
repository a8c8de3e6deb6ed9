//! How an application is doing. Only `diagnose` asks it by its health rule: its status is a connection to its port.

use std::time::Duration;

use serde::Deserialize;

use super::Answer;
use crate::adapters::noust::Api;
use crate::model::names::{Domain, ResourceId, Site};
use crate::plan::facts::Vitals;
use crate::plan::{RunState, Symptom};
use crate::policy::verification::Look;

const DEFAULT_TIMEOUT: u64 = 30;

/// What a look needs of an application's health rule.
#[derive(Clone, Copy)]
pub struct HealthRule {
    /// For its first good answer.
    pub timeout: Duration,
    probe: Probe,
}

/// `diagnose` sends a GET, whatever the rule says.
#[derive(Clone, Copy)]
enum Probe {
    Get,
    OtherMethod,
    NoRequest,
}

impl Probe {
    /// Whether a bad answer to that GET is one by the rule too. `None` stands for no answer.
    fn counts(self, status: Option<u16>) -> bool {
        const NOT_IMPLEMENTED: u16 = 501;
        match self {
            Self::Get => true,
            Self::OtherMethod => status.is_none_or(|status| status >= 500 && status != NOT_IMPLEMENTED),
            Self::NoRequest => false,
        }
    }
}

#[derive(Deserialize)]
struct Diagnosis {
    checks: Vec<Check>,
}

#[derive(Deserialize)]
struct Check {
    name: String,
    status: String,
    summary: String,
    #[serde(default)]
    evidence: String,
}

impl Diagnosis {
    async fn of(api: &Api, site: &Site, domain: &str) -> Answer<Self> {
        api.get(site, &format!("/apps/{domain}/diagnose")).await
    }

    fn complaint(&self) -> Option<&str> {
        let failed = self.checks.iter().find(|check| check.name == "http_direct" && check.status == "fail");
        failed.map(|check| &*check.summary)
    }

    /// A property of its systemd unit.
    fn unit(&self, property: &str) -> Option<&str> {
        let mut lines = self.checks.iter().find(|check| check.name == "unit")?.evidence.lines();
        lines.find_map(|line| line.strip_prefix(property)?.strip_prefix('='))
    }

    fn crash(&self) -> Option<String> {
        self.unit("SubState").filter(|state| matches!(*state, "auto-restart" | "failed"))?;
        Some(match (self.unit("Result"), self.unit("ExecMainStatus").and_then(|status| status.parse::<u8>().ok())) {
            (Some("oom-kill"), _) => "ran out of memory".into(),
            (Some("signal" | "core-dump"), Some(signal)) => format!("was killed by signal {signal}"),
            (_, Some(status)) => format!("exited with status {status}"),
            (_, None) => "crashed".into(),
        })
    }
}

pub async fn vitals(api: &Api, site: &Site, domain: &Domain) -> Answer<Vitals> {
    Ok(Vitals { complaint: Diagnosis::of(api, site, domain).await?.complaint().map(|words| api.clean(words)) })
}

impl Api {
    pub async fn health_rule(&self, application: &ResourceId) -> Answer<HealthRule> {
        #[derive(Deserialize)]
        struct Reply {
            timeout: Option<u32>,
            kind: Option<String>,
            method: Option<String>,
        }
        let route = format!("/apps/{}/health", application.name());
        let Reply { timeout, kind, method } = self.get(application.site(), &route).await?;
        Ok(HealthRule {
            timeout: Duration::from_secs(timeout.map_or(DEFAULT_TIMEOUT, u64::from)),
            probe: match (kind.as_deref(), method.as_deref()) {
                (None | Some("http"), None | Some("GET")) => Probe::Get,
                (None | Some("http"), _) => Probe::OtherMethod,
                _ => Probe::NoRequest,
            },
        })
    }

    /// `diagnose` costs the server a dozen programs, so it is not asked where the status says all.
    pub async fn look(&self, application: &ResourceId, rule: HealthRule) -> Answer<Look> {
        let found = self.application(application).await?;
        let mut look = Look {
            complaint: (found.status != RunState::Running).then(|| Symptom::Process(found.status.clone()).to_string()),
            is_stopped: found.is_stopped(),
            last_deployment: found.last_deployment.map_or(0, |last| last.id),
            ..Look::default()
        };
        if !found.is_static() && !matches!(found.status, RunState::NoAnswer | RunState::Stopped) {
            let diagnosis = Diagnosis::of(self, application.site(), &application.name()).await?;
            let complaint = diagnosis.complaint().and_then(|words| {
                let status = words.strip_prefix("HTTP ").and_then(|rest| rest.split(' ').next()?.parse::<u16>().ok());
                let said = status.map_or_else(|| "does not answer".into(), |status| format!("answers HTTP {status}"));
                rule.probe.counts(status).then_some(said)
            });
            look.complaint = look.complaint.or(complaint);
            (look.crash, look.restarts) =
                (diagnosis.crash(), diagnosis.unit("NRestarts").and_then(|count| count.parse().ok()));
        }
        Ok(look)
    }
}
