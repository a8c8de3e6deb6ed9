//! What a database has to do to serve as the store.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::StoreError;
use crate::model::names::{ConfigName, ResourceId, ServerId};
use crate::plan::ManagedFields;
use crate::policy::cluster::AgentId;
use crate::policy::gates::Controls;
use crate::policy::target::{Entry, LastPlan, TargetState};

type Result<T> = std::result::Result<T, StoreError>;

/// Each call is one transaction.
pub trait Backend {
    /// From now on, a store that agents share takes a write only while this agent's seat lasts.
    fn act_as(&mut self, _: Option<AgentId>) {}

    /// Each stored target, and whether it is marked as removed.
    fn names(&mut self) -> Result<Vec<(ConfigName, bool)>>;
    fn target(&mut self, name: &ConfigName) -> Result<StoredTarget>;
    fn managed_fields(&mut self, server: &ServerId, target: &ConfigName) -> Result<ManagedFields>;
    /// The resources that the server's other targets manage, each with its target.
    fn managed_by_others(&mut self, server: &ServerId, target: &ConfigName) -> Result<Vec<(ConfigName, ResourceId)>>;

    /// For several targets at once.
    fn set_managed(&mut self, edits: &[(ConfigName, ManagedEdit)]) -> Result<()>;

    fn update(&mut self, update: &Update) -> Result<()>;
    fn reorganise(&mut self, moves: &[Move]) -> Result<()>;

    /// Newest first, as JSON, for as long as `take` says to go on.
    fn history(
        &mut self,
        target: Option<&ConfigName>,
        before: Option<Cursor>,
        take: &mut dyn FnMut(Cursor, String) -> bool,
    ) -> Result<()>;
    /// Oldest first.
    fn open_drifts(&mut self, target: &ConfigName) -> Result<Vec<Entry>>;

    fn is_refused(&mut self, fingerprint: &str) -> Result<bool>;
    fn set_refused(&mut self, fingerprint: &str, refused: bool) -> Result<()>;

    fn post(&mut self, series: &str, key: &str) -> Result<Option<String>>;
    /// With their keys, in the order in which they were saved.
    fn posts(&mut self, series: &str) -> Result<Vec<(String, String)>>;
    /// `None` deletes it.
    fn set_post(&mut self, series: &str, key: &str, entry: Option<&str>) -> Result<()>;
}

#[derive(Default)]
pub struct StoredTarget {
    pub state: TargetState,
    pub controls: Controls,
    /// The entries of the drifts that have not ended.
    pub open_drifts: Vec<Entry>,
}

/// What has changed of one target. All of it is stored, or none.
pub struct Update {
    pub target: ConfigName,
    pub state: Option<Arc<TargetState>>,
    pub last_plan: Option<Option<Arc<LastPlan>>>,
    pub controls: Option<Controls>,
    pub managed: Option<ManagedEdit>,
    /// A drift that is stored already takes the place of its earlier entry.
    pub history: Vec<Entry>,
    /// Its series, its key and its entry.
    pub post: Option<(String, String, String)>,
}

#[derive(Clone)]
pub struct ManagedEdit {
    pub server: ServerId,
    pub fields: Arc<ManagedFields>,
    /// The resources whose fields differ from the stored ones.
    pub edited: BTreeSet<ResourceId>,
}

pub enum Move {
    Mark {
        name: ConfigName,
        is_removed: bool,
    },
    /// Its state and its controls. What it managed stays with that server.
    Replace {
        name: ConfigName,
        state: Box<TargetState>,
    },
    Rename {
        from: ConfigName,
        to: ConfigName,
    },
}

/// A place in the history.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Cursor(pub(super) i64);

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Cursor {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        text.parse().map(Self).map_err(|_| "not a place in the history: start again from its newest page".into())
    }
}

impl Update {
    /// With nothing in it yet.
    pub fn of(target: ConfigName) -> Self {
        Self { target, state: None, last_plan: None, controls: None, managed: None, history: Vec::new(), post: None }
    }

    pub fn with_post(self, series: &str, key: &str, entry: &impl Serialize) -> Self {
        Self { post: Some((series.into(), key.into(), super::encode(entry))), ..self }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self { state: None, last_plan: None, controls: None, managed: None, post: None, history, .. } if history.is_empty())
    }
}
