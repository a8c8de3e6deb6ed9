//! The sets of permissions behind Noust's scopes and roles.

use std::collections::BTreeSet;

pub type Permissions = BTreeSet<&'static str>;

pub fn viewer() -> Permissions {
    let reads = ["apps.read", "backups.read", "databases.read", "fleet.read", "server.read", "settings.read"];
    with(reads.into(), &["teams.read", "self"])
}

pub fn deployer() -> Permissions {
    with(viewer(), &["apps.deploy"])
}

pub fn operator() -> Permissions {
    with(deployer(), &["apps.operate", "backups.run"])
}

pub fn team_owner() -> Permissions {
    let managing = ["apps.manage", "backups.manage", "databases.manage", "teams.manage"];
    with(with(operator(), &managing), &["apps.terminal", "databases.write", "secrets.reveal"])
}

/// An account with the role admin, which leaves accounts, security and the audit log to other roles.
pub fn administrator() -> Permissions {
    let host = ["root_equivalent", "server.host_access", "server.manage", "server.terminal"];
    with(with(team_owner(), &host), &["compliance.read", "fleet.manage", "settings.manage"])
}

/// What a node grants to a central's most powerful token.
pub fn fleet_administrator() -> Permissions {
    with(administrator(), &["accounts.read", "audit.read"])
}

pub fn everything() -> Permissions {
    with(fleet_administrator(), &["accounts.manage", "audit.manage", "security.manage"])
}

/// The narrowest scope that covers `permissions`.
pub fn scope_of(permissions: &Permissions) -> &'static str {
    let mut scopes = [("read", viewer()), ("deploy", operator())].into_iter();
    scopes.find(|(_, covered)| permissions.is_subset(covered)).map_or("admin", |(scope, _)| scope)
}

fn with(mut permissions: Permissions, more: &[&'static str]) -> Permissions {
    permissions.extend(more);
    permissions
}
