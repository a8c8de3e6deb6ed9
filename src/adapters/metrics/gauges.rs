//! The gauges of the targets. They are most of a scrape, so they are written straight from the statuses.
//!
//! No label needs escaping: each is a fixed word, a `ConfigName` or a domain.

use std::fmt::{self, Write};

use chrono::{DateTime, Utc};

use super::options;
use crate::model::names::ResourceId;
use crate::plan::{Health, Kind, NoteKind};
use crate::policy::gates::Reason;
use crate::policy::target::{Standing, Status, SyncState};
use crate::policy::verification::Trial;

const TARGETS_IN_A_PIECE: usize = 10;

struct Family {
    name: &'static str,
    help: &'static str,
    series: Series,
}

enum Series {
    One(fn(&Status) -> f64),
    /// One for each value of a label.
    By(&'static str, fn(&Status) -> Vec<(&'static str, f64)>),
    /// One for each application that has an answer. A manifest has at most 200.
    OfApplications(fn(&Status, &ResourceId, &Standing) -> Option<bool>),
}

const OF_EACH_TARGET: &[Family] = &[
    Family {
        name: "application_healthy",
        help: "1 if the application runs, takes connections and has not failed a verification, else 0. Absent while that is not known.",
        series: Series::OfApplications(|_, _, Standing { health, .. }| {
            (*health != Health::Unknown).then_some(*health == Health::Healthy)
        }),
    },
    Family {
        name: "application_quarantined",
        help: "1 if the application has been rolled back, and git's version of it is not tried again.",
        series: Series::OfApplications(|status, application, _| {
            Some(status.state.trials.get(application).is_some_and(Trial::is_quarantined))
        }),
    },
    Family {
        name: "last_check_success_timestamp_seconds",
        help: "When all of the server was last read and compared; 0 if never.",
        series: Series::One(|status| seconds(status.state.checked_at)),
    },
    Family {
        name: "out_of_sync_since_timestamp_seconds",
        help: "Since when the server differs from git; 0 when it does not.",
        series: Series::One(|status| seconds(status.state.out_of_sync_since)),
    },
    Family {
        name: "plan_changes",
        help: "Verified changes in the newest plan.",
        series: Series::By("kind", |status| {
            let count = |kind| status.state.last_plan.as_ref()?.counts.get(kind).map(|count| *count as f64);
            Kind::ALL.iter().map(|kind| (kind.as_str(), count(kind).unwrap_or(0.0))).collect()
        }),
    },
    Family {
        name: "plan_notes",
        help: "Notes in the newest plan.",
        series: Series::By("type", |status| {
            let count = |kind| status.state.plan().map_or(0.0, |plan| plan.count(kind) as f64);
            NoteKind::ALL.iter().map(|kind| (kind.as_str(), count(*kind))).collect()
        }),
    },
    Family {
        name: "suspensions",
        help: "Suspensions of the target or of its applications.",
        series: Series::One(|status| status.controls.suspensions().count() as f64),
    },
    Family {
        name: "target_live",
        help: "1 if the target's commit is applied, and its applications run with it and are healthy.",
        series: Series::One(|status| status.liveness().is_live().into()),
    },
    Family {
        name: "target_state",
        help: "1 for the target's state, 0 for the others.",
        series: Series::By("state", |status| {
            let current = status.sync_state().0;
            SyncState::ALL.iter().map(|state| (state.as_str(), (*state == current).into())).collect()
        }),
    },
    Family {
        name: "target_waiting",
        help: "1 for each reason for which something is held.",
        series: Series::By("reason", |status| {
            Reason::ALL.iter().map(|reason| (reason.as_str(), status.state.waits_for(*reason).into())).collect()
        }),
    },
    Family {
        name: "token_expiry_timestamp_seconds",
        help: "When the token expires; 0 if never, or if it may not ask.",
        series: Series::One(|status| seconds(status.state.token_expires_at())),
    },
];

pub fn write_version(text: &mut String) -> fmt::Result {
    let name = introduce(text, "build_info", "The version of the agent.")?;
    writeln!(text, "{name}{{version=\"{}\"}} 1", env!("CARGO_PKG_VERSION"))
}

/// Each piece is written when it is asked for, since all of them may be many megabytes.
pub fn in_pieces(statuses: Vec<Status>) -> impl Iterator<Item = Result<String, fmt::Error>> + Send {
    let starts = (0..statuses.len()).step_by(TARGETS_IN_A_PIECE);
    let pieces = OF_EACH_TARGET.iter().flat_map(move |family| starts.clone().map(move |start| (family, start)));
    pieces.map(move |(family, start)| {
        let mut text = String::new();
        let name = if start == 0 {
            introduce(&mut text, family.name, family.help)?
        } else {
            options(family.name, family.help).fq_name()
        };
        let mut statuses = statuses[start..].iter().take(TARGETS_IN_A_PIECE);
        statuses.try_for_each(|status| family.series.write(&mut text, &name, status)).map(|()| text)
    })
}

/// Gives the full name.
pub(super) fn introduce(text: &mut String, name: &str, help: &str) -> Result<String, fmt::Error> {
    let name = options(name, help).fq_name();
    writeln!(text, "# HELP {name} {help}\n# TYPE {name} gauge").map(|()| name)
}

impl Series {
    /// With the labels in alphabetical order.
    fn write(&self, text: &mut String, name: &str, status: &Status) -> fmt::Result {
        let target = &status.identity.name;
        match self {
            Self::One(value) => writeln!(text, r#"{name}{{target="{target}"}} {}"#, value(status)),
            Self::OfApplications(answer) => status.state.standings().try_for_each(|(application, standing)| {
                answer(status, application, standing).map_or(Ok(()), |answer| {
                    writeln!(text, r#"{name}{{application="{application}",target="{target}"}} {}"#, u8::from(answer))
                })
            }),
            Self::By(label, values) => {
                values(status).into_iter().try_for_each(|(word, value)| match *label < "target" {
                    true => writeln!(text, r#"{name}{{{label}="{word}",target="{target}"}} {value}"#),
                    false => writeln!(text, r#"{name}{{target="{target}",{label}="{word}"}} {value}"#),
                })
            }
        }
    }
}

pub(super) fn seconds(time: Option<DateTime<Utc>>) -> f64 {
    time.map_or(0.0, |time| time.timestamp_millis() as f64 / 1000.0)
}
