//! The one route that asks an application by its health rule. The list of applications only connects to its port.

use serde::Deserialize;

use super::Answer;
use crate::adapters::noust::Api;
use crate::model::names::{Domain, Site};
use crate::plan::facts::Vitals;

#[derive(Deserialize)]
struct Reply {
    checks: Vec<Check>,
}

#[derive(Deserialize)]
struct Check {
    name: String,
    status: String,
    summary: String,
}

pub async fn vitals(api: &Api, site: &Site, domain: &Domain) -> Answer<Vitals> {
    let Reply { checks } = api.get(site, &format!("/apps/{domain}/diagnose")).await?;
    let failed = checks.iter().find(|check| check.name == "http_direct" && check.status == "fail");
    Ok(Vitals { complaint: failed.map(|check| api.clean(&check.summary)) })
}
