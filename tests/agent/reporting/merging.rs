//! It is the merged result that is planned.

use super::forge::{Forge, Kind};
use super::pull_requests::limited;
use crate::rig::*;

fn manifest(memory: u32, schedule: &str) -> String {
    format!("{}\n# The jobs.\n\ncron: [{{name: job, command: /bin/true, schedule: {schedule}}}]\n", limited(memory))
}

#[test]
fn both_sides_changes_are_planned_and_a_conflict_is_named() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "");
    site.repository.write("docs/a.md", "a\n");
    site.repository.write("docs/b.md", "b\n");
    let agent = site.settled(&manifest(128, "daily"), "apply: auto");
    forge.propose_change(1, |repository| {
        repository.write("docs/a.md", "theirs\n");
        repository.commit(&manifest(256, "daily"));
    });
    let conflicting = forge.propose_change(2, |repository| {
        repository.git("rm -q docs/b.md");
        repository.commit(&manifest(128, "hourly"));
    });
    site.repository.write("docs/b.md", "ours\n");
    agent.await_live(&agent.push(&manifest(128, "weekly")));

    let comment = forge.await_comment(2, "conflicts with the branch");
    assert!(comment.contains("- `docs/b.md`\n- `noust-manifest.yaml`\n"), "{comment}");
    forge.await_status(&conflicting, "plan/main", "failure: ");
    forge.await_round(&agent);
    // Its head alone would put the schedule back.
    let comment = forge.await_comment(1, "1 change to make");
    assert!(comment.contains("128 → 256") && !comment.contains("cron"), "{comment}");
}

#[test]
fn an_unusable_pull_request_harms_neither_the_others_nor_the_target() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "");
    let agent = site.settled(&greeting("hi"), "apply: auto");
    forge.propose(1, &limited(256));
    forge.propose_change(2, |repository| {
        repository.git("checkout -q --orphan unrelated");
        repository.commit(&limited(512));
    });
    forge.propose_change(3, |repository| {
        repository.git("config core.compression 0");
        let mut noise = vec![0; 17 << 20];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        std::fs::write(repository.path.join("noise"), noise).unwrap();
        repository.commit(&limited(512));
    });
    forge.propose_change(4, |repository| {
        repository.git("rm -q noust-manifest.yaml");
        std::os::unix::fs::symlink("../../token", repository.path.join("noust-manifest.yaml")).unwrap();
        repository.git("add -A");
        repository.git("commit -qm link");
    });
    // The forge lists it, and has no ref for it.
    forge.state().pulls.entry(5).or_default().head = "a".repeat(40);
    agent.announce();

    forge.await_comment(1, "256");
    forge.await_comment(2, "shares no history");
    forge.await_comment(3, "over 16 MiB");
    forge.await_comment(4, "leads outside the repository");
    agent.await_live(&agent.push(&greeting("still")));
    assert_eq!(agent.metric("fetches_total{repository='infra',result='failure'}"), 0.0);
    assert!(agent.metric("pull_request_plans_total{repository='infra',result='failure'}") > 0.0);
}
