use insta::assert_snapshot;

use super::fixture::{Fixture, application, plan};
use super::server::{SOURCE, Server, a_test, by_name, facts, name, names, running};
use crate::model::secret::Secret;
use crate::plan::facts::{Application, Code};
use crate::plan::{Seed, Write};

fn of_commit(application: Application) -> Server {
    let code = Code { image: None, live: vec![name("aaaaaaa")], built: vec![name("aaaaaaa"), name("bbbbbbb")] };
    Server::having(application).with(facts![Code(a_test(), None) => code, DeploysItself(a_test()) => false])
}

fn of_image(live: &[&str]) -> Server {
    let source = Some(Secret::new("registry.test/a:1.0"));
    let live = live.iter().map(|revision| name(revision)).collect();
    let code = Code { image: Some("registry.test/a".into()), live, built: Vec::new() };
    of_commit(Application { r#type: "container".into(), source, ..running() })
        .with(facts![Code(a_test(), None) => code])
}

#[test]
fn a_commit_that_the_server_has_seen_needs_no_trial_and_is_built_anew() {
    let server = of_commit(running())
        .with(facts![Head(Some(a_test()), Secret::new(SOURCE), Some("main".into())) => Some(name("ccccccc"))]);
    let with_limits =
        |commit: &str| plan(&application(&format!("revision: {commit}, limits: {{tasks_max: 64}}")), &server);
    assert_snapshot!(with_limits("bbbbbbb"), @r#"
    app.limits a.test: limits.tasks_max: 64
      write: {"Limits":{"tasks_max":64}}
    app.revision a.test: revision: aaaaaaa → bbbbbbb
      after: app.limits a.test
      write: {"Revision":{"Deploy":{"revision":"bbbbbbb","passes_pause":false,"builds_anew":true}}}
    "#);
    assert_snapshot!(with_limits("ccccccc"), @r#"
    app.limits a.test: limits.tasks_max: 64
      write: {"Limits":{"tasks_max":64}}
    app.revision a.test: revision: aaaaaaa → ccccccc
      after: app.limits a.test
      write: {"Revision":{"Deploy":{"revision":"ccccccc","passes_pause":false,"builds_anew":false}}}
    "#);
    assert_snapshot!(with_limits("ddddddd"), @r#"
    app.revision a.test: trial_build: ddddddd
      write: {"Revision":{"TrialBuild":"ddddddd"}}
    app.limits a.test: limits.tasks_max: 64
      after: app.revision a.test
      write: {"Limits":{"tasks_max":64}}
    app.revision a.test: revision: aaaaaaa → ddddddd
      after: app.revision a.test
      after: app.limits a.test
      write: {"Revision":{"Deploy":{"revision":"ddddddd","passes_pause":false,"builds_anew":false}}}
    "#);
}

#[test]
fn a_kept_release_is_built_anew_though_the_plan_changes_no_setting() {
    assert_snapshot!(plan(&application("revision: bbbbbbb"), &of_commit(running())), @r#"
    app.revision a.test: revision: aaaaaaa → bbbbbbb
      write: {"Revision":{"Deploy":{"revision":"bbbbbbb","passes_pause":false,"builds_anew":true}}}
    "#);
}

#[test]
fn an_unknown_commit_is_tried_before_another_application_is_deployed() {
    let b_test = || name("b.test");
    let server = of_commit(running()).with(facts![
        Applications => by_name([("a.test", running()), ("b.test", running())]),
        Code(b_test(), None) => Code { image: None, live: vec![name("aaaaaaa")], built: Vec::new() },
        DeploysItself(b_test()) => false,
        Pause(b_test()) => None,
        Head(Some(b_test()), Secret::new(SOURCE), Some("main".into())) => Some(name("ccccccc")),
    ]);
    let steps = |revision: &str| {
        let manifest =
            format!("applications: [{{domain: a.test, revision: {revision}}}, {{domain: b.test, revision: ddddddd}}]");
        let changes = Fixture::of(&manifest).plan(&server).changes;
        Vec::from_iter(changes.iter().map(|change| format!("{} {}", change.differences[0].field, change.resource)))
    };
    assert_eq!(steps("bbbbbbb"), ["trial_build b.test", "revision a.test", "revision b.test"]);
    assert_eq!(steps("aaaaaaa"), ["revision b.test"]);
}

#[test]
fn a_revision_is_deployed_though_its_source_is_ignored_and_differs() {
    let fixture =
        Fixture::of(&application("source: 'https://mirror.test/a.git', revision: ddddddd")).ignoring("source");
    assert_snapshot!(fixture.snapshot(&of_commit(running())), @r#"
    app.revision a.test: revision: aaaaaaa → ddddddd
      write: {"Revision":{"Deploy":{"revision":"ddddddd","passes_pause":false,"builds_anew":false}}}
    "#);
}

#[test]
fn a_strangers_commit_is_not_looked_for() {
    let mut fixture = Fixture::of(&application("revision: ddddddd, limits: {tasks_max: 64}"));
    fixture.untrusted = true;
    assert!(fixture.plan(&of_commit(running())).changes[0].is_trial_build());
}

#[test]
fn an_image_runs_under_its_tag_and_its_digest_and_under_no_abbreviation() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let at = |revision: &str| application(&format!("type: container, source: registry.test/a, revision: '{revision}'"));
    for revision in ["abcdef12", &digest] {
        assert_eq!(Fixture::of(&at(revision)).plan(&of_image(&["abcdef12", &digest])).changes, []);
    }
    assert_snapshot!(plan(&at("abcdef1"), &of_image(&["abcdef12", &digest])), @r#"
    app.revision a.test: revision: abcdef12 → abcdef1
      write: {"Revision":{"Deploy":{"revision":"abcdef1","image":"registry.test/a","passes_pause":false,"builds_anew":false}}}
    "#);
    let creation = Fixture::of(&at("1.0")).plan(&Server::empty().with(facts![Types => names(["container"])]));
    let Write::Create(new) = &creation.changes[0].write else { panic!("{creation:?}") };
    assert_eq!(new.seed, Seed::Image("registry.test/a:1.0".into()));
}

#[test]
fn what_has_no_revisions_is_blocked() {
    let upload = Server::having(Application { source: Some(Secret::new("upload:1")), ..running() });
    let upload = upload.with(facts![Code(a_test(), None) => Code::default()]);
    assert_snapshot!(plan(&application("revision: aaaaaaa"), &upload), @"[blocked] a.test: is deployed neither from git nor from a registry, so it has no revisions: remove `revision`");
}
