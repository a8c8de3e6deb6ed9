//! Whether a token will do on GitLab.

use chrono::{NaiveDate, NaiveTime};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{branch_of, if_shown, segment};
use crate::adapters::forge::access::Account;
use crate::adapters::forge::{Access, Forge, ForgeError};
use crate::model::names::Reference;

const DEVELOPER: u8 = 30;
const MAINTAINER: u8 = 40;

#[derive(Deserialize)]
struct Project {
    permissions: Option<Permissions>,
    only_allow_merge_if_pipeline_succeeds: Option<bool>,
}

#[derive(Deserialize)]
struct Permissions {
    project_access: Option<Role>,
    group_access: Option<Role>,
}

#[derive(Deserialize)]
struct Role {
    access_level: u8,
}

#[derive(Deserialize)]
struct Token {
    scopes: Vec<String>,
    expires_at: Option<NaiveDate>,
}

#[derive(Deserialize)]
struct Branch {
    protected: bool,
    can_push: bool,
    developers_can_merge: bool,
}

#[derive(Deserialize)]
struct Protection {
    merge_access_levels: Vec<MergeRule>,
}

#[derive(Deserialize)]
struct MergeRule {
    access_level: Option<u8>,
    user_id: Option<i64>,
    group_id: Option<i64>,
}

impl Project {
    /// An administrator who is no member has none.
    fn role(&self) -> Option<u8> {
        let roles = self.permissions.iter().flat_map(|held| [&held.project_access, &held.group_access]).flatten();
        roles.map(|role| role.access_level).max()
    }
}

/// The scope is the one that [`check`] asks for.
pub async fn check_proposing(forge: &Forge) -> Result<(), ForgeError> {
    match forge.client.get::<Project>(&forge.project).await?.role() {
        Some(role) if role < DEVELOPER => {
            Err(forge.client.forbidden("the token's account may only read the repository"))
        }
        _ => Ok(()),
    }
}

pub async fn check(forge: &Forge, references: &[Reference]) -> Result<Access, ForgeError> {
    let (project, account) = (forge.client.get::<Project>(&forge.project).await?, forge.account().await?);
    let token = shown::<Token>(forge, "/personal_access_tokens/self").await?;
    // A token with granular rights has no scope to go by.
    if token.as_ref().is_some_and(|token| !token.scopes.iter().any(|scope| scope == "api" || scope == "granular")) {
        return Err(forge.client.forbidden("the token lacks the scope `api`"));
    }
    if let Some(role) = project.role().filter(|_| forge.settings.statuses()) {
        if role < DEVELOPER {
            return Err(forge.client.forbidden("the token's account may only read the repository"));
        }
        for reference in references {
            if let Some(branch) = branch_of(forge, reference).await?
                && !may_set_statuses(forge, &branch, role, &account).await?
            {
                return Err(forge.client.forbidden(format!("the token's account may not merge into {branch}")));
            }
        }
    }
    Ok(Access {
        expires_at: token.and_then(|token| token.expires_at).map(|day| day.and_time(NaiveTime::MIN).and_utc()),
        plan_passes_for_pipeline: project.only_allow_merge_if_pipeline_succeeds == Some(true)
            && forge.settings.plans()
            && forge.settings.statuses(),
    })
}

async fn may_set_statuses(forge: &Forge, name: &str, role: u8, account: &Account) -> Result<bool, ForgeError> {
    let branch = shown::<Branch>(forge, &forge.route(&(forge.client.dialect.branch)(name))).await?;
    if branch.is_none_or(|branch| !branch.protected || branch.can_push || branch.developers_can_merge) {
        return Ok(true);
    }
    let allows = |rule: &MergeRule| match rule {
        MergeRule { user_id: Some(user), .. } => *account == Account::User(*user),
        // Its members are not looked up.
        MergeRule { group_id: Some(_), .. } => true,
        MergeRule { access_level, .. } => access_level.is_some_and(|level| (DEVELOPER..=role).contains(&level)),
    };
    // A rule with a wildcard is not found by the branch's name.
    let protection =
        shown::<Protection>(forge, &forge.route(&format!("/protected_branches/{}", segment(name)))).await?;
    Ok(protection.map_or(role >= MAINTAINER, |protection| protection.merge_access_levels.iter().any(allows)))
}

async fn shown<T: DeserializeOwned>(forge: &Forge, route: &str) -> Result<Option<T>, ForgeError> {
    if_shown(forge.client.get(route).await)
}
