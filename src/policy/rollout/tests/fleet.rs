//! A group whose members are real target states. Commits are single digits, and members are numbered from 0.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use crate::model::names::{Commit, ConfigName, ResourceId, Site};
use crate::plan::{Change, Condition, Difference, Health, Plan, Value, Write};
use crate::policy::gates::{ApplyMode, Attribution, Controls, Suspension};
use crate::policy::rollout::{Access, Group, GroupStatus, Pace, Part, Phase, RolloutState};
use crate::policy::target::{
    Claim, Identity, Inputs, LastPlan, Outcome, OutcomeStatus, ProblemKind, Source, Status, TargetEvent, TargetState,
};

pub struct Fleet {
    pub group: Group,
    pub members: Vec<Status>,
    pub state: RolloutState,
    pub now: DateTime<Utc>,
    head: char,
}

/// What a member's pass comes to, if it has a commit to write.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Succeeds,
    Fails,
    /// It writes nothing yet.
    Lingers,
    IsDown,
}

pub fn commit(digit: char) -> Commit {
    Commit { id: digit.to_string().repeat(40).parse().unwrap(), subject: String::new(), author: None }
}

pub fn name(member: usize) -> ConfigName {
    format!("edge.{member}").parse().unwrap()
}

pub fn pace(text: &str) -> Pace {
    crate::documents::yaml::read("pace", format!("{{{text}}}").as_bytes(), |_, _| ()).unwrap().0
}

pub fn person() -> Attribution {
    Attribution { by: "ana".into(), at: DateTime::UNIX_EPOCH, reason: None }
}

fn application() -> ResourceId {
    ResourceId::Application(Site::HERE, "a.test".parse().unwrap())
}

pub fn change(branch: &str) -> Change {
    let difference =
        Difference { field: "branch".into(), old: Value::Unset, new: Value::shown(branch), drifted: false };
    Change {
        resource: application(),
        applications: Vec::new(),
        write: Write::Branch(branch.into()),
        differences: vec![difference],
        after: Vec::new(),
        unverified: false,
        lacks: Vec::new(),
        freeze: None,
        removal: None,
    }
}

impl Fleet {
    /// All of its members are live on commit 1.
    pub fn of(count: usize, settings: &str) -> Self {
        let (name, pace) = ("edge".parse().unwrap(), Pace::default());
        let group = Group { name, members: Vec::new(), applies: true, pace, followers: Vec::new() };
        let mut fleet =
            Self { group, members: Vec::new(), state: RolloutState::default(), now: DateTime::UNIX_EPOCH, head: '1' };
        (0..count).for_each(|member| fleet.add(member));
        fleet.settle();
        assert_eq!(fleet.stage(), ('1', Phase::Finished));
        fleet.group.pace = self::pace(settings);
        fleet
    }

    pub fn add(&mut self, member: usize) {
        let identity = Identity {
            name: name(member),
            repository: ConfigName::unnamed(),
            reference: "main".into(),
            server: ConfigName::unnamed(),
            group: Some(self.group.name.clone()),
            apply: ApplyMode::Auto,
            heal: true,
        };
        let (state, controls, head) = (Arc::default(), Controls::default(), Some(Ok(commit(self.head))));
        self.members.push(Status {
            identity,
            generation: 0,
            edits: 0,
            state,
            controls,
            head,
            applying: None,
            silent_since: None,
            agent: None,
        });
        self.group.members.push(name(member));
        self.on(member, TargetEvent::Started);
    }

    pub fn remove(&mut self, member: usize) {
        self.members.retain(|status| status.identity.name != name(member));
        self.group.members.retain(|other| *other != name(member));
    }

    pub fn member(&mut self, member: usize) -> &mut Status {
        let name = name(member);
        self.members.iter_mut().find(|status| status.identity.name == name).unwrap()
    }

    pub fn on(&mut self, member: usize, event: TargetEvent) {
        let now = self.now;
        Arc::make_mut(&mut self.member(member).state).apply(event, now);
    }

    pub fn edit_part(&mut self, member: usize, edit: impl FnOnce(&mut Part)) {
        edit(Arc::make_mut(&mut self.member(member).state).rollout.as_mut().unwrap());
    }

    pub fn suspend(&mut self, member: usize) {
        self.member(member).controls.suspension = Some(Suspension { attribution: person(), until: None });
    }

    /// Every member fetches the commit, and none has had a pass yet.
    pub fn fetch(&mut self, digit: char) {
        self.head = digit;
        self.members.iter_mut().for_each(|status| status.head = Some(Ok(commit(digit))));
    }

    /// And the group takes a step, after each member has heard of it.
    pub fn push(&mut self, digit: char) {
        self.fetch(digit);
        self.all(Pass::Lingers);
    }

    pub fn step(&mut self) {
        self.state.step(&self.group, &self.members, self.now);
    }

    pub fn wait(&mut self, minutes: i64) {
        self.now += TimeDelta::minutes(minutes);
    }

    fn numbers(&self) -> Vec<usize> {
        self.group.members.iter().map(|name| name["edge.".len()..].parse().unwrap()).collect()
    }

    /// A pass of each member, and a step.
    pub fn all(&mut self, pass: Pass) {
        self.each(|_| pass);
    }

