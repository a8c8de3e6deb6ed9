use std::time::Duration;

use super::after::{After, Prerequisite};
use super::group::Servers;
use super::proposals::{Proposed, Update};
use super::verification::Verify;
use super::{HostPath, Schedule};
use crate::documents::compose::{Choices, Given};
use crate::documents::manifest::Source;
use crate::documents::yaml::{Int, List, Located, Map, NonEmpty, Span, Text, keywords, record};
use crate::model::names::{AwsName, AwsParameterName, AwsSecretName, ConfigName, Reference, VariableName, VaultPath};
use crate::plan::{IgnoreRule, Scope};
use crate::policy::gates::{ApplyMode, DEFAULT_PRUNE_LIMIT, Fence, PruneMode, Windows};
use crate::policy::rollout::Pace;

record! {
    pub struct Target {
        /// One of the repositories.
        repository: Located<ConfigName>,
        /// The branch to follow. Only a target that never applies may leave it to the default branch.
        branch: Option<Located<Text>>,
        /// In place of a branch: a tag.
        tag: Option<Located<Text>>,
        /// In place of a branch: the highest tag in a range, such as "^1.2".
        semver: Option<Located<Text>>,
        /// In place of a branch: one commit, by its full name.
        commit: Option<Located<Text>>,
        /// The manifest in the repository: noust-manifest.yaml by default.
        path: Option<Located<Text<1024>>>,
        /// Which of the manifest's `environments` counts.
        environment: Option<Text>,
        /// Variables of a composed manifest. They win over its own.
        vars: Map<VariableName, Given>,
        /// One of the servers.
        server: Option<Located<ConfigName>>,
        /// In place of a server: a list of them, or those with some `labels`. Each becomes the target NAME.SERVER.
        servers: Option<Located<Servers>>,
        /// How a commit makes its way through the `servers`: to all at once by default.
        rollout: Option<Located<Pace>>,
        /// never (the default) only reports, approve waits for a person, and auto applies.
        apply: Option<ApplyMode>,
        /// Whether changes made on the server are undone too: true by default.
        heal: Option<bool>,
        /// What git stops naming is only reported (never, the default), removed on approval (approve), or removed (auto).
        prune: Option<PruneMode>,
        /// With more removals in a plan, all of them wait for approval: 10 by default.
        prune_limit: Option<Int<0, 100_000>>,
        /// All that the manifest may name on the server: anything by default.
        scope: Option<Scope>,
        /// How often all of the server is read again: a duration, or a cron expression in UTC. 15m by default.
        check: Option<Schedule>,
        /// Whether the server's event stream and audit log are followed between checks: true by default.
        follow: Option<bool>,
        /// All that the manifest may read on this host: nothing by default.
        secrets: Option<Grants>,
        /// Whether an application is restarted for the variables and limits that were written: true by default.
        restart: Option<bool>,
        /// Whether an application is deployed when its branch or revision was changed: true by default.
        deploy: Option<bool>,
        /// What an application must show after a change, before the commit is live.
        verify: Option<Verify>,
        /// Whether an application that fails that goes back to its last verified version: false by default.
        rollback: Option<bool>,
        /// Whether a failure skips only what depends on it: false by default.
        keep_going: Option<bool>,
        /// How long a job on the server is waited for: 30m by default.
        timeout: Option<Span>,
        /// The first wait after a passing failure, which doubles up to 64 times as long: 5s by default.
        retry: Option<Span>,
        /// Files of SSH or OpenPGP public keys. Only a commit that one of them signed is read.
        signed_by: Option<NonEmpty<Located<HostPath>>>,
        /// Whether rewritten history is held until a person accepts it (the default), or followed.
        rewrites: Option<Rewrites>,
        /// What `apply: auto` may do without approval.
        fence: Option<Located<Fence>>,
        /// When changes may be made.
        windows: Option<Located<Windows>>,
        /// Another target that must prove each commit first, or a list of them.
        after: Option<After>,
        /// What declarations may do without a person.
        declarations: Option<DeclarationPolicy>,
        /// Fields that something else owns.
        ignore: List<Located<IgnoreRule>>,
        /// What becomes a pull request by itself: drift that is not being healed, the revert of what was rolled back.
        propose: List<Located<Proposed>>,
        /// Applications whose new tags or commits become a pull request.
        updates: List<Located<Update>, 1000>,
    }
}

record! {
    pub struct DeclarationPolicy {
        /// Whether builds, hooks, tasks and Compose settings are applied without approval: false by default.
        commands: Option<bool>,
        /// Whether the names and tasks that a declaration leaves out are removed: false by default.
        prune: Option<bool>,
    }
}

