//! Notices a field that is written again and again, so that the agent never fights the server or a person for ever.

use crate::model::names::{FieldPath, ResourceId};
use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Hold, Reason};
use crate::plan::{Change, Plan};

/// A field that stayed put for this long starts afresh. A successful write alone proves nothing.
const STABLE_AFTER: TimeDelta = TimeDelta::hours(12);
/// Heals that come at once. People do try a thing twice before they remember the agent.
const PROMPT_HEALS: u32 = 3;
const MOST_HEALS: u32 = 6;
/// The second try allows for a person's edit just between our write and our read.
const MOST_FRUITLESS_WRITES: u32 = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FlapTracker(BTreeMap<Field, Repeat>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Field(ResourceId, FieldPath);

impl From<Field> for String {
    fn from(Field(resource, path): Field) -> Self {
        format!("{} {path}", resource.key())
    }
}

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        let (resource, path) = key.split_once(' ').unwrap_or((&key, ""));
        Ok(Self(ResourceId::from_key(resource)?, path.into()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Repeat {
    heals: u32,
    /// Writes in a row after which the field still differed.
    fruitless: u32,
    last: DateTime<Utc>,
}

impl FlapTracker {
    /// `after` is the plan that was made once the change had been applied.
    pub fn record(&mut self, applied: &Change, after: &Plan, now: DateTime<Utc>) {
        let remaining: Vec<_> =
            after.changes.iter().filter(|change| change.resource == applied.resource).flat_map(fields).collect();
        for (field, difference) in fields(applied).zip(&applied.differences) {
            let fruitless = remaining.contains(&field);
            if fruitless || difference.drifted {
                let repeat = self.0.entry(field).or_insert(Repeat { heals: 0, fruitless: 0, last: now });
                *repeat = match fruitless {
                    true => Repeat { heals: repeat.heals, fruitless: repeat.fruitless + 1, last: now },
                    false => Repeat { heals: repeat.heals + 1, fruitless: 0, last: now },
                };
            }
        }
    }

    pub fn forget_stable(&mut self, plan: &Plan, now: DateTime<Utc>) {
        self.0.retain(|field, repeat| {
            now - repeat.last < STABLE_AFTER || plan.changes.iter().flat_map(fields).any(|differs| differs == *field)
        });
    }

    /// Moves each time that it keeps.
    pub fn retime(&mut self, moved: impl Fn(DateTime<Utc>) -> DateTime<Utc>) {
        self.0.values_mut().for_each(|repeat| repeat.last = moved(repeat.last));
    }

    pub(super) fn hold(&self, change: &Change, now: DateTime<Utc>, retry: Duration) -> Option<Hold> {
        fields(change).find_map(|field| {
            let Repeat { heals, fruitless, last } = *self.0.get(&field)?;
            let (reason, what, tries_left, rounds) = match fruitless {
                0 => (
                    Reason::Contested,
                    format!("was healed {heals} times, and something keeps undoing it"),
                    heals < MOST_HEALS,
                    heals.checked_sub(PROMPT_HEALS)?,
                ),
                _ => (
                    Reason::NotConverging,
                    "still differs after it was written".into(),
                    fruitless < MOST_FRUITLESS_WRITES,
                    0,
                ),
            };
            // At the default: a minute, then four, then sixteen.
            let until = tries_left.then(|| last + retry * 12 * 4u32.pow(rounds));
            let remedy = if tries_left { "" } else { ": it is left until a new commit or `sync`" };
            let hold = Hold::new(reason, format!("{} of {} {what}{remedy}", field.1, field.0)).until(until);
            until.is_none_or(|until| now < until).then_some(Hold { is_final: !tries_left, ..hold })
        })
    }
}

fn fields(change: &Change) -> impl Iterator<Item = Field> {
    change.differences.iter().map(|difference| Field(change.resource.clone(), difference.field.clone()))
}
