//! New tags and commits of an application become pull requests.

use std::fs;

use super::proposals::await_reason;
use crate::reporting::forge::Kind;
use crate::reporting::hosting::Hosting;
use crate::rig::*;

/// The code of `hello.test`, as the repository `shop`.
struct Code(Repository);

impl Code {
    fn commit(&self) -> String {
        self.0.write("file", &fastrand::u64(..).to_string());
        self.0.git("commit -q -m code");
        self.0.git("rev-parse HEAD")
    }

    fn release(&self, tag: &str) -> String {
        let commit = self.commit();
        self.0.git(&format!("tag -a -m release {tag}"));
        commit
    }
}

fn pinned(revision: &str) -> String {
    format!("applications:\n  - domain: hello.test\n    ssl: false\n    revision: '{revision}'\n")
}

/// The target only reports, so no server needs the code.
fn start<'a>(site: &'a Site, follows: &str) -> Agent<'a> {
    site.configure(&format!("updates: [{{application: hello.test, repository: shop, {follows}}}]"));
    site.add_repository("shop", "url: shop, poll: 1h");
    site.start()
}

#[test]
fn a_tag_is_proposed_once_and_never_an_older_one() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let (hosting, code) = (Hosting::of(Some(Kind::GitLab), &mut site), Code(Repository::create(site.path("shop"))));
    code.release("v1.0.0");
    // A fix on a branch of its own is no ancestor of what follows it.
    code.0.git("checkout -q -b maintenance");
    let fix = code.release("v1.0.1");
    code.0.git("checkout -q main");
    site.repository.commit(&pinned(&fix));
    let agent = start(&site, "semver: ^1");

    let first = code.release("v1.1.0");
    agent.announce_to("shop");
    assert!(hosting.await_adding(&site, &first).body.contains("hello.test"));
    let second = code.release("v1.2.0");
    code.release("v2.0.0");
    agent.announce_to("shop");
    let pull = hosting.await_adding(&site, &second);
    let added = hosting.changes(&site, &pull).remove(1);
    assert!(pull.number == 1 && added.ends_with("# v1.2.0"), "{added}");
    hosting.merge(&site, &pull);
    agent.await_fetch();

    code.0.git("tag -d v1.2.0");
    agent.announce_to("shop");
    await_reason(&agent, "is at v1.1.0, which is not known to be newer");

    // What was merged and then reverted is not offered again, even by an agent that has lost its store.
    code.0.git(&format!("tag v1.2.0 {second}"));
    drop(agent);
    fs::remove_dir_all(site.path("state")).unwrap();
    site.repository.commit(&pinned(&fix));
    let agent = site.start();
    await_reason(&agent, "v1.2.0 was proposed before");
    hosting.await_states(&["merged"]);
    let third = code.release("v1.3.0");
    agent.announce_to("shop");
    assert_eq!(hosting.await_adding(&site, &third).number, 2);

    agent.push(&pinned(&third));
    hosting.await_states(&["merged", "closed"]);
}

#[test]
fn a_branch_is_followed_forwards_only() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let (hosting, code) = (Hosting::of(Some(Kind::Gitea), &mut site), Code(Repository::create(site.path("shop"))));
    let (older, newer) = (code.commit(), code.commit());
    site.repository.commit(&greeting("hi"));
    let agent = start(&site, "branch: main");
    let pull = hosting.await_adding(&site, &newer);
    assert!(pull.body.contains("had no revision"), "{pull:?}");
    hosting.merge(&site, &pull);
    agent.await_fetch();

    code.0.git(&format!("reset -q --hard {older}"));
    agent.announce_to("shop");
    await_reason(&agent, "not known to be newer");
    hosting.await_states(&["merged"]);

    code.0.git(&format!("reset -q --hard {newer}"));
    let newest = code.commit();
    drop(agent);
    site.run("run --once");
    assert_eq!(hosting.await_adding(&site, &newest).number, 2);
}

#[test]
fn the_branch_that_it_proposes_to_is_not_followed_under_any_name() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let hosting = Hosting::of(Some(Kind::GitHub), &mut site);
    site.repository.commit(&greeting("hi"));
    let configure = |keys: &str| {
        site.configure(&format!("{keys}, updates: [{{application: hello.test, repository: shop, branch: main}}]"));
        site.add_repository("shop", site.source.split(", forge").next().unwrap());
    };
    configure("branch: main");
    site.run("run --once").exits(1).says("each merge would call for the next");
    // Only the forge knows which the default branch is.
    configure("branch: null");
    await_reason(&site.start(), "each merge would call for the next");
    assert_eq!(hosting.pull_requests(), []);
}
