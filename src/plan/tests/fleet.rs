//! What a central holds: its servers, placements and projects.

use insta::assert_snapshot;

use super::fixture::{application, plan};
use super::server::*;
use crate::model::names::Site;
use crate::plan::facts::Node;

fn central() -> Server {
    let node = Node { team: None, labels: by_name([("zone", "north".into())]) };
    Server::empty().with(facts![
        Nodes => by_name([("web", node)]),
        Placements => by_name([]),
        Teams => names(["acme"]),
        Projects => [].into(),
    ])
}

#[test]
fn a_server_gets_its_team_and_keeps_its_other_labels() {
    assert_snapshot!(plan("servers: [{name: web, team: acme, labels: {tier: front}}]", &central()), @r#"
    server.team web: team: acme
      write: {"NodeTeam":"acme"}
    server.labels web: labels.tier: front
      write: {"NodeLabels":{"tier":"front","zone":"north"}}
    "#);
}

#[test]
fn a_placement_waits_for_all_its_servers() {
    assert_snapshot!(plan("placements: [{domain: a.test, servers: [web]}]", &central()), @r#"
    placement.set a.test: domain: a.test; servers: web
      write: {"Placement":{"nodes":["web"],"labels":{},"rollback_on_failure":true}}
    "#);
    assert_snapshot!(plan("placements: [{domain: a.test, servers: [web, other]}]", &central()), @"
    in sync
    [warning] other: is not managed by this server, so what the manifest puts on it waits: see `noust node add`
    ");
}

#[test]
fn a_project_comes_with_production_and_other_environments_follow() {
    let manifest = "projects: [{team: acme, project: shop, environments: [production, staging]}]";
    assert_snapshot!(plan(manifest, &central()), @r#"
    project.create acme/shop: project: shop
      write: {"Project":{"team":"acme","project":"shop","name":"shop"}}
    environment.create acme/shop/staging: environment: staging
      after: project.create acme/shop
      write: {"Environment":{"team":"acme","project":"shop","environment":"staging"}}
    "#);
}

#[test]
fn an_application_on_a_node_is_planned_from_the_facts_of_that_node() {
    let of_node = facts![
        Permissions => names(["root_equivalent"]),
        HostAccess => false,
        ActiveJobs => Vec::new(),
        Freezes => Vec::new(),
        Applications => by_name([("a.test", running())]),
        WebSites => by_name([]),
        Backups => by_name([]),
        Calendar(name("daily")) => Ok(DAILY.into()),
    ];
    let server = central().with_on(&Site(Some(name("web"))), of_node);
    assert_snapshot!(plan(&application("server: web, backups: {schedule: daily}"), &server), @r#"
    app.backups web:a.test: backups.schedule: daily
      write: {"Backups":{"calendar":"daily","retention_count":7,"retention_days":30,"include_databases":true,"kept":{}}}
      lacks: host access (on the node: `noust fleet access --level admin --host-access on`)
    "#);
}
