//! A plan's values for whoever approves it. Only what is known to be plain gets past this file.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::capture::credentials;
use super::planner::plain;
use super::{Change, Desired, Difference, FieldFingerprint, Kind, Observation, Options, Plan, Value};
use crate::documents::declaration::looks_secret;
use crate::documents::manifest::Input;
use crate::model::names::ResourceId;
use crate::model::secret::{Scrubber, Secret, printable};

/// Hiding every `1`, `eu` and `true` that a target's `vars` hold would leave nothing to read.
const SHORTEST_SECRET_VARIABLE: usize = 4;

/// Never stored, logged or published.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Values {
    /// Of the plan that they are from.
    pub digest: String,
    pub fields: Vec<FieldValues>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldValues {
    /// As [`super::ChangeView::qualified_target`] gives it.
    pub resource: String,
    pub field: String,
    pub old: Shown,
    pub new: Shown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    Unset,
    Plain(String),
    Hidden,
}

/// What tells plain from secret, beside the manifest that is planned.
#[derive(Default)]
pub struct Screen {
    /// The target's `vars`, which are not in git.
    variables: Scrubber,
    /// What the manifest that was last applied has written out.
    committed: BTreeSet<Secret>,
}

struct Reader<'a> {
    screen: &'a Screen,
    desired: &'a Desired,
    observation: &'a Observation,
    options: Options<'a>,
    secrets: Scrubber,
}

impl Screen {
    pub fn new<'a>(variables: impl Iterator<Item = &'a Secret>, applied: Option<&Desired>) -> Self {
        let mut screen = Self { committed: applied.map(written_out).unwrap_or_default(), ..Self::default() };
        let may_be_secret = |text: &str| text.len() >= SHORTEST_SECRET_VARIABLE && text.parse::<bool>().is_err();
        variables.filter(|text| may_be_secret(text.expose())).for_each(|text| screen.variables.hide(text));
        screen
    }

    /// Of each field of the plan, which was made from the other three.
    pub fn values(&self, plan: &Plan, desired: &Desired, seen: &Observation, options: Options) -> Vec<FieldValues> {
        let mut reader = Reader { screen: self, desired, observation: seen, options, secrets: Scrubber::default() };
        desired.values.ever_known().for_each(|secret| reader.secrets.hide(secret));
        let fields = plan.changes.iter().flat_map(|change| change.differences.iter().map(move |one| (change, one)));
        fields.map(|(change, difference)| reader.field(change, difference)).collect()
    }
}

fn written_out(desired: &Desired) -> BTreeSet<Secret> {
    let inputs = desired.manifest.applications.iter().flat_map(|application| application.env.values());
    let variables = inputs.filter_map(|input| if let Input::Written(text) = &input.value { Some(text) } else { None });
    let commands = desired.manifest.cron.iter().map(|job| &job.command.0);
    let declared = desired
        .declarations
        .values()
        .flat_map(|declaration| declaration.env.values().map(|text| &text.value.0).chain(declaration.hidden()));
    variables.chain(commands).chain(declared).cloned().collect()
}

impl Reader<'_> {
    fn field(&self, change: &Change, difference: &Difference) -> FieldValues {
        let is_open = self.is_open(change, difference);
        let new = self.show(&difference.new, difference, |_| is_open);
        let old =
            self.show(&difference.old, difference, |text| is_open && self.was_never_secret(change, difference, text));
        let old = if new == Shown::Hidden && old != Shown::Unset { Shown::Hidden } else { old };
        FieldValues { resource: change.resource.qualified_name(), field: difference.field.to_string(), old, new }
    }

    /// `may_show` is asked of a value that a plan hides.
    fn show(&self, value: &Value, difference: &Difference, may_show: impl Fn(&Secret) -> bool) -> Shown {
        let name = difference.field.key_in("env").unwrap_or_default();
        let looks_plain = |text: &str| {
            !holds(&self.secrets, text)
                && !holds(&self.screen.variables, text)
                && !looks_secret(name, text)
                && !credentials::may_be_in(text)
        };
        match value {
            Value::Unset | Value::Cleared => Shown::Unset,
            Value::Shown(text) if !holds(&self.secrets, text) => Shown::Plain(plain(text)),
            Value::Hidden(Some(text)) if may_show(text) && looks_plain(text.expose()) => {
                Shown::Plain(printable(text.expose()))
            }
            Value::Shown(_) | Value::Hidden(_) | Value::Later { .. } => Shown::Hidden,
        }
    }

    /// Whether it is a command, or a variable that neither git nor the server takes for a secret.
    fn is_open(&self, change: &Change, difference: &Difference) -> bool {
        use Kind::{DeclarationBuild, DeclarationCompose, DeclarationHooks, DeclarationTasks};
        let (resource, kind) = (&change.resource, change.kind());
        // Its manifest is an earlier one, with the secrets of then written out.
        if self.options.quarantine.kept.contains_key(resource) {
            return false;
        }
        let Some(name) = difference.field.key_in("env") else {
            return kind.is_of_cron_job()
                || matches!(kind, DeclarationBuild | DeclarationCompose | DeclarationHooks | DeclarationTasks);
        };
        let input = self.desired.application(resource).and_then(|application| application.env.get(name));
        let is_plain_in_git = match input.map(|input| &input.value) {
            // It is a declaration's, or is being removed.
            None | Some(Input::Written(_)) => true,
            Some(Input::Derived(template)) => !template.is_secret(),
            Some(Input::Reference(_)) => false,
        };
        is_plain_in_git && (difference.old == Value::Unset || self.is_readable(resource, name))
    }

    fn is_readable(&self, resource: &ResourceId, variable: &str) -> bool {
        let ResourceId::Application(site, domain) = resource else { return false };
        let variables = self.observation.lookup().variables(site, domain).known();
        variables.and_then(|all| all.get(variable)).is_some_and(|found| found.value.is_some())
    }

    /// Nothing records which values came from a secret, so this takes proof that the old one did not.
    fn was_never_secret(&self, change: &Change, difference: &Difference, old: &Secret) -> bool {
        let (Difference { field, new, drifted, .. }, resource) = (difference, &change.resource);
        // The server tells a declaration's commands only to those who may read secrets.
        let is_guarded = change.kind().spec().is_declared && field.key_in("env").is_none();
        let is_from_outside_git = self.options.managed.get(resource, field).is_none_or(|managed| {
            *drifted && managed.left_as == Some(FieldFingerprint::of(self.options.key, resource, field, new))
        });
        self.screen.committed.contains(old) || (is_from_outside_git && !is_guarded)
    }
}

fn holds(secrets: &Scrubber, text: &str) -> bool {
    secrets.scrub(text) != printable(text)
}
