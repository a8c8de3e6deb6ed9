//! On GitLab, a status belongs to a pipeline.

use super::forge::{Forge, Kind};
use super::pull_requests::limited;
use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

#[test]
fn a_status_goes_to_its_branchs_pipeline_and_is_finished_there() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::GitLab, &mut site, "plans: false");
    let commit = site.repository.commit(&greeting("new"));
    let run_pipeline = |reference| forge.state().gitlab.run_pipeline(&commit, reference);
    let (of_branch, of_tag) = (run_pipeline("main"), run_pipeline("v1"));
    site.configure("branch: null");
    let agent = site.start();
    forge.await_status(&commit, "main", "pending: Waiting");
    until(|| agent.events("status set"), |set| !set.is_empty());

    let scheduled = run_pipeline("main");
    server.set_variable("GREETING", "new");
    server.post("/apps/hello.test/restart", Value::Null);
    forge.await_status(&commit, "main", "success: Live");
    let last_state = |id: usize| forge.state().gitlab.pipelines[id].states.last().cloned();
    assert_eq!([of_branch, of_tag, scheduled].map(last_state), [Some("success".into()), None, None]);
}

#[test]
fn a_plans_status_joins_the_merge_requests_pipeline() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::GitLab, &mut site, "");
    site.repository.commit(&greeting("hi"));
    site.configure("");
    let (head, untested) = (forge.propose(1, &limited(256)), forge.propose(2, &limited(512)));
    for (commit, reference) in [(&head, "refs/merge-requests/1/head"), (&head, "other"), (&untested, "other")] {
        forge.state().gitlab.run_pipeline(commit, reference);
    }
    site.run("run --once").exits(0);
    let state = forge.state();
    let mut told: Vec<_> =
        state.gitlab.pipelines.iter().filter(|one| !one.states.is_empty()).map(|one| &one.reference).collect();
    told.sort();
    assert_eq!(told, ["main", "refs/merge-requests/1/head", "topic"]);
}

#[test]
fn a_protected_branch_is_asked_once_and_holds_no_other_up() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::GitLab, &mut site, "plans: false");
    forge.state().gitlab.protected = Some("main");
    let commit = site.repository.commit(&greeting("hi"));
    site.repository.git("branch open");
    site.configure_targets(&[("main", "check: 50ms"), ("open", "branch: open")], "");
    assert_finds(&doctor(&site, ""), "failed forge", "may not merge into main");

    let agent = site.start();
    forge.await_status(&commit, "open", "success: Live");
    let refused = || agent.events("could not set a commit's status");
    assert!(until(refused, |refused| !refused.is_empty())[0].to_string().contains("the role Maintainer"));
    agent.await_more_passes(10);
    assert_eq!((forge.state().writes, refused().len()), (2, 1));

    site.repository.git("checkout -q open");
    forge.await_status(&agent.push(""), "open", "success: Live");
}

#[test]
fn doctor_warns_that_a_plan_can_pass_for_a_pipeline() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::GitLab, &mut site, "");
    site.repository.commit("");
    site.configure("apply: auto");
    assert!(doctor(&site, "").iter().all(|check| check["status"] == "ok"));
    forge.state().gitlab.pipelines_must_succeed = true;
    assert_finds(&doctor(&site, ""), "warning forge", "Pipelines must succeed");
}
