//! The parts of a store, apart from any database's tables. JSON stays the text that was stored.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::adapters::store::StoredKey;
use crate::adapters::store::rows::{FieldRow, unnamed_fields};
use crate::model::names::{ConfigName, ResourceId};
use crate::plan::ManagedField;
use crate::policy::gates::Controls;
use crate::policy::target::{Entry, LastPlan, TargetState};

/// A new kind or field needs a new `FORMAT` of the file, once that has been released.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Record {
    Key(StoredKey),
    Target { name: ConfigName, is_removed: bool, controls: Option<String>, state: Option<String> },
    LastPlan { target: ConfigName, plan: Option<String> },
    Manager { server: String, target: ConfigName, unnamed_fields: Option<Vec<u8>> },
    Resource { server: String, target: ConfigName, resource: String, fields: Vec<FieldRow> },
    Entry(String),
    Post { series: String, key: String, at: i64, entry: String },
    RefusedToken(String),
}

impl Record {
    /// Whether an agent could read it.
    pub fn check(&self) -> Result<(), String> {
        match self {
            Self::Target { controls, state, .. } => {
                reads_as::<Controls>(controls.as_deref()).and(reads_as::<TargetState>(state.as_deref()))
            }
            Self::LastPlan { plan, .. } => reads_as::<Option<LastPlan>>(plan.as_deref()),
            Self::Manager { unnamed_fields: bytes, .. } => {
                unnamed_fields(bytes.as_deref().unwrap_or_default()).map(drop)
            }
            Self::Resource { resource, fields, .. } => {
                ResourceId::from_key(resource)?;
                fields.iter().try_for_each(|row| ManagedField::try_from(row.clone()).map(drop))
            }
            Self::Entry(text) => reads_as::<Entry>(Some(text)),
            Self::Key(_) | Self::Post { .. } | Self::RefusedToken(_) => Ok(()),
        }
    }
}

fn reads_as<T: DeserializeOwned>(text: Option<&str>) -> Result<(), String> {
    text.map_or(Ok(()), |text| serde_json::from_str::<T>(text).map(drop).map_err(|error| error.to_string()))
}

#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    pub targets: usize,
    /// Of the history.
    pub entries: usize,
    pub all: usize,
}

impl Counts {
    pub(super) fn add(&mut self, record: &Record) {
        self.targets += usize::from(matches!(record, Record::Target { .. }));
        self.entries += usize::from(matches!(record, Record::Entry(_)));
        self.all += 1;
    }

    /// The store had nothing but its key.
    pub fn is_empty(&self) -> bool {
        self.all <= 1
    }
}
