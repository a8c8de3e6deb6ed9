use reqwest::Method;
use serde_json::json;

use super::{Answer, given, keep};
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, Cause, wire};
use crate::model::names::{Calendar, Site};
use crate::plan::facts::{BackupSchedule, ByName, CronJob, Judgement};

impl Api {
    pub(super) async fn backups(&self, site: &Site) -> Answer<ByName<BackupSchedule>> {
        self.list(site, "/backup-schedules", schedule).await
    }

    pub(super) async fn cron_jobs(&self, site: &Site) -> Answer<ByName<CronJob>> {
        self.list(site, "/cron", cron_job).await
    }

    pub(super) async fn calendar(&self, site: &Site, calendar: &Calendar) -> Answer<Judgement> {
        match self
            .call::<wire::Preview>(&Call::question(
                Method::POST,
                site,
                "/cron/preview",
                json!({ "schedule": calendar }),
            ))
            .await
        {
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
}

/// The `schedule` field is of no use: it says `custom` for all but a few calendars.
fn schedule(found: wire::Schedule) -> (String, BackupSchedule) {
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
        kept: if kept.is_blank() { Default::default() } else { kept },
    };
    (found.domain, schedule)
}

fn cron_job(found: wire::CronJob) -> (String, CronJob) {
    let job = CronJob {
        command: found.command,
        calendar: found.on_calendar,
        user: given(found.user),
        working_directory: given(found.working_directory),
        app: given(found.app_domain),
        timeout: found.timeout,
        service: given(found.service),
        enabled: found.enabled,
    };
    (found.name, job)
}
