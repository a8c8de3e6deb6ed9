use chrono::{DateTime, Utc};
use prometheus::proto::MetricFamily;
use prometheus::{GaugeVec, Registry};

use super::options;
use crate::plan::{Kind, NoteKind};
use crate::policy::gates::Reason;
use crate::policy::target::{State, Status};

pub fn of(statuses: &[Status]) -> prometheus::Result<Vec<MetricFamily>> {
    let registry = Registry::new();
    let gauge = |name, help, labels: &[&str]| {
        let gauge = GaugeVec::new(options(name, help), labels)?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    gauge("build_info", "The version of the agent.", &["version"])?
        .with_label_values(&[env!("CARGO_PKG_VERSION")])
        .set(1.0);
    let changes = gauge("plan_changes", "Verified changes in the newest plan.", &["target", "kind"])?;
    let notes = gauge("plan_notes", "Notes in the newest plan.", &["target", "type"])?;
    let states = gauge("target_state", "1 for the target's state, 0 for the others.", &["target", "state"])?;
    let waiting = gauge("target_waiting", "1 for each reason for which something is held.", &["target", "reason"])?;
    let suspensions = gauge("suspensions", "Suspensions of the target or of its applications.", &["target"])?;
    let out_of_sync = gauge(
        "out_of_sync_since_timestamp_seconds",
        "Since when the server differs from git; 0 when it does not.",
        &["target"],
    )?;
    let checked = gauge(
        "last_check_success_timestamp_seconds",
        "When all of the server was last read and compared; 0 if never.",
        &["target"],
    )?;
    let expiry = gauge(
        "token_expiry_timestamp_seconds",
        "When the token expires; 0 if never, or if it may not ask.",
        &["target"],
    )?;

    let seconds = |time: Option<DateTime<Utc>>| time.map_or(0.0, |time| time.timestamp_millis() as f64 / 1000.0);
    for status in statuses {
        let (target, record, current) = (&*status.identity.name, &status.record, status.state().0);
        for kind in Kind::ALL {
            changes
                .with_label_values(&[target, kind.as_str()])
                .set(record.counts.get(kind).map_or(0.0, |count| *count as f64));
        }
        for kind in NoteKind::ALL {
            notes
                .with_label_values(&[target, kind.as_str()])
                .set(record.plan.as_ref().map_or(0.0, |plan| plan.count(*kind) as f64));
        }
        for state in State::ALL {
            states.with_label_values(&[target, state.as_str()]).set((*state == current).into());
        }
        for reason in Reason::ALL {
            waiting
                .with_label_values(&[target, reason.as_str()])
                .set(record.holds.iter().any(|hold| hold.reason == *reason).into());
        }
        suspensions.with_label_values(&[target]).set(status.controls.suspensions().count() as f64);
        out_of_sync.with_label_values(&[target]).set(seconds(record.out_of_sync_since));
        checked.with_label_values(&[target]).set(seconds(record.checked_at));
        expiry.with_label_values(&[target]).set(seconds(record.token_expires_at));
    }
    Ok(registry.gather())
}
