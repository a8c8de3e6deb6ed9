//! Who may see which targets, and do what to them.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::documents::yaml::keywords;
use crate::model::names::ConfigName;

keywords! {
    pub enum Verb {
        /// It also shows the plain values of the plan that waits.
        Approve = "approve",
        Reject = "reject",
        Sync = "sync",
        /// And resume.
        Suspend = "suspend",
        /// And unpin.
        Pin = "pin",
        Restart = "restart",
        Redeploy = "redeploy",
        Release = "release",
        Destroy = "destroy",
        Capture = "capture",
        Promote = "promote",
        /// What `sync` does past a guard: accepting a rewrite, skipping a soak, trying a refused token.
        Override = "override",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Role {
    /// With the members of its groups. `None` is all of them, and those that have been removed.
    pub targets: Option<BTreeSet<ConfigName>>,
    pub may: BTreeSet<Verb>,
}

/// Whoever is asking. A verb counts only for the targets of the role that has it.
#[derive(Debug, Clone, Default)]
pub struct Viewer {
    name: Option<String>,
    roles: Vec<Arc<Role>>,
    can_sign_in: bool,
    can_sign_out: bool,
}

impl Role {
    fn covers(&self, target: &ConfigName) -> bool {
        self.targets.as_ref().is_none_or(|targets| targets.contains(target))
    }
}

impl Viewer {
    pub fn operator(name: String, roles: Vec<Arc<Role>>) -> Self {
        Self { name: Some(name), roles, ..Self::default() }
    }

    /// Who can open the control socket may do everything.
    pub fn owner(name: String) -> Self {
        Self::operator(name, vec![Arc::new(Role { targets: None, may: Verb::ALL.iter().copied().collect() })])
    }

    /// Sees everything, and may do nothing.
    pub fn onlooker() -> Self {
        Self { roles: vec![Arc::new(Role { targets: None, may: BTreeSet::new() })], ..Self::default() }
    }

    pub fn offered(self, can_sign_in: bool, can_sign_out: bool) -> Self {
        Self { can_sign_in, can_sign_out, ..self }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn sees(&self, target: &ConfigName) -> bool {
        self.roles.iter().any(|role| role.covers(target))
    }

    pub fn sees_all(&self) -> bool {
        self.roles.iter().any(|role| role.targets.is_none())
    }

    pub fn may(&self, verb: Verb, target: &ConfigName) -> bool {
        self.roles.iter().any(|role| role.may.contains(&verb) && role.covers(target))
    }

    pub fn can_sign_in(&self) -> bool {
        self.can_sign_in
    }

    pub fn can_sign_out(&self) -> bool {
        self.can_sign_out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_roles_do_not_lend_each_other_their_verbs() {
        let [staging, production, other] = ["staging", "production", "other"].map(|name| name.parse().unwrap());
        let role =
            |target: &ConfigName, verb| Arc::new(Role { targets: Some([target.clone()].into()), may: [verb].into() });
        let viewer = Viewer::operator("ada".into(), vec![role(&staging, Verb::Approve), role(&production, Verb::Sync)]);
        assert!(viewer.may(Verb::Approve, &staging) && viewer.may(Verb::Sync, &production));
        assert!(!viewer.may(Verb::Approve, &production) && !viewer.sees(&other) && !viewer.sees_all());
        assert!(Viewer::onlooker().sees(&other) && !Viewer::onlooker().may(Verb::Sync, &other));
    }
}
