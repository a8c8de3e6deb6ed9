//! Backup schedules.
//!
//! They can only be listed all together, which takes the server one `systemctl` for each. An application's export has
//! its schedule too, but not the time zone, nor whether the timer is running.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Answer, given, keep, with_kept};
use crate::adapters::noust::Api;
use crate::adapters::noust::api::Call;
use crate::model::names::{ResourceId, Site};
use crate::plan::facts::{BackupSchedule, ByName, Kept};

#[derive(Deserialize)]
struct Reply {
    schedules: Vec<Entry>,
}

/// Its `schedule` is of no use: it says `custom` for all but a few calendars.
#[derive(Deserialize)]
struct Entry {
    domain: String,
    on_calendar: Option<String>,
    timezone: Option<String>,
    retention_count: Option<u32>,
    retention_days: Option<u32>,
    include_databases: bool,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub async fn list(api: &Api, site: &Site) -> Answer<ByName<BackupSchedule>> {
    let Reply { schedules } = api.get_all(site, "/backup-schedules").await?;
    Ok(schedules.into_iter().map(schedule).collect())
}

fn schedule(found: Entry) -> (String, BackupSchedule) {
    let (listed, timezone) = (found.on_calendar.unwrap_or_default(), given(found.timezone));
    let calendar =
        timezone.as_deref().and_then(|zone| listed.strip_suffix(zone)).unwrap_or(&listed).trim_end().to_owned();
    let kept = keep(found.rest, &["retention_gb", "remote_only", "destinations", "max_runtime_seconds"]);
    let schedule = BackupSchedule {
        calendar,
        timezone,
        retention_count: found.retention_count,
        retention_days: found.retention_days,
        include_databases: found.include_databases,
        // Blank is what a write leaves them as.
        kept: if kept.is_blank() { Kept::default() } else { kept },
    };
    (found.domain, schedule)
}

pub fn set(application: &ResourceId, schedule: &BackupSchedule) -> Call {
    let body = json!({
        "domain": application.name(),
        "schedule": schedule.calendar,
        "timezone": schedule.timezone,
        "retention_count": schedule.retention_count,
        "retention_days": schedule.retention_days,
        "include_databases": schedule.include_databases,
    });
    Call::write(Method::POST, application.site(), "/backup-schedules", with_kept(&schedule.kept, body))
}

/// The backups that it has taken stay.
pub fn remove(application: &ResourceId) -> Call {
    Call::write(Method::DELETE, application.site(), &format!("/backup-schedules/{}", application.name()), json!({}))
}
