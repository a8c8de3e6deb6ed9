//! The pull requests that the daemon opens by itself.

use std::str::FromStr;

use serde_json::{Value, json};

use super::check::named;
use super::{Config, Repository, Target};
use crate::documents::yaml::{FromYaml, Located, Node, Reader, Text, keywords, record};
use crate::model::diagnostic::Origin;
use crate::model::names::{ConfigName, Reference, ResourceId, VersionRange};
use crate::policy::messages::Purpose;

keywords! {
    pub enum Proposed {
        Drift = "drift",
        Revert = "revert",
    }
}

record! {
    pub struct Update {
        /// Its domain. One on a node is written node:domain.
        application: Located<ApplicationName>,
        /// The one of the repositories that holds its code.
        repository: Located<ConfigName>,
        /// Follows the highest tag in this range, such as "^1.2".
        semver: Option<Located<Text>>,
        /// In place of a range: follows this branch.
        branch: Option<Located<Text>>,
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ApplicationName(pub ResourceId);

impl FromYaml for ApplicationName {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| ResourceId::application(text.trim()).map(Self))
    }

    fn schema() -> Value {
        json!({ "type": "string", "minLength": 1 })
    }
}

impl Update {
    /// `None` only in a configuration that is refused.
    pub fn reference(&self) -> Option<Reference> {
        self.parse_reference().ok()
    }

    fn parse_reference(&self) -> Result<Reference, String> {
        match (&self.semver, &self.branch) {
            (Some(range), None) => VersionRange::from_str(range)
                .map(Reference::Semver)
                .map_err(|error| format!("needs a range such as \"^1.2\" in `semver`: {error}")),
            (None, Some(branch)) => Reference::branch(branch),
            _ => Err("needs exactly one of `semver` and `branch`".into()),
        }
    }
}

impl Config {
    /// Why no pull request can be opened for the target, with the remedy.
    pub fn obstacle_to_proposals(&self, name: &ConfigName) -> Option<String> {
        let (_, target) = self.declaration(name)?;
        let repository = &target.repository.value;
        let Some(forge) = &self.repositories.get(repository)?.forge else {
            return Some(format!("the repository {repository} has no `forge` to open a pull request on: add one"));
        };
        if !matches!(target.reference(), Reference::Branch(_) | Reference::DefaultBranch) {
            let reference = target.reference();
            return Some(format!("{name} follows {reference}, and a pull request is for a branch: follow a `branch`"));
        }
        // Of every repository, since two of them may be one under two names.
        let followed = self.targets.iter().filter_map(|(name, target)| Some((name, target.branch.as_ref()?)));
        let mut reserved = followed.filter(|(_, branch)| Purpose::reserves(forge.name(), branch));
        if let Some((follower, branch)) = reserved.next() {
            return Some(format!(
                "{follower} follows {}, and the agent writes the branches below {}/: rename the branch, or give the \
                 `forge` another `name`",
                branch.value,
                forge.name()
            ));
        }
        Purpose::Revert.branch(forge.name(), name).err().map(|reason| format!("{reason}: rename the target"))
    }

    /// What the `updates` of all targets follow in the repository.
    pub fn followed_code(&self, repository: &ConfigName) -> Vec<Reference> {
        let updates = self.targets.values().flat_map(|target| target.updates.iter());
        let mut references = Vec::new();
        for update in updates.filter(|update| update.repository.value == *repository) {
            references.extend(update.reference().filter(|reference| !references.contains(reference)));
        }
        references
    }
}

pub(super) fn check(config: &Config, reader: &mut Reader) {
    for (name, target) in config.targets.iter() {
        let first = target.propose.first().map(|word| &word.origin).or(target.updates.first().map(|one| &one.origin));
        let Some(first) = first.filter(|_| !reader.has_faults_in(&target.origin)) else { continue };
        let is_sound = |repository: &Located<Repository>| !reader.has_faults_in(&repository.origin);
        if config.repositories.get(&target.repository.value).is_some_and(is_sound)
            && let Some(obstacle) = config.obstacle_to_proposals(name)
        {
            reader.fault(first, format!("cannot be proposed: {obstacle}"));
        }
        for revert in target.propose.iter().filter(|word| word.value == Proposed::Revert && !target.rolls_back()) {
            reader
                .fault(&revert.origin, "is of what was rolled back, so the target needs `apply` and `rollback: true`");
        }
        check_updates(target, config, reader);
    }
}

fn check_updates(target: &Target, config: &Config, reader: &mut Reader) {
    for (place, update) in target.updates.iter().enumerate() {
        let repository = named(&config.repositories, "repositories", &update.repository, reader);
        let mut fault = |origin: &Origin, fault: &str| reader.fault(origin, fault.to_owned());
        if let Err(reason) = update.parse_reference() {
            fault(&update.origin, &reason);
        }
        if repository.is_some_and(|repository| repository.directory.is_some()) {
            fault(&update.repository.origin, "is a directory, which has no tags or branches: give it a `url`");
        }
        if target.updates[..place].iter().any(|earlier| earlier.application == update.application) {
            fault(&update.application.origin, "has an update already: keep one");
        }
        let is_own = match [&update.repository, &target.repository]
            .map(|name| config.repositories.get(&name.value)?.url.as_ref())
        {
            [Some(theirs), Some(ours)] => theirs.is_same_repository(ours),
            _ => false,
        };
        if is_own && update.reference() == Some(target.reference()) {
            fault(
                &update.origin,
                "follows the target's own branch, so each merge would call for the next: use `semver`",
            );
        }
    }
}
