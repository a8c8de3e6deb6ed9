//! The revision of a new application.
//!
//! The server creates an application only from the head of a branch. So it is created from a stand-in, then given its
//! source, and then its commit is deployed. The server shows how far that has come, so any plan can go on with it.

use super::{is_repository, not_a_commit};
use crate::model::names::Revision;
use crate::model::secret::{Scrubber, Secret};
use crate::plan::change::{Difference, Value};
use crate::plan::facts::{Application, AttemptOutcome};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::resources::application::Subject;
use crate::plan::{Deployment, REVISION, Rollout, Seed, Write};

/// A type is for life, so a stand-in must pass for it and leave no trace in the first real release. That of a static
/// site would: the server decides once, at creation, which folder it serves.
const TYPES_WITH_STAND_IN: [&str; 3] = ["python", "nodejs", "nextjs"];

impl Planner<'_> {
    /// After the application's other changes have been planned. `None` if it cannot be created at its revision.
    pub fn seed(&mut self, subject: &Subject, creation: &mut Comparison, r#type: Option<&str>) -> Option<Seed> {
        let Subject { wanted, resource, .. } = subject;
        let (Some(revision), Some(source)) =
            (wanted.revision.as_ref().map(|named| &named.value), wanted.source.as_deref())
        else {
            return Some(Seed::Latest);
        };
        let has_stand_in = match r#type {
            Some(name) => TYPES_WITH_STAND_IN.contains(&&*name.to_ascii_lowercase()),
            // The server is asked nothing about a stranger's source, and that plan is never applied.
            None => self.options.untrusted,
        };
        let seed = if let Some(image) = wanted.image() {
            Seed::Image(revision.of_image(image))
        } else if !is_repository(source) {
            self.block(
                resource,
                "its source is neither a git repository nor an image, so it has no revisions: remove `revision`",
            );
            return None;
        } else if !revision.is_commit() {
            self.block(resource, not_a_commit(revision));
            return None;
        } else if self.is_restricted("apps.manage") {
            let remedy = "create it without `revision`, and add that by a later commit";
            let reason = "the server's approval policy holds calls that creating it at a revision cannot wait for";
            self.block(resource, format_args!("{reason}: {remedy}"));
            return None;
        // The server takes a source with credentials only at creation.
        } else if has_stand_in && Scrubber::default().scrub(source) == source {
            self.replace_stand_in(subject, revision, source, creation.differences.iter().all(|made| made.drifted));
            return Some(Seed::StandIn);
        } else {
            self.seed_from_head(subject, revision, source, r#type)?
        };
        self.manage(creation, REVISION, Value::Unset, Value::shown(revision), false);
        Some(seed)
    }

    /// After a failed deployment the server lists the start command that failed, and only the live release tells.
    pub(super) fn runs_stand_in(&mut self, subject: &Subject, found: &Application) -> bool {
        let may_be_hidden = found.last_deployment.is_some_and(|last| last.outcome != AttemptOutcome::Succeeded)
            && TYPES_WITH_STAND_IN.contains(&&*found.r#type)
            && subject.wanted.source.as_deref().is_some_and(is_repository);
        found.is_stand_in
            || (may_be_hidden && self.release(subject).is_some_and(|live| live.exists && live.commit.is_none()))
    }

    /// Plans the source of a stand-in that does not have it yet, and says whether this is one.
    pub fn source_of_stand_in(&mut self, subject: &Subject, found: &Application) -> bool {
        let is_upload = found.source.as_ref().is_some_and(|source| source.expose().starts_with("upload:"));
        let source = subject.wanted.source.as_deref().filter(|_| found.is_stand_in && is_upload);
        source.inspect(|source| self.give_source(subject, source, false)).is_some()
    }

    fn replace_stand_in(&mut self, subject: &Subject, revision: &Revision, source: &str, drifted: bool) {
        self.give_source(subject, source, drifted);
        let mut comparison = subject.compare();
        self.manage(&mut comparison, REVISION, Value::Unset, Value::shown(revision), false);
        let deployment =
            Deployment { revision: revision.clone(), image: None, passes_pause: false, builds_anew: false, follows: 0 };
        self.deploy(comparison, deployment, None);
    }

    fn give_source(&mut self, subject: &Subject, source: &str, drifted: bool) {
        let (old, new) = (Value::shown("a stand-in"), Value::shown(source));
        let differences = vec![Difference { field: "source".into(), old, new, drifted }];
        let write =
            Rollout::Source { address: source.into(), branch: subject.wanted.branch.as_deref().map(Into::into) };
        self.change(Comparison { differences, ..subject.compare() }, Write::Revision(write), subject.after_creation());
    }

    fn seed_from_head(
        &mut self,
        subject: &Subject,
        revision: &Revision,
        source: &str,
        r#type: Option<&str>,
    ) -> Option<Seed> {
        let Subject { wanted, site, resource, .. } = subject;
        let branch = wanted.branch.as_deref().map(str::to_owned);
        let head = match self.may_inspect(site, source) {
            true => self.need(resource, |facts| facts.head(site, &None, &Secret::new(source), &branch))?.as_ref(),
            false => None,
        };
        if self.options.untrusted || head.is_some_and(|head| head.is_same_commit(revision)) {
            return Some(Seed::Head(revision.clone()));
        }
        let what = r#type.map_or("an application of unknown `type`".into(), |name| format!("this {name} application"));
        let head = head.map_or("not known".into(), Revision::to_string);
        let remedy = format!("until it is created, name as its `branch` a tag or a branch that is at {revision}");
        self.block(
            resource,
            format_args!("the server can create {what} only from the head of a branch, which is {head}: {remedy}"),
        );
        None
    }
}