    pub fn each(&mut self, pass: impl Fn(usize) -> Pass) {
        self.numbers().into_iter().for_each(|member| self.pass(member, pass(member)));
        self.step();
    }

    /// As far as it gets without time.
    pub fn settle(&mut self) {
        self.settle_with(|_| Pass::Succeeds);
    }

    pub fn settle_with(&mut self, pass: impl Fn(usize) -> Pass) {
        loop {
            let before = self.state.clone();
            self.each(&pass);
            if self.state == before {
                return;
            }
        }
    }

    pub fn pass(&mut self, member: usize, pass: Pass) {
        let (known, head, soak) = (self.state.clone(), commit(self.head), self.group.pace.soak());
        let (turn, status) = (known.turn_of(&name(member)), self.member(member).clone());
        let has_turn = turn.is_some_and(|turn| turn.access == Access::Open);
        let own = status.state.last_taken().map(|id| Commit { id: id.clone(), subject: String::new(), author: None });
        let given = turn.filter(|turn| turn.lets_begin(&turn.commit.id) && (has_turn || *turn.commit == head));
        let chosen = given.map(|turn| turn.commit.clone()).or(own.clone());
        let planned = chosen.clone().unwrap_or(head.clone());

        self.on(member, TargetEvent::Fetched { source: Source::default(), commit: head.clone() });
        let part = Part {
            seen: turn.map(|turn| turn.commit.id.clone()),
            offer: Some(head.clone()),
            has_turn,
            retried_at: turn.and_then(|turn| turn.retry),
            ..status.state.rollout.clone().unwrap_or_default()
        };
        self.on(member, TargetEvent::Directed(Some(part)));
        Arc::make_mut(&mut self.member(member).state).deferral = (planned != head).then(|| {
            let wait = crate::policy::gates::OutOfTurn { group: &status.identity.name, wanted: &head.id, turn };
            wait.defer(planned.clone())
        });
        let inputs = Inputs { without_secrets: Some(planned.id.to_string()), ..Inputs::default() };
        let (described, claim) = ([application()].into(), Claim::default());
        self.on(member, TargetEvent::Loaded { commit: planned.clone(), inputs, described, claim });

        let is_new = status.state.applied.as_ref() != Some(&planned);
        let writes =
            chosen.is_some() && status.controls.suspension.is_none() && matches!(pass, Pass::Succeeds | Pass::Fails);
        if is_new && writes {
            self.on(member, TargetEvent::Promoted(planned.id));
        }
        if pass != Pass::IsDown {
            self.plan(member, Vec::from_iter((is_new && !(writes && pass == Pass::Succeeds)).then(|| change("next"))));
        }
        if is_new && writes && pass == Pass::Fails {
            let step = change("next").step();
            let outcome = Outcome::new((&step).into(), OutcomeStatus::Failed, "no");
            self.on(member, TargetEvent::StepFinished { step: &step, outcome: &outcome, retry: soak });
        }
        let problem = (pass == Pass::IsDown).then(|| ProblemKind::Server.because("refused"));
        let longest_soak = self.group.followers.iter().map(|(_, span)| *span).chain(has_turn.then_some(soak)).max();
        self.on(member, TargetEvent::PassEnded { problem, read_whole: true, longest_soak });
    }

    pub fn plan(&mut self, member: usize, changes: Vec<Change>) {
        let condition = Condition { health: Health::Healthy, ..Condition::default() };
        let plan = Plan { changes, conditions: [(application(), condition)].into(), ..Plan::default() };
        let summary = LastPlan::of(&plan, &plan, String::new(), &self.member(member).state.described, None);
        self.on(member, TargetEvent::Planned { whole: &plan, work: &plan, summary, is_rewritten: false });
        self.on(
            member,
            TargetEvent::Gated { holds_drift: false, holds: BTreeSet::new(), awaiting: None, admits_work: false },
        );
    }

    /// The agent starts again, from what is stored.
    pub fn restart(&mut self) {
        self.state = serde_json::from_str(&serde_json::to_string(&self.state).unwrap()).unwrap();
        for member in self.numbers() {
            let stored = serde_json::to_string(&self.member(member).state).unwrap();
            self.member(member).state = Arc::new(serde_json::from_str::<TargetState>(&stored).unwrap());
            self.on(member, TargetEvent::Started);
        }
    }

    pub fn stage(&self) -> (char, Phase) {
        let rollout = self.state.rollout.as_ref().unwrap();
        (rollout.commit.id.short().chars().next().unwrap(), rollout.phase)
    }

    pub fn reached(&self) -> Vec<usize> {
        let reached = &self.state.rollout.as_ref().unwrap().reached;
        self.numbers().into_iter().filter(|member| reached.contains_key(&name(*member))).collect()
    }

    /// The commit that each member has been given, or `-`.
    pub fn commits(&self) -> String {
        let digit = |status: &Status| status.state.last_taken().and_then(|id| id.short().chars().next());
        self.members.iter().map(|status| digit(status).unwrap_or('-')).collect()
    }

    pub fn status(&self) -> GroupStatus {
        GroupStatus {
            group: Arc::new(self.group.clone()),
            state: Arc::new(self.state.clone()),
            members: self.members.clone(),
        }
    }
}