record! {
    #[derive(Default)]
    pub struct Grants {
        /// Names of environment variables, with * for any text.
        env: List<Text>,
        /// Files, and folders with all that is below them.
        files: List<HostPath>,
        /// Names of systemd credentials, with * for any text.
        credentials: List<Text>,
        /// Paths in Vault, each from its mount on, with all that is below them: secret/shop.
        vault: List<Located<VaultPath>>,
        /// Names in AWS Secrets Manager, with all that is below them: shop/production.
        aws_secrets: List<AwsSecretName>,
        /// Names in AWS Parameter Store, with all that is below them: /shop/production.
        aws_parameters: List<AwsParameterName>,
        /// The age identities that open the repository's sops files.
        age: List<Located<Source>>,
    }
}

keywords! {
    pub enum Rewrites {
        Hold = "hold",
        Follow = "follow",
    }
}

impl Grants {
    pub fn aws_prefixes(&self) -> impl Iterator<Item = AwsName> {
        let secrets = self.aws_secrets.iter().cloned().map(AwsName::Secret);
        secrets.chain(self.aws_parameters.iter().cloned().map(AwsName::Parameter))
    }
}

impl Target {
    /// Each reference that is written, or why it is none.
    pub(super) fn references(&self) -> impl Iterator<Item = (&Located<Text>, Result<Reference, String>)> {
        type Parse = fn(&str) -> Result<Reference, String>;
        let keys: [(_, Parse); 4] = [
            (&self.branch, Reference::branch),
            (&self.tag, Reference::tag),
            (&self.semver, |range| {
                range
                    .parse()
                    .map(Reference::Semver)
                    .map_err(|error| format!("must be a range such as \"^1.2\": {error}"))
            }),
            (&self.commit, |id| id.parse().map(Reference::Commit)),
        ];
        keys.into_iter().filter_map(|(text, parse)| text.as_ref().map(|text| (text, parse(text))))
    }

    pub fn reference(&self) -> Reference {
        self.references().find_map(|(_, reference)| reference.ok()).unwrap_or(Reference::DefaultBranch)
    }

    pub fn path(&self) -> &str {
        self.path.as_ref().map_or("noust-manifest.yaml", |path| path)
    }

    /// `name` is the target's own.
    pub fn choices(&self, name: &ConfigName) -> Choices {
        Choices {
            environment: self.environment.as_deref().map(str::to_owned),
            variables: self.vars.iter().map(|(name, given)| (name.clone(), given.clone())).collect(),
            target: Some(name.to_string()),
            branch: self.branch.as_ref().map(|branch| branch.to_string()),
        }
    }

    pub fn apply(&self) -> ApplyMode {
        self.apply.unwrap_or(ApplyMode::Never)
    }

    pub fn applies(&self) -> bool {
        self.apply() != ApplyMode::Never
    }

    pub fn after(&self) -> &[Prerequisite] {
        self.after.as_ref().map_or(&[], |after| &after.0)
    }

    pub fn heal(&self) -> bool {
        self.heal.unwrap_or(true)
    }

    pub fn check(&self) -> Schedule {
        self.check.clone().unwrap_or(Schedule::Every(Duration::from_secs(15 * 60)))
    }

    pub fn follow(&self) -> bool {
        self.follow.unwrap_or(true)
    }

    pub fn restart(&self) -> bool {
        self.restart.unwrap_or(true)
    }

    pub fn deploy(&self) -> bool {
        self.deploy.unwrap_or(true)
    }

    pub fn verifies_for(&self) -> Duration {
        self.verify.as_ref().and_then(|verify| verify.r#for).map_or(Duration::from_secs(15), |span| span.0)
    }

    pub fn queries(&self) -> &[Located<Text<4096>>] {
        self.verify.as_ref().map_or(&[], |verify| &verify.queries)
    }

    pub fn rolls_back(&self) -> bool {
        self.applies() && self.rollback.unwrap_or(false)
    }

    pub fn proposes(&self) -> bool {
        !self.propose.is_empty() || !self.updates.is_empty()
    }

    pub fn consents_to_commands(&self) -> bool {
        self.declarations.as_ref().and_then(|policy| policy.commands).unwrap_or(false)
    }

    pub fn prune(&self) -> PruneMode {
        self.prune.unwrap_or(PruneMode::Never)
    }

    pub fn prune_limit(&self) -> usize {
        self.prune_limit.map_or(DEFAULT_PRUNE_LIMIT, |limit| limit.get() as usize)
    }

    pub fn prunes_declarations(&self) -> bool {
        self.declarations.as_ref().and_then(|policy| policy.prune).unwrap_or(false)
    }

    pub fn keep_going(&self) -> bool {
        self.keep_going.unwrap_or(false)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(30 * 60), |span| span.0)
    }

    pub fn retry(&self) -> Duration {
        self.retry.map_or(Duration::from_secs(5), |span| span.0)
    }

    /// A target that only reports has nothing to protect from a rewrite.
    pub fn holds_rewrites(&self) -> bool {
        self.applies() && self.rewrites != Some(Rewrites::Follow)
    }
}
