//! The gauges of the groups. Their members have those of any target.

use std::fmt::{self, Write};

use super::gauges::{introduce, seconds};
use crate::policy::rollout::{GroupStatus, Phase, Progress};

/// Its name, its help, and its value for a group.
type Gauge = (&'static str, &'static str, fn(&GroupStatus) -> f64);

const OF_EACH_GROUP: [Gauge; 3] = [
    ("rollout_started_timestamp_seconds", "When the newest rollout began; 0 if there has been none.", |status| {
        seconds(status.state.rollout.as_ref().map(|rollout| rollout.started_at))
    }),
    ("rollout_wave", "The wave that the newest rollout has got to, from 1 on.", |status| {
        status.state.rollout.as_ref().map_or(0.0, |rollout| (rollout.wave + 1) as f64)
    }),
    ("rollout_waves", "How many waves a rollout has.", |status| status.group.waves().len() as f64),
];

pub fn write(text: &mut String, groups: &[GroupStatus]) -> fmt::Result {
    let groups: Vec<_> = groups.iter().filter(|status| status.group.applies).collect();
    if groups.is_empty() {
        return Ok(());
    }
    let name = introduce(text, "rollout_phase", "1 for the phase of the newest rollout, 0 for the others.")?;
    for GroupStatus { group, state, .. } in &groups {
        for phase in Phase::ALL {
            let is_in_it = state.rollout.as_ref().is_some_and(|rollout| rollout.phase == *phase);
            writeln!(text, r#"{name}{{phase="{phase}",target="{}"}} {}"#, group.name, u8::from(is_in_it))?;
        }
    }
    let name = introduce(text, "rollout_servers", "How many servers have got so far with the newest rollout.")?;
    for GroupStatus { group, state, .. } in &groups {
        for progress in Progress::ALL {
            let count = group.members.iter().filter(|member| state.progress_of(member) == *progress).count();
            writeln!(text, r#"{name}{{progress="{progress}",target="{}"}} {count}"#, group.name)?;
        }
    }
    for (name, help, value) in OF_EACH_GROUP {
        let name = introduce(text, name, help)?;
        for status in &groups {
            writeln!(text, r#"{name}{{target="{}"}} {}"#, status.group.name, value(status))?;
        }
    }
    Ok(())
}
