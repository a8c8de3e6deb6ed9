//! What retiring an application switches off, and the record of it.
//!
//! The record is the reason of the application's deploy pause, which is written first and lifted last. Being on the
//! server, it serves whoever names the application next: another target, the command line, or an agent without its state.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::names::CronName;
use crate::plan::{Difference, Value};

const OPENING: &str = "Retired by noust-agent, which will bring back:";
const EARLIER_PAUSE: &str = " | It was paused before: ";
/// The server's limit for a reason.
const MAX_CHARS: usize = 300;

pub const RUNNING: &str = "running";
pub const AT_BOOT: &str = "at_boot";
pub const ZERO_DOWNTIME: &str = "zero_downtime";
pub const REPLICAS: &str = "replicas";
pub const ALL_JOBS: &str = "cron.*";

/// One call of a retirement, or of a return from it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Switch {
    /// With the reason.
    Pause(String),
    Resume,
    Job(CronName, bool),
    /// How many copies of a worker run.
    Process(String, u32),
    ZeroDowntime(bool),
    Replicas(u32),
    Running(bool),
    /// Of this unit.
    AtBoot(String, bool),
}

/// What was on before the retirement.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Standby {
    /// By field, with the number of copies.
    pub parts: BTreeMap<String, u32>,
    /// The reason of a pause that someone else had made.
    pub earlier_pause: Option<String>,
}

impl Switch {
    pub fn field(&self) -> String {
        match self {
            Self::Pause(_) | Self::Resume => "deploys".into(),
            Self::Job(name, _) => format!("cron.{name}"),
            Self::Process(name, _) => format!("processes.{name}"),
            Self::ZeroDowntime(_) => ZERO_DOWNTIME.into(),
            Self::Replicas(_) => REPLICAS.into(),
            Self::Running(_) => RUNNING.into(),
            Self::AtBoot(..) => AT_BOOT.into(),
        }
    }

    /// `copies` is how many there are now, for what has a number.
    pub fn difference(&self, copies: u32) -> Difference {
        let (old, new) = match self {
            Self::Pause(_) => (Value::Unset, Value::shown("paused")),
            Self::Resume => (Value::shown("paused"), Value::shown("resumed")),
            Self::Process(_, wanted) | Self::Replicas(wanted) => (Value::shown(copies), Value::shown(wanted)),
            Self::Job(_, on) | Self::ZeroDowntime(on) | Self::Running(on) | Self::AtBoot(_, on) => {
                (Value::shown(!on), Value::shown(on))
            }
        };
        Difference { field: self.field().into(), old, new, drifted: false }
    }

    /// The permission that it takes, and whether it takes sudo mode.
    pub fn rights(&self) -> (&'static str, bool) {
        match self {
            Self::Pause(_) | Self::Resume => ("apps.deploy", false),
            Self::Job(..) | Self::Running(_) | Self::AtBoot(..) => ("apps.operate", false),
            Self::Process(..) | Self::ZeroDowntime(_) | Self::Replicas(_) => ("apps.manage", true),
        }
    }
}

impl Standby {
    /// `None` for the reason of someone else's pause.
    pub fn parse(reason: &str) -> Option<Self> {
        let record = reason.strip_prefix(OPENING)?;
        let (parts, earlier) =
            record.split_once(EARLIER_PAUSE.trim_end()).map_or((record, None), |(parts, why)| (parts, Some(why)));
        let part = |word: &str| {
            let (field, copies) = word.split_once('=').unwrap_or((word, "1"));
            Some((field.to_owned(), copies.parse().ok()?))
        };
        Some(Self {
            parts: parts.split_whitespace().filter_map(part).collect(),
            earlier_pause: earlier.map(|why| why.trim().into()),
        })
    }

    /// `None` if the parts do not fit. Only the reason of an earlier pause is cut short.
    pub fn reason(&self) -> Option<String> {
        let mut text = OPENING.to_owned();
        for (field, copies) in &self.parts {
            text += &if *copies == 1 { format!(" {field}") } else { format!(" {field}={copies}") };
        }
        text.extend(self.earlier_pause.as_ref().map(|_| EARLIER_PAUSE));
        let room = MAX_CHARS.checked_sub(text.chars().count())?;
        text.extend(self.earlier_pause.iter().flat_map(|why| why.chars()).take(room));
        Some(text.trim_end().into())
    }

    pub fn has(&self, field: &str) -> bool {
        self.parts.contains_key(field)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_reads_back_and_never_passes_the_limit() {
        let parts = BTreeMap::from([(RUNNING.into(), 1), ("processes.queue".into(), 3)]);
        for earlier in [None, Some(""), Some("incident | 7")] {
            let record = Standby { parts: parts.clone(), earlier_pause: earlier.map(String::from) };
            assert_eq!(Standby::parse(&record.reason().unwrap()), Some(record));
        }
        let long = Standby { parts, earlier_pause: Some("é".repeat(300)) };
        assert_eq!(long.reason().unwrap().chars().count(), MAX_CHARS);
        assert_eq!(Standby { parts: [("x".repeat(300), 1)].into(), earlier_pause: None }.reason(), None);
        assert_eq!(Standby::parse("incident"), None);
    }
}
