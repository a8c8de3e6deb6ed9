//! Which facts a route or a command can change. `None` for one that is not known here.

use crate::model::names::{Domain, Site};
use crate::plan::{Invalidation, Topic};

/// First words of routes and commands that touch nothing that a manifest describes.
const UNRELATED: &str = "2fa access alert alerts assistant attention audit auth backup-destinations central cloud \
    compliance config console context deploy-keys diagnose dns ens github gitlab health integrations list log log-drains \
    logdrain logs managed-settings manifest map mcp monitor notifications notify operations passkey probe probes \
    registries registry scim secret-providers secrets self-backup sessions sources status stream streams support system \
    tags terminal token tunnel tunnels unknown-hosts upload uploads user views volume-backups waf web workspace workspaces";

pub fn of_route(site: &Site, path: &str) -> Option<Vec<Invalidation>> {
    let (site, words) = &locate(site, path)?;
    match words.as_slice() {
        // These are questions, or run what is configured already.
        ["cron", "preview"]
        | ["cron", _, "run"]
        | ["apps", "inspect"]
        | ["fleet", "sources", ..]
        | ["apps", _, "source", "plan"]
        | ["apps", _, "databases", _, _, "url"] => Some(Vec::new()),
        ["config", "approval-policy"] => Some(vec![Invalidation::One(site.clone(), Topic::ApprovalPolicy)]),
        ["apps"]
        | ["apps", "import" | "adopt" | "adopt-site"]
        | ["deploy" | "jobs" | "backups" | "recipes" | "deploy-freezes", ..]
        | ["tags", _, "deploy"] => Some(vec![Invalidation::Activity]),
        // These also reach what is listed apart from the application.
        ["apps", domain] | ["apps", domain, "apply"] => Some(of_whole_application(site, domain.parse().ok()?)),
        ["apps", domain, ..] => Some(vec![Invalidation::Application(site.clone(), domain.parse().ok()?)]),
        [first, ..] => of_subject(site, first),
        [] => None,
    }
}

/// The application, if this is the route of its variables.
pub fn variables_at(site: &Site, path: &str) -> Option<(Site, Domain)> {
    let (site, words) = locate(site, path)?;
    let ["apps", domain, "env"] = words.as_slice() else { return None };
    Some((site, domain.parse().ok()?))
}

/// The site that a path in this site's log leads to, and the words of the route there.
fn locate<'a>(site: &Site, path: &'a str) -> Option<(Site, Vec<&'a str>)> {
    let words: Vec<_> = path.strip_prefix("/api/")?.split(['/', '?']).collect();
    let (mut site, mut route) = (site.clone(), words.as_slice());
    loop {
        match route {
            ["v1", rest @ ..] => route = rest,
            ["nodes", node, "api", rest @ ..] => (site, route) = (Site(Some(node.parse().ok()?)), rest),
            _ => return Some((site, route.to_vec())),
        }
    }
}

/// `domain` is the command's argument of that name.
pub fn of_command(site: &Site, command: &str, domain: Option<Domain>) -> Option<Vec<Invalidation>> {
    let words: Vec<_> = command.split_whitespace().collect();
    match (words.as_slice(), domain) {
        ([.., "list" | "show" | "get" | "run"], _) => Some(Vec::new()),
        (["approvals" | "approval", "policy", ..], _) => of_route(site, "/api/config/approval-policy"),
        (["backup", "schedule", ..], _) => of_subject(site, "backup-schedules"),
        ([first @ ("cron" | "db" | "fleet"), ..], domain) => Some(
            of_subject(site, first)?
                .into_iter()
                .chain(domain.map(|domain| Invalidation::Application(site.clone(), domain)))
                .collect(),
        ),
        // Each scheduled backup is such a command.
        (["backup", ..], _) if !words.contains(&"restore") => Some(Vec::new()),
        (["delete" | "create" | "recipe", ..] | ["app", "apply"], Some(domain)) => {
            Some(of_whole_application(site, domain))
        }
        (_, Some(domain)) => Some(vec![Invalidation::Application(site.clone(), domain)]),
        ([first, ..], None) => of_subject(site, first),
        ([], None) => None,
    }
}

/// What the server does by itself, such as renewing a certificate.
pub fn of_own_doing(site: &Site, resource: &str) -> Vec<Invalidation> {
    let domain = resource.strip_prefix("app:").unwrap_or(resource).parse().ok();
    vec![domain.map_or(Invalidation::Activity, |domain| Invalidation::Application(site.clone(), domain))]
}

fn of_whole_application(site: &Site, domain: Domain) -> Vec<Invalidation> {
    vec![
        Invalidation::Application(site.clone(), domain),
        Invalidation::One(site.clone(), Topic::Backups),
        Invalidation::One(site.clone(), Topic::CronJobs),
    ]
}

fn of_subject(site: &Site, word: &str) -> Option<Vec<Invalidation>> {
    let topics: &[Topic] = match word {
        "databases" | "db" => return Some(vec![Invalidation::Databases(site.clone())]),
        "teams" | "team" | "project" | "environment" | "variables" => {
            return Some(vec![Invalidation::Places(site.clone())]);
        }
        "approvals" | "approval" => return Some(vec![Invalidation::Activity]),
        "cron" => &[Topic::CronJobs],
        "backup-schedules" => &[Topic::Backups],
        "nodes" | "node" | "fleet" => &[Topic::Nodes, Topic::Placements, Topic::HostAccess, Topic::Permissions],
        "sites" | "site" | "certs" | "cert" => &[Topic::WebSites],
        "services" | "service" | "docker" => &[Topic::Applications],
        word if UNRELATED.split_whitespace().any(|known| known == word) => &[],
        _ => return None,
    };
    Some(topics.iter().map(|topic| Invalidation::One(site.clone(), topic.clone())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HERE: &Site = &Site::HERE;

    fn application(site: &Site) -> Option<Vec<Invalidation>> {
        Some(vec![Invalidation::Application(site.clone(), "a.test".parse().unwrap())])
    }

    #[test]
    fn a_route_names_what_to_read_again_on_its_own_site() {
        let node = Site(Some("web-2".parse().unwrap()));
        assert_eq!(of_route(HERE, "/api/v1/apps/a.test/env"), application(HERE));
        assert_eq!(of_route(HERE, "/api/nodes/web-2/api/apps/a.test/limits"), application(&node));
        assert_eq!(
            of_route(&node, "/api/cron/x/disable"),
            Some(vec![Invalidation::One(node.clone(), Topic::CronJobs)])
        );
        assert_eq!(
            [of_route(HERE, "/api/cron/preview"), of_route(HERE, "/api/auth/login")],
            [Some(vec![]), Some(vec![])]
        );
    }

    #[test]
    fn a_command_names_what_to_read_again() {
        let domain = || "a.test".parse().ok();
        assert_eq!(of_command(HERE, "env set", domain()), application(HERE));
        assert_eq!(
            of_command(HERE, "backup schedule create", domain()),
            Some(vec![Invalidation::One(Site::HERE, Topic::Backups)])
        );
        assert_eq!(of_command(HERE, "backup create", domain()), Some(vec![]));
    }

    #[test]
    fn what_is_not_known_is_not_guessed() {
        assert_eq!(
            [of_route(HERE, "/api/novelty"), of_route(HERE, "other"), of_route(HERE, "/api/apps/%/env")],
            [None, None, None]
        );
        assert_eq!([of_command(HERE, "env set", None), of_command(HERE, "", None)], [None, None]);
    }
}
