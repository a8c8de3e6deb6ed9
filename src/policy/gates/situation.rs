//! All that the gates go by, as it is at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{ApplyMode, Attribution, Controls, Fence, FlapTracker, OutOfTurn, PruneMode, Upstream, Windows};
use crate::model::names::{CommitId, ConfigName, ResourceId};

pub struct Situation<'a> {
    pub now: DateTime<Utc>,
    pub name: &'a ConfigName,
    pub policy: Policy<'a>,
    /// The newest commit of the reference.
    pub fetched: Option<&'a CommitId>,
    pub superseded: Option<Supersession>,
    pub rewrite: Option<&'a Rewrite>,
    /// A target that has still to prove the commit.
    pub upstream: Option<Upstream>,
    /// It is a member of a group, and may not take the commit.
    pub out_of_turn: Option<OutOfTurn<'a>>,
    pub controls: Controls,
    /// A person approved exactly this plan.
    pub is_approved: bool,
    /// A person rejected exactly this plan.
    pub rejection: Option<Attribution>,
    pub flaps: &'a FlapTracker,
    pub claimed_by_others: BTreeMap<ResourceId, ConfigName>,
    /// A target of the server whose manifest may not be the one that the plan went by.
    pub unsettled_neighbour: Option<ConfigName>,
    pub rollbacks: &'a Rollbacks,
    /// Another target is writing to the server.
    pub is_queued: bool,
    /// What the server has said of each write that it holds for a second person.
    pub second_person: &'a [String],
}

/// Quarantined applications, with their cron jobs.
#[derive(Default)]
pub struct Rollbacks {
    /// What is planned for these puts their verified version back.
    pub going_back: BTreeSet<ResourceId>,
    /// That version cannot be had, so what is planned for these is the one that failed.
    pub stranded: BTreeSet<ResourceId>,
}

/// What the target's configuration says.
pub struct Policy<'a> {
    pub mode: ApplyMode,
    pub prune: PruneMode,
    pub prune_limit: usize,
    pub fence: Option<&'a Fence>,
    pub windows: Option<&'a Windows>,
    /// It lets a declaration's commands through without a person.
    pub consents_to_commands: bool,
    pub keeps_going: bool,
    pub retry: Duration,
}

/// What has been replaced since the plan was made.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Supersession {
    Configuration,
    Pin,
    Commit,
}

/// A head that does not descend from the commit that the server was given.
#[derive(Debug, Clone)]
pub struct Rewrite {
    pub head: CommitId,
    pub anchor: CommitId,
}
