//! A forge that refuses, or answers oddly.

use super::forge::{Forge, Kind};
use super::listener::reply;
use super::pull_requests::limited;
use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

on_each_forge!(an_unreadable_entry_hides_no_other, doctor_finds_a_missing_right_and_an_expiry);

fn an_unreadable_entry_hides_no_other(kind: Kind) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(kind, &mut site, "statuses: false");
    forge.state().lists_junk = true;
    site.repository.commit(&greeting("hi"));
    site.configure("");
    forge.propose(1, &limited(256));
    site.run("run --once").exits(0).says("an entry that cannot be read");
    forge.await_comment(1, "1 change to make");
}

fn doctor_finds_a_missing_right_and_an_expiry(kind: Kind) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(kind, &mut site, "");
    site.repository.commit("");
    site.configure("");
    if kind != Kind::Gitea {
        for (day, wanted) in [("2999-01-01", "ok forge"), ("2020-01-01", "warning forge")] {
            forge.state().expires = Some(day);
            assert_finds(&doctor(&site, ""), wanted, &format!("it expires at {day} 00:00 UTC"));
        }
    }
    assert_finds(&doctor(&site, ""), "ok forge", "takes the token");
    assert!(forge.state().statuses.is_empty());
    forge.state().is_read_only = true;
    assert_finds(&doctor(&site, ""), "failed forge", "the token needs");
}

#[test]
fn a_refused_token_is_not_sent_again_until_a_reload() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "");
    forge.state().refusals.push_back(reply(401, json!({ "message": "expired" })));
    let agent = site.settled(&greeting("hi"), "apply: auto, check: 50ms");
    until(|| agent.log(), |log| log.contains("issue a new one"));
    let commit = agent.push(&greeting("new"));
    agent.await_live(&commit);
    agent.await_more_passes(10);
    assert_eq!(forge.state().requests, 1);

    agent.signal(rustix::process::Signal::HUP);
    forge.await_status(&commit, "main", "success: Live");
}

#[test]
fn a_refused_comment_is_not_sent_again() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "statuses: false");
    forge.state().is_read_only = true;
    let agent = site.settled(&greeting("hi"), "apply: auto");
    forge.propose(1, &limited(256));
    forge.await_round(&agent);
    forge.await_round(&agent);
    assert_eq!((forge.state().writes, agent.events("pull request not planned").len()), (1, 1));
}
