//! systemd's calendar expressions, which only the server can bring into their normal form.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, Cause};
use crate::model::names::{Calendar, Site};
use crate::plan::facts::Judgement;

#[derive(Deserialize)]
struct Preview {
    calendar: String,
}

pub async fn normal_form(api: &Api, site: &Site, calendar: &Calendar) -> Answer<Judgement> {
    let call = Call::question(Method::POST, site, "/cron/preview", json!({ "schedule": calendar }));
    match api.call::<Preview>(&call).await {
        Ok(preview) => Ok(Ok(preview.calendar)),
        Err(error) if error.cause == Cause::Refused && !error.is_about_the_site() => Ok(Err(error.message)),
        // A token that is bound to a team may have backups, and may not preview their calendars.
        Err(error) if error.cause == Cause::Forbidden => Calendar::ALIASES
            .iter()
            .find(|(alias, _)| **alias == **calendar)
            .map(|(_, normal)| Ok((*normal).into()))
            .ok_or(error),
        Err(error) => Err(error),
    }
}
