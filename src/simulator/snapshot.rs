//! The configured state as one comparable value.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::simulator::resources::applications::Application;
use crate::simulator::server::Server;

pub fn take(server: &Server) -> Value {
    let projects = server.teams.projects().map(|(team, slug, project)| (format!("{team}/{slug}"), project));
    let databases = server.databases.existing().map(|(engine, name)| format!("{}/{name}", engine.name()));
    json!({
        "teams": each(&server.teams.0, |team| json!({ "name": team.name })),
        "projects": projects.collect::<BTreeMap<_, _>>(),
        "shared_variables": server.shared_variables,
        "applications": each(&server.applications, application),
        "databases": databases.collect::<Vec<_>>(),
        "backups": server.backups,
        "cron": server.cron,
        "nodes": each(&server.fleet.nodes, |node| json!({ "team": node.team, "labels": node.labels })),
        "placements": server.placements,
    })
}

fn application(application: &Application) -> Value {
    let links = application.links.iter().map(|link| {
        let settings = json!({ "env_var": link.env_var, "extra_vars": link.extra_vars });
        (format!("{}/{}", link.engine.name(), link.database), settings)
    });
    json!({
        "type": application.kind,
        "source": application.source,
        "branch": application.branch,
        "deployed_branch": application.active_release().map(|release| &release.commit.branch),
        "status": application.status(),
        "standby": application.standby,
        "port": application.port,
        "team": application.place.team,
        "project": application.place.project,
        "environment": application.place.environment,
        "limits": application.limits,
        "health": application.health,
        // As written, so that a reference does not change with what it refers to.
        "variables": each(&application.variables, |variable| json!(variable.written)),
        "files": application.files(),
        "declared": application.declared,
        "domains": application.aliases,
        "databases": links.collect::<BTreeMap<_, _>>(),
    })
}

fn each<T>(items: &BTreeMap<String, T>, describe: impl Fn(&T) -> Value) -> Value {
    items.iter().map(|(name, item)| (name.clone(), describe(item))).collect()
}
