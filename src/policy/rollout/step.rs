//! The state machine of a rollout. It goes by how the members stand now, so a step that is missed loses nothing.
//!
//! ```text
//! running ─┬▶ finished  ─┐
//!    ▲     ├▶ withdrawn ─┼▶ the next, with the newest commit
//!    │     └▶ stopped   ─┘
//!    └─ retry ──┘
//! ```

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::member::Member;
use super::state::{Place, Rollout, Verdict};
use super::{Group, Phase, Progress, RolloutState};
use crate::model::names::Commit;
use crate::policy::target::Status;

/// A later target may ask about a commit from a while ago.
const FINISHED_KEPT: usize = 20;

impl RolloutState {
    /// `statuses` are those of the group's members, in its order. A step that ends a rollout starts no other, so that
    /// each ending is stored and told.
    pub fn step(&mut self, group: &Group, statuses: &[Status], now: DateTime<Utc>) {
        let members: Vec<_> = statuses.iter().map(Member).collect();
        let names: BTreeSet<_> = group.members.iter().collect();
        self.approvals.retain(|name, _| names.contains(name));
        self.drop_spent_approvals(statuses);
        let is_free = match &mut self.rollout {
            Some(rollout) if rollout.phase == Phase::Running => {
                rollout.reached.retain(|name, _| names.contains(name));
                rollout.advance(group, &members, now);
                if rollout.phase == Phase::Finished {
                    self.finished.retain(|earlier| *earlier != rollout.commit.id);
                    self.finished.insert(0, rollout.commit.id.clone());
                    self.finished.truncate(FINISHED_KEPT);
                }
                rollout.phase == Phase::Running && rollout.gives_way()
            }
            _ => true,
        };
        if let Some(commit) = self.next_commit(&members).filter(|_| is_free) {
            let mut rollout = Rollout::of(commit.clone(), now);
            rollout.fill_wave(&group.waves(), &members);
            let ended = self.rollout.replace(rollout).and_then(|ended| ended.verdict(group));
            self.earlier = ended.or(self.earlier.take());
        }
        self.take_proofs(group, statuses);
    }

    /// Members that different agents hold may have fetched at different times, so those in sight have to agree.
    fn next_commit<'a>(&self, members: &[Member<'a>]) -> Option<&'a Commit> {
        let current = self.rollout.as_ref().map(|rollout| &rollout.commit.id);
        let (in_sight, others): (Vec<Member>, Vec<Member>) = members.iter().partition(|member| member.is_in_sight());
        let (head, offer) = in_sight.iter().chain(&others).find_map(|member| {
            let head = member.judged_head()?;
            Some((head, member.part_in(current)?.offer.as_ref()?))
        })?;
        let is_agreed = in_sight.iter().all(|member| member.head().is_none_or(|theirs| theirs == head));
        (is_agreed && Some(&offer.id) != current).then_some(offer)
    }
}

impl Rollout {
    fn of(commit: Commit, started_at: DateTime<Utc>) -> Self {
        Self {
            commit,
            started_at,
            phase: Phase::Running,
            reason: None,
            wave: 0,
            reached: BTreeMap::new(),
            is_short: false,
            has_written: false,
            rejected: BTreeMap::new(),
        }
    }

    fn verdict(self, group: &Group) -> Option<Verdict> {
        let is_everywhere =
            self.phase == Phase::Finished && self.with(Progress::Verified).count() == group.members.len();
        (is_everywhere || self.phase == Phase::Stopped)
            .then_some(Verdict { commit: self.commit.id, failure: self.reason })
    }

    /// One that has touched no server, or that waits only for absent ones, keeps no newer commit waiting.
    fn gives_way(&self) -> bool {
        self.is_short || !self.has_written
    }

