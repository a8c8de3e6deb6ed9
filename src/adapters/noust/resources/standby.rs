//! All that keeps an application running and up to date, each of which can be switched off and on again.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, cron, write_to};
use crate::adapters::noust::Api;
use crate::adapters::noust::api::{Call, segment};
use crate::model::names::{Domain, ResourceId, Site};
use crate::plan::Switch;
use crate::plan::facts::ByName;

/// Its reason, if deploys are paused.
pub async fn pause(api: &Api, site: &Site, domain: &Domain) -> Answer<Option<String>> {
    #[derive(Deserialize)]
    struct Reply {
        paused: Option<Pause>,
    }
    #[derive(Deserialize)]
    struct Pause {
        reason: Option<String>,
    }
    let Reply { paused } = api.get(site, &format!("/apps/{domain}/rollout")).await?;
    Ok(paused.map(|pause| pause.reason.unwrap_or_default()))
}

pub async fn processes(api: &Api, site: &Site, domain: &Domain) -> Answer<ByName<u32>> {
    #[derive(Deserialize)]
    struct Reply {
        processes: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        instances: u32,
    }
    let Reply { processes } = api.get(site, &format!("/apps/{domain}/processes")).await?;
    Ok(processes.into_iter().map(|process| (process.name, process.instances)).collect())
}

pub async fn replicas(api: &Api, site: &Site, domain: &Domain) -> Answer<u32> {
    #[derive(Deserialize)]
    struct Reply {
        copies: u32,
    }
    Ok(api.get::<Reply>(site, &format!("/apps/{domain}/replicas")).await?.copies)
}

pub fn flip(application: &ResourceId, switch: &Switch) -> Call {
    let (site, post) = (application.site(), |part: &str, body| write_to(application, Method::POST, part, body));
    let call = match switch {
        Switch::Pause(reason) => post("rollout/pause", json!({ "reason": reason })),
        Switch::Resume => post("rollout/resume", json!({})),
        Switch::Job(name, on) => cron::switch(&ResourceId::Cron(site.clone(), name.clone()), *on),
        Switch::Process(name, copies) => {
            post(&format!("processes/{}/scale", segment(name)), json!({ "instances": copies }))
        }
        Switch::ZeroDowntime(on) => write_to(application, Method::PUT, "zero-downtime", json!({ "enabled": on })),
        Switch::Replicas(copies) => write_to(application, Method::PUT, "replicas", json!({ "copies": copies })),
        Switch::Running(on) => post(if *on { "start" } else { "stop" }, json!({})),
        Switch::AtBoot(unit, on) => {
            let route = format!("/services/{}/{}", segment(unit), if *on { "enable" } else { "disable" });
            Call::write(Method::POST, site, &route, json!({}))
        }
    };
    Call { recurs: true, ..call }
}
