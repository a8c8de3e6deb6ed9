//! `promote` carries exactly what was tested, and nothing that was not.

use super::capturing::{file, merge};
use crate::rig::*;

#[test]
fn the_verified_revision_is_promoted_with_its_tag_and_no_other_is() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let first = server.head_commit("hello", "main");
    let [tested, untested] = [(); 2].map(|()| server.push_application_commit("main"));
    let configure = |span: &str| {
        let testing = format!("apply: auto, environment: staging, verify: {{for: {span}}}");
        site.configure_targets(&[("main", &testing), ("live", "apply: auto, environment: production")], "");
    };
    let manifest = |staging: &str, production: &str| {
        format!(
            "environments:\n  staging:\n    name: hello\n    code: {staging}\n  production:\n    name: live\n    code: {production}\n\
             applications: [{{id: app, domain: '{{{{ name }}}}.test', {HELLO}, revision: '{{{{ code }}}}'}}]\n"
        )
    };
    configure("10ms");
    let (commit, agent) =
        (site.repository.commit(&manifest(&format!("{tested} # v2"), &format!("{first} # v1"))), site.start());
    agent.await_live(&commit);

    merge(&site, &site.run("promote main live").exits(0).says("revision of live.test, in noust-manifest.yaml"));
    let both = format!("{tested} # v2");
    assert_eq!(file(&site, "noust-manifest.yaml"), format!("version: 1\n{}", manifest(&both, &both)));
    site.run("sync live --wait").exits(0);
    assert_eq!(server.live_commit("live.test"), tested[..7]);
    assert_eq!(site.run("promote main live").exits(0).says("already").stdout, "");

    configure("1h");
    until(|| agent.events("configuration reloaded"), |reloads| !reloads.is_empty());
    agent.push(&manifest(&untested, &both));
    agent.await_status(json!({ "verifying": ["hello.test"] }));
    assert_eq!(site.run("promote main live").exits(1).says("on main, hello.test is still being verified").stdout, "");
    site.run("promote main main").exits(1).says("two different targets");
    site.run("promote main live --app other.test").exits(1).says("no `revision` for other.test");
}

#[test]
fn applications_with_other_domains_are_paired_by_their_source() {
    let (staging, production) = (Server::simulated(), Server::simulated());
    let site = Site::new(&staging);
    let tested = staging.head_commit("hello", "main");
    site.configure_targets(
        &[("main", "apply: auto"), ("live", "server: second, path: live.yaml")],
        &site.second_server(&production),
    );
    let live = |revision: &str| {
        format!(
            "version: 1\napplications:\n- {{domain: shop.test{revision}, {HELLO}}}\n- {{domain: site.test, {SITE}}}\n"
        )
    };
    site.repository.write("live.yaml", &live(""));
    let (commit, agent) = (
        site.repository.commit(&hello(&format!("source: 'git://127.0.0.1/hello.git', revision: {tested}"))),
        site.start(),
    );
    agent.await_live(&commit);
    merge(&site, &site.run("promote main live --app shop.test").exits(0));
    assert_eq!(file(&site, "live.yaml"), live(&format!(", revision: {tested}")));
}

#[test]
fn a_shared_source_or_an_ignored_revision_promotes_nothing_untested() {
    let (staging, production) = (Server::simulated(), Server::simulated());
    let site = Site::new(&staging);
    let tested = staging.head_commit("hello", "main");
    let configure = |keys: &str| {
        let targets = [("main", keys), ("live", "server: second, path: live.yaml")];
        site.configure_targets(&targets, &site.second_server(&production));
    };
    configure("apply: auto");
    let live = format!("- {{domain: shop.test, id: shop, {HELLO}}}\n- {{domain: legacy.test, {HELLO}}}\n");
    site.repository.write("live.yaml", &format!("version: 1\napplications:\n{live}"));
    let commit =
        site.repository.commit(&hello(&format!("id: shop, source: 'git://127.0.0.1/hello.git', revision: {tested}")));
    let agent = site.start();
    agent.await_live(&commit);
    agent.await_target("live", json!({ "planned": { "id": commit } }));
    let partial = site.run("promote main live").exits(2).says("revision of shop.test, in live.yaml");
    let patch = partial.says("revision of legacy.test: only its source pairs it, and shop.test has").stdout;
    assert_eq!(patch.matches(&tested).count(), 1, "{patch}");

    configure("apply: auto, ignore: [{application: hello.test, fields: [revision]}]");
    until(|| agent.events("configuration reloaded"), |reloads| !reloads.is_empty());
    site.run("sync main --wait").exits(0);
    site.run("promote main live --app shop.test").exits(1).says("main ignores the revision of hello.test");
}

#[test]
fn a_deployment_by_hand_is_captured_without_the_former_tag() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let (first, hotfix) = (server.head_commit("hello", "main"), server.push_application_commit("main"));
    let manifest =
        |revision: &str| format!("applications:\n- domain: hello.test\n  ssl: false\n  revision: {revision}\n");
    let agent = site.settled(&manifest(&format!("'{first}' # v1")), "apply: auto, heal: false");
    server.post("/apps/hello.test/deploy", json!({ "commit": hotfix }));
    server.await_idle();
    let commit = merge(&site, &site.run("capture").exits(0));
    assert_eq!(file(&site, "noust-manifest.yaml"), format!("version: 1\n{}", manifest(&format!("'{hotfix}'"))));
    agent.announce();
    agent.await_status(json!({ "live": true, "planned": { "id": commit } }));
    assert_eq!(server.deployments("hello.test"), 2);
}
