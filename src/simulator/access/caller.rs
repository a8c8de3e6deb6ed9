//! The rights behind one call.

use super::roles::{self, Permissions};
use crate::simulator::wire::Refusal;

#[derive(Clone, Default)]
pub struct Caller {
    pub name: String,
    pub scope: &'static str,
    pub permissions: Permissions,
    pub has_sudo: bool,
    pub is_owned: bool,
    pub team: Option<&'static str>,
    /// The call was forwarded by a central.
    pub is_central: bool,
    /// The central vouches that a second person approved the call.
    pub is_approved: bool,
}

impl Caller {
    /// The caller as the API names it in records.
    pub fn actor(&self) -> String {
        format!("token:{}", self.name)
    }

    /// Whether the caller may know of something that belongs to `team`, or to no team.
    pub fn sees(&self, team: Option<&str>) -> bool {
        self.team.is_none() || self.team == team
    }

    pub fn require(&self, permission: &str) -> Result<(), Refusal> {
        if self.permissions.contains(permission) {
            return Ok(());
        }
        Err(Refusal::new(403, "permission_denied", format!("The token lacks the permission '{permission}'")))
    }

    pub fn require_sudo(&self) -> Result<(), Refusal> {
        if self.has_sudo { Ok(()) } else { Err(Refusal::new(403, "elevation_required", "The token lacks sudo mode")) }
    }

    pub fn require_whole_server(&self) -> Result<(), Refusal> {
        match self.team {
            None => Ok(()),
            Some(team) => {
                Err(Refusal::new(403, "instance_scope_required", format!("The token is bound to the team {team}")))
            }
        }
    }

    pub fn require_admin_scope(&self) -> Result<(), Refusal> {
        if self.scope == "admin" {
            Ok(())
        } else {
            Err(Refusal::new(403, "forbidden", "The token's scope is not admin"))
        }
    }

    pub fn require_unmasking(&self) -> Result<(), Refusal> {
        self.require_admin_scope()?;
        self.require_sudo()
    }

    /// A node is told a role, not a list of permissions: the widest role that fits wholly inside the token.
    pub fn on_a_node(&self, is_approved: bool) -> Self {
        let (scope, permissions) = [("admin", roles::fleet_administrator()), ("deploy", roles::operator())]
            .into_iter()
            .find(|(_, role)| role.is_subset(&self.permissions))
            .unwrap_or_else(|| ("read", roles::viewer()));
        Self { scope, permissions, team: None, is_central: true, is_approved, ..self.clone() }
    }
}
