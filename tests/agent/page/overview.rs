//! The first page, with many targets.

use super::{await_text, commit, limited, text_of};
use crate::rig::*;

fn listed(agent: &Agent, route: &str) -> Vec<String> {
    let html = agent.get(route);
    html.split(r#"id="target-"#).skip(1).map(|rest| rest.split('"').next().unwrap().into()).collect()
}

#[test]
fn among_a_hundred_targets_the_worst_comes_first_and_any_can_be_found() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.write("empty.yaml", "version: 1\n");
    commit(&site, "Start", &limited(512));
    let names: Vec<_> = (0..99).map(|number| format!("idle-{number:02}")).collect();
    let mut targets: Vec<_> = names.iter().map(|name| (name.as_str(), "path: empty.yaml")).collect();
    targets.push(("zebra", "apply: approve"));
    site.configure_targets(&targets, "");
    let agent = site.start();
    await_text(&agent, "/", &["zebra needs approval", "All 100 Needs you 1 Live 99", "1 to 30 of 100"]);

    assert_eq!(listed(&agent, "/")[..2], ["zebra", "idle-00"]);
    assert_eq!(listed(&agent, "/").len(), 30);
    assert_eq!(listed(&agent, "/?page=4").last().unwrap(), "idle-98");
    assert_eq!(listed(&agent, "/?show=attention"), ["zebra"]);
    assert_eq!(listed(&agent, "/?q=HELLO.test"), ["zebra"]);
    assert_eq!(listed(&agent, "/?q=idle-9&show=live").len(), 9);
    site.run("suspend idle-50").exits(0);
    assert_eq!(listed(&agent, "/?show=paused"), ["idle-50"]);
    let nothing = agent.get("/?q=%22%3E%3Cimg%3E");
    assert!(text_of(&nothing).contains("No target matches") && !nothing.contains("<img"), "{nothing}");
}

#[test]
fn a_promotion_shows_which_commit_is_where_and_what_it_waits_for() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.write("staging.yaml", "version: 1\n");
    let id = commit(&site, "Start", &limited(512));
    let production = "apply: auto, after: {target: staging, for: 1h}";
    site.configure_targets(&[("production", production), ("staging", "apply: auto, path: staging.yaml")], "");
    let agent = site.start();
    let commit = format!("{} Start by Web team", &id[..7]);
    let picture =
        format!("staging Live At {commit} production Waiting after staging for 1h Next {commit} Due in 59 min");
    for route in ["/", "/targets/staging", "/targets/production"] {
        await_text(&agent, route, &[&picture]);
    }
}
