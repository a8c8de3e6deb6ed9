//! What a token can and cannot do, and whether that fits its targets.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::report::{Area, Finding, Report};
use super::server::remedy_for;
use crate::adapters::noust::Api;
use crate::model::names::Site;
use crate::plan::facts::ApprovalPolicy;
use crate::plan::{Observation, Query};
use crate::reconcile::observe;

/// Not permissions to Noust, but held or lacked like them.
const SUDO: &str = "sudo mode";
const ALL_TEAMS: &str = "a view of all teams";

/// Each with all that it takes.
const ABILITIES: [(&str, &[&str]); 13] = [
    ("read applications", &["apps.read"]),
    ("read projects, databases, backups and nodes", &["teams.read", "databases.read", "backups.read", "fleet.read"]),
    ("see the whole server", &[ALL_TEAMS]),
    ("follow the audit log", &["audit.read"]),
    ("change applications and compare secrets", &["apps.manage", SUDO]),
    ("create applications", &["apps.manage"]),
    ("restart", &["apps.operate"]),
    ("deploy", &["apps.deploy"]),
    ("create projects", &["teams.manage"]),
    ("create databases", &["databases.write"]),
    ("remove links and backup schedules", &["databases.manage", "backups.manage", SUDO]),
    ("manage nodes", &["fleet.manage"]),
    ("write cron jobs and backup schedules", &["root_equivalent", SUDO]),
];

struct Rights {
    held: BTreeSet<String>,
    expires_at: Option<DateTime<Utc>>,
}

/// `applies`: one of the token's targets does.
pub async fn examine(api: &Api, applies: bool, subject: &str, report: &mut Report) {
    let rights = match observe(api, &mut Observation::default(), Rights::of).await {
        Ok(rights) => rights,
        Err(error) => return report.add(Area::Token, subject, Finding::failed(&error, remedy_for(&error))),
    };
    report.add(Area::Token, subject, rights.judge(applies));
    match api.approval_policy().await {
        Ok(policy) => judge_policy(policy).into_iter().for_each(|finding| report.add(Area::Token, subject, finding)),
        Err(error) => report.add(Area::Token, subject, Finding::failed(&error, remedy_for(&error))),
    }
    if let Some(end) = rights.expires_at {
        report.add(Area::Token, subject, Finding::expiry(end));
    }
}

/// Nothing, if the policy leaves the token alone.
fn judge_policy(policy: Option<ApprovalPolicy>) -> Option<Finding> {
    let Some(policy) = policy else {
        let message = "it may not read the server's approval policy, so a plan may open a request for approval";
        return Some(Finding::warning(message, "give it the permission settings.read"));
    };
    let used: BTreeSet<_> = ABILITIES.iter().flat_map(|(_, needs)| needs.iter().copied()).collect();
    let restricted: Vec<_> = used.into_iter().filter(|permission| policy.restricts(permission)).collect();
    let message = format!("the server's approval policy holds or refuses its use of {}", restricted.join(", "));
    (!restricted.is_empty()).then(|| Finding::ok(message))
}

impl Rights {
    fn of(observation: &Observation) -> Result<Self, BTreeSet<Query>> {
        let (mut facts, here) = (observation.lookup(), &Site::HERE);
        let mut held = facts.permissions(here).known().cloned().unwrap_or_default();
        let token = facts.token(here).known();
        if facts.sees_all(here).known() == Some(&true) {
            held.insert(ALL_TEAMS.into());
        }
        // The server tells only by a dry run that takes this permission.
        let has_sudo = match held.contains("apps.manage") {
            true => facts.sudo(here).known().copied(),
            false => token.and_then(|token| token.sudo),
        };
        if has_sudo == Some(true) {
            held.insert(SUDO.into());
        }
        let expires_at = token.and_then(|token| token.expires_at);
        if facts.missing.is_empty() { Ok(Self { held, expires_at }) } else { Err(facts.missing) }
    }

    fn judge(&self, applies: bool) -> Finding {
        let (may_read, may_write) = (self.held.contains("apps.read"), self.held.contains("apps.manage"));
        let abilities = self.describe();
        match (may_read, may_write, applies) {
            (false, ..) => Finding::failed(abilities, "use one that may read: `noust token create NAME --scope read`"),
            (_, false, true) => Finding::failed(
                abilities,
                "a target applies with it: use one from `noust token create NAME --scope admin`, or set `apply: never`",
            ),
            (_, true, false) => Finding::warning(
                abilities,
                "no target applies with it: unless secrets are to be compared, one of `--scope read` will do",
            ),
            _ => Finding::ok(abilities),
        }
    }

    fn describe(&self) -> String {
        let (mut can, mut cannot) = (Vec::new(), Vec::new());
        for (ability, needs) in ABILITIES {
            let lacking: Vec<_> = needs.iter().copied().filter(|need| !self.held.contains(*need)).collect();
            match lacking.is_empty() {
                true => can.push(ability),
                false => cannot.push(format!("\ncannot {ability}: it lacks {}", lacking.join(", "))),
            }
        }
        format!("can {}{}", if can.is_empty() { "do nothing".into() } else { can.join("; ") }, cannot.concat())
    }
}
