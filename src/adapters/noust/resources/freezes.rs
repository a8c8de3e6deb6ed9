//! Deploy freezes.

use chrono::{DateTime, NaiveDateTime, Utc};
use serde::Deserialize;

use super::{Answer, given};
use crate::adapters::noust::Api;
use crate::model::names::Site;
use crate::plan::facts::Freeze;

#[derive(Deserialize)]
struct Reply {
    freezes: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    domain: Option<String>,
    reason: Option<String>,
    ends_at: Option<String>,
    state: String,
}

pub async fn active(api: &Api, site: &Site) -> Answer<Vec<Freeze>> {
    let Reply { freezes } = api.get(site, "/deploy-freezes").await?;
    let freeze = |freeze: Entry| Freeze {
        domain: given(freeze.domain),
        reason: api.clean(&freeze.reason.unwrap_or_default()),
        ends_at: freeze.ends_at.as_deref().and_then(time),
    };
    Ok(freezes.into_iter().filter(|freeze| freeze.state == "active").map(freeze).collect())
}

fn time(text: &str) -> Option<DateTime<Utc>> {
    match DateTime::parse_from_rfc3339(text) {
        Ok(zoned) => Some(zoned.to_utc()),
        Err(_) => text.parse::<NaiveDateTime>().ok().map(|naive| naive.and_utc()),
    }
}
