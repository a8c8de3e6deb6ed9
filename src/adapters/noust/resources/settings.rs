//! An application's branch, limits and health check. What a manifest names of them is in the list of applications.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, keep, with_kept, write_to};
use crate::adapters::noust::Api;
use crate::adapters::noust::api::Call;
use crate::model::names::{Domain, ResourceId, Site};
use crate::plan::facts::{HealthGate, Kept, Limits};

/// The rest of the health check, which a write has to send back.
pub async fn health(api: &Api, site: &Site, domain: &Domain) -> Answer<Kept> {
    const OTHERS: [&str; 10] =
        ["kind", "method", "scheme", "host", "port", "command", "service", "interval", "retries", "start_period"];
    Ok(keep(api.get(site, &format!("/apps/{domain}/health")).await?, &OTHERS))
}

/// They bound the limit of CPU.
pub async fn cores(api: &Api, site: &Site) -> Answer<u32> {
    #[derive(Deserialize)]
    struct Reply {
        cores: u32,
    }
    Ok(api.get::<Reply>(site, "/system/cpu").await?.cores)
}

pub fn set_branch(application: &ResourceId, branch: &str) -> Call {
    write_to(application, Method::PATCH, "branch", json!({ "branch": branch }))
}

pub fn set_limits(application: &ResourceId, limits: &Limits) -> Call {
    let body = json!({
        "memory_max_mb": limits.memory_max_mb,
        "cpu_quota_percent": limits.cpu_quota_percent,
        "tasks_max": limits.tasks_max,
        "restart": false,
    });
    write_to(application, Method::PATCH, "limits", body)
}

pub fn set_health(application: &ResourceId, gate: &HealthGate, kept: &Kept) -> Call {
    let body = json!({ "path": gate.path, "expect": gate.expect, "timeout": gate.timeout });
    write_to(application, Method::PATCH, "health", with_kept(kept, body))
}
