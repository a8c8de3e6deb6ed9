//! Whether the token may make a change, and whether the server has frozen it: known before the first write.

use super::change::Value;
use super::facts::{Freeze, Verdict};
use super::observation::Reading;
use super::planner::Planner;
use super::{Change, Kind};
use crate::model::names::{ResourceId, Site, Slug};

impl Planner<'_> {
    pub fn assess(&mut self, change: &mut Change) {
        let ((permission, needs_sudo), site) = (change.write.rights(), change.resource.site());
        let reveals =
            change.differences.iter().any(|difference| matches!(difference.new, Value::Later { reveals: true, .. }));
        let to_activate = self.permission_to_activate(change);
        let needed = [Some(permission), to_activate, reveals.then_some("secrets.reveal")];
        let mut lacks: Vec<_> = needed
            .into_iter()
            .flatten()
            .filter(|name| !self.permits(site, name))
            .map(|name| format!("the permission {name}"))
            .collect();
        let forbidden =
            [Some(permission), to_activate].into_iter().flatten().filter(|name| self.is_never(name, change));
        lacks.extend(
            forbidden.map(|name| format!("the use of {name}, which the server's approval policy sets to `never`")),
        );
        if needs_sudo && lacks.is_empty() && self.has_sudo() == Some(false) {
            lacks.push("sudo mode".into());
        }
        if permission == "root_equivalent"
            && site.node().is_some()
            && self.consult(site, |facts| facts.host_access(site)) == Some(&false)
        {
            lacks.push("host access (on the node: `noust fleet access --level admin --host-access on`)".into());
        }
        change.lacks = lacks;
        change.freeze = self.freeze_on(&change.resource).or(change.freeze.take());
    }

    pub fn permits(&mut self, site: &Site, permission: &str) -> bool {
        self.facts.permissions(site).known().is_some_and(|held| held.contains(permission))
    }

    /// Whether calls that take `permission` may be held for a person, or refused, by the server's approval policy.
    pub fn is_restricted(&mut self, permission: &str) -> bool {
        self.facts.approval_policy(&Site::HERE).known().is_some_and(|policy| policy.restricts(permission))
    }

    /// Where it is not certain by which environment the server will judge, it must refuse in both.
    fn is_never(&mut self, permission: &str, change: &Change) -> bool {
        let Some(policy) = self.facts.approval_policy(&Site::HERE).known() else { return false };
        let never = |in_production| policy.verdict(permission, in_production) == Verdict::Never;
        if never(true) == never(false) {
            return never(true);
        }
        match &change.resource {
            resource if resource.site().node().is_some() => never(true),
            ResourceId::Application(site, domain) => {
                let found = self.facts.applications(site).known().and_then(|all| all.get(&**domain));
                found.is_some_and(|found| never(found.place.environment == Slug::production()))
            }
            _ => false,
        }
    }

    /// `None` until it is read. Where the server will not tell, the write itself has to.
    pub fn has_sudo(&mut self) -> Option<bool> {
        match self.facts.token(&Site::HERE) {
            Reading::NotYet => return None,
            Reading::Known(token) if token.sudo == Some(false) => return Some(false),
            _ if self.options.untrusted => return Some(true),
            _ => {}
        }
        // A setting of the server can deny sudo mode to a token that was issued with it.
        match self.facts.sudo(&Site::HERE) {
            Reading::NotYet => None,
            reading => Some(reading.known() != Some(&false)),
        }
    }

    /// The server lets most writes through a freeze, so it is for us to honour it.
    pub fn freeze_on(&mut self, resource: &ResourceId) -> Option<Freeze> {
        let site = resource.site();
        let covers = |freeze: &&Freeze| match (&freeze.domain, resource) {
            (None, _) => true,
            (Some(frozen), ResourceId::Application(_, domain) | ResourceId::Placement(domain)) => **frozen == **domain,
            (Some(_), _) => false,
        };
        match self.need(site, |facts| facts.freezes(site)) {
            Some(freezes) => freezes.iter().find(covers).cloned(),
            None => {
                Some(Freeze { domain: None, reason: "the server's freezes could not be read".into(), ends_at: None })
            }
        }
    }

    fn permission_to_activate(&mut self, change: &Change) -> Option<&'static str> {
        let site = change.resource.site();
        if change.kind() == Kind::AppBranch {
            let is_pinned = self.desired.application(&change.resource).is_some_and(|wanted| wanted.revision.is_some());
            return (self.options.deploy && !is_pinned).then_some("apps.deploy");
        }
        if change.deployment().is_some_and(|deployment| deployment.revision.is_digest()) {
            return Some("apps.deploy");
        }
        if change.kind() == Kind::DeclarationBuild {
            return self.may_rebuild().then_some("apps.deploy");
        }
        if !change.kind().spec().needs_restart {
            return None;
        }
        let found = self.facts.applications(site).known()?.get(&change.resource.name());
        let named = || self.desired.manifest.applications.iter().find(|wanted| wanted.resource() == change.resource);
        match found.map_or_else(
            || named().is_some_and(|wanted| wanted.fixed_type() == Some("static")),
            |found| found.is_static(),
        ) {
            true => self.may_rebuild().then_some("apps.deploy"),
            false => self.options.restart.then_some("apps.operate"),
        }
    }
}
