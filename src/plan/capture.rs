//! From a plan's drift to what git would have to say, for there to be none.

pub(super) mod credentials;

use super::{Change, Desired, Difference, Kind, Observation, Plan, REVISION, Value};
use crate::documents::compose::amend::{Amendment, Spot, Wanted};
use crate::model::names::ResourceId;
use crate::model::secret::{Scrubber, Secret, printable};

/// The fields whose values are numbers or truth values. All others are text.
const TYPED: [&str; 9] = [
    "limits.",
    "health.timeout",
    "backups.retention_",
    "backups.include_databases",
    "keep_releases",
    "build.timeout",
    "timeout",
    "enabled",
    "source_options.",
];
/// The fields whose values name something else. A branch `fix/token` gives no token away.
const NAMES: [&str; 4] = ["branch", "team", "project", "environment"];
const SECRET: &str = "its value is secret, or looks it, and no secret is written";

/// One field that differs.
pub struct Capture {
    /// Such as "env.GREETING of shop.example.com".
    pub subject: String,
    /// Or why git cannot follow.
    pub amendment: Result<Amendment, &'static str>,
}

struct Capturer<'a> {
    observation: &'a Observation,
    secrets: Scrubber,
}

/// `application` limits it to that one, with its cron jobs. `observation` is what the plan was made from.
pub fn of(plan: &Plan, desired: &Desired, observation: &Observation, application: Option<&ResourceId>) -> Vec<Capture> {
    let mut capturer = Capturer { observation, secrets: Scrubber::default() };
    desired.values.0.values().for_each(|secret| capturer.secrets.hide(secret));
    let is_asked = |change: &&Change| application.is_none() || change.application().as_ref() == application;
    let changes = || plan.changes.iter().filter(is_asked).filter(|change| !change.removes());
    let is_gone = |resource: &ResourceId| {
        changes().any(|change| change.resource == *resource && deletion(change).is_some_and(<[_]>::is_empty))
    };
    let mut captures = Vec::new();
    for change in changes() {
        let Change { resource, differences, .. } = change;
        match deletion(change) {
            Some(keys) => captures.push(Capture {
                subject: keys.iter().map(|key| format!("{key} of ")).collect::<String>() + &resource.to_string(),
                amendment: removal(change, keys),
            }),
            None if is_gone(resource) => {}
            None => captures.extend(differences.iter().filter(|difference| is_written(change, difference)).map(
                |difference| Capture {
                    subject: format!("{} of {resource}", difference.field),
                    amendment: capturer.amendment(change, difference),
                },
            )),
        }
    }
    captures
}

/// The other steps of a revision are the agent's own doing, and no file says them.
fn is_written(change: &Change, difference: &Difference) -> bool {
    change.kind() != Kind::AppRevision || *difference.field == *REVISION
}

/// The keys of what the server lacks as a whole.
fn deletion(change: &Change) -> Option<&'static [&'static str]> {
    match change.differences.first().filter(|first| first.old == Value::Unset).map(|first| &*first.field)? {
        "domain" | "name" => Some(&[]),
        "backups.schedule" => Some(&["backups"]),
        _ => None,
    }
}

fn removal(change: &Change, keys: &[&str]) -> Result<Amendment, &'static str> {
    change.differences.first().map_or(Ok(()), was_fulfilled)?;
    if change.kind() == Kind::AppCreate {
        return Err("it is gone from the server, and taking an application out of git is a person's decision");
    }
    let keys = keys.iter().map(ToString::to_string).collect();
    Ok(Amendment { spot: Spot { resource: change.resource.clone(), is_declared: false, keys }, wanted: Wanted::Absent })
}

fn was_fulfilled(difference: &Difference) -> Result<(), &'static str> {
    difference.drifted.then_some(()).ok_or("the server has not had what git says yet, so it is no drift")
}

impl Capturer<'_> {
    fn amendment(&self, change: &Change, difference: &Difference) -> Result<Amendment, &'static str> {
        was_fulfilled(difference)?;
        let (field, is_declared) = (&difference.field, change.kind().spec().is_declared);
        let (section, key) = field.parts().map_or((&**field, None), |(section, key)| (section, Some(key)));
        let wanted = match (section, &difference.old) {
            ("files", _) => return Err("a file's content is never written: it may be secret"),
            ("databases" | "tasks", _) => return Err("git cannot follow that by itself: change it by hand"),
            ("limits" | "health" | "backups", Value::Unset | Value::Cleared) => Wanted::Null,
            ("branch" | "revision", Value::Unset) => return Err("the server does not tell what it runs"),
            (_, Value::Unset | Value::Cleared) => Wanted::Absent,
            ("domains", _) => return Err("it is disabled, or of another kind: change it by hand"),
            ("revision", Value::Shown(name)) => Wanted::Revision { name: name.clone(), tag: None },
            (_, Value::Shown(text)) if !self.is_plain(section, text) => return Err(SECRET),
            (_, Value::Shown(text)) if TYPED.iter().any(|typed| field.starts_with(typed)) => {
                Wanted::Typed(text.clone())
            }
            (_, Value::Shown(text)) => Wanted::Text(Secret::new(text)),
            (_, Value::Hidden(Some(text)))
                if !self.is_masked(&change.resource, field.key_in("env")) && self.is_plain(section, text.expose()) =>
            {
                Wanted::Text(text.clone())
            }
            _ => return Err(SECRET),
        };
        let section: &[&str] = match section {
            "limits" | "health" | "keep_releases" if is_declared => &["app", section],
            "domains" if is_declared && difference.new == Value::shown("alias") => &[section, "aliases"],
            "domains" if is_declared => &[section, "redirects"],
            "source_options" => &["source"],
            _ => &[section],
        };
        let keys = section.iter().copied().chain(key).map(String::from).collect();
        Ok(Amendment { spot: Spot { resource: change.resource.clone(), is_declared, keys }, wanted })
    }

    /// Whether the server takes the variable for a secret.
    fn is_masked(&self, resource: &ResourceId, variable: Option<&str>) -> bool {
        let (ResourceId::Application(site, domain), Some(name)) = (resource, variable) else { return false };
        let variables = self.observation.lookup().variables(site, domain).known();
        variables.and_then(|all| all.get(name)).is_none_or(|found| found.value.is_none())
    }

    fn is_plain(&self, section: &str, text: &str) -> bool {
        self.secrets.scrub(text) == printable(text) && (NAMES.contains(&section) || !credentials::may_be_in(text))
    }
}