    fn advance(&mut self, group: &Group, members: &[Member], now: DateTime<Utc>) {
        let waves = group.waves();
        self.wave = self.wave.min(waves.len() - 1);
        let is_last = self.wave + 1 == waves.len();
        self.observe(group, members, is_last, now);

        let failed = self.with(Progress::Failed).count();
        if failed > group.pace.max_failures() || failed == members.len() {
            return self.end(Phase::Stopped, self.failures());
        }
        if self.is_taken_back(members) {
            return self.end(Phase::Withdrawn, Some("git has taken it back".into()));
        }

        self.fill_wave(&waves, members);
        let verified = self.with(Progress::Verified).count();
        let is_at_rest = verified + failed == self.reached.len();
        // Only the last wave goes without those that are absent, and even that one not without them all.
        let least = if is_last { waves.iter().rev().nth(1).map_or(1, |before| before + 1) } else { waves[self.wave] };
        let is_through = is_at_rest && (verified >= least || self.reached.len() == members.len());
        self.is_short = is_at_rest && !is_through;
        if is_through && is_last {
            self.end(Phase::Finished, None);
        } else if is_through {
            self.wave += 1;
            self.fill_wave(&waves, members);
        }
    }

    /// To an agent that has yet to fetch the commit, its history seems to lack it. So all heads have to agree.
    fn is_taken_back(&self, members: &[Member]) -> bool {
        let says_so = |member: &&Member| member.part_in(Some(&self.commit.id)).is_some_and(|part| part.is_taken_back);
        let head = members.iter().filter(says_so).find_map(|member| member.judged_head());
        head.is_some_and(|head| members.iter().filter_map(|member| member.head()).all(|theirs| theirs == head))
    }

    fn observe(&mut self, group: &Group, members: &[Member], is_last: bool, now: DateTime<Utc>) {
        let commit = &self.commit.id;
        let has_a_say =
            |member: &&Member| self.reached.contains_key(&member.0.identity.name) || member.absence(commit).is_none();
        let mut present = members.iter().filter(has_a_say);
        let is_nothing_new =
            present.all(|member| member.part_in(Some(commit)).is_some_and(|part| part.changes_nothing));
        let soak = Some(group.pace.soak()).filter(|_| !is_last && !is_nothing_new);
        for member in members {
            let (name, state) = (&member.0.identity.name, &member.0.state);
            let Some(place) = self.reached.get_mut(name) else { continue };
            let has_written = state.rollout.as_ref().is_some_and(|part| part.written.as_ref() == Some(commit));
            self.has_written |= has_written;
            place.has_begun |= has_written || state.has_taken(commit);
            if !place.has_begun && member.absence(commit).is_some() {
                self.reached.remove(name);
                continue;
            }
            // A restart or a takeover mends nothing.
            if member.is_unseen() && (place.progress == Progress::Failed || place.troubled_since.is_some()) {
                continue;
            }
            let (progress, reason) = member.progress(commit, place, soak);
            // Among many servers one is always healing something, so what has been verified need not be again.
            let is_passing = matches!(progress, Progress::UnderWay | Progress::Held) && !member.is_unseen();
            if place.progress == Progress::Verified && is_passing {
                continue;
            }
            let since = place.troubled_since.map_or(now, |since| since.min(now));
            place.troubled_since = (progress == Progress::Troubled).then_some(since);
            let has_lasted = place.troubled_since.is_some_and(|since| now >= since + group.pace.timeout());
            (place.progress, place.reason) = (if has_lasted { Progress::Failed } else { progress }, reason);
        }
    }

    /// A member that has failed does not count, so another takes its place. Those with trouble from before come
    /// first: the commit may be their fix, and if it is not, no other server is harmed.
    fn fill_wave(&mut self, waves: &[usize], members: &[Member]) {
        let counted = self.reached.len() - self.with(Progress::Failed).count();
        let is_waiting = |member: &&Member| {
            !self.reached.contains_key(&member.0.identity.name) && member.absence(&self.commit.id).is_none()
        };
        let mut waiting: Vec<_> = members.iter().filter(is_waiting).collect();
        waiting.sort_by_key(|member| !member.has_failed());
        for member in waiting.into_iter().take(waves[self.wave].saturating_sub(counted)) {
            let place = Place {
                wave: self.wave,
                progress: Progress::UnderWay,
                reason: None,
                has_begun: false,
                troubled_since: None,
                retry: None,
            };
            self.reached.insert(member.0.identity.name.clone(), place);
        }
    }

    pub(super) fn failures(&self) -> Option<String> {
        let mut failed = self.with(Progress::Failed);
        let (name, first) = failed.next()?;
        let others = match failed.count() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        Some(format!("{name}{others} failed: {}", first.reason.as_deref().unwrap_or_default()))
    }
}
