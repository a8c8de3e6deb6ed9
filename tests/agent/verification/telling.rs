//! Who hears of a failure, and what they hear.

use super::*;
use crate::reporting::forge::{Forge, Kind};
use crate::reporting::receivers::Receivers;

#[test]
fn a_notice_the_history_and_the_page_say_what_happened_and_mask_what_git_never_named() {
    let (server, receivers) = (Server::simulated(), Receivers::start());
    server.restart_with("PASSWORD", &format!("by-hand-{MARKER}"));
    let site = Site::new(&server);
    receivers.configure(
        &site,
        &[("main", ROLLS_BACK)],
        &[("all", "events: [failed, recovered]"), ("chat", "kind: slack, events: [failed]")],
    );
    let (first, agent) = (site.repository.commit(&good()), site.start());
    agent.await_live(&first);
    let bad = agent.push(&crashing());
    await_broken(&agent, &bad, "rolled_back");

    let (failed, logged) =
        (format!("hello.test failed on {}: it exited with status 1", &bad[..7]), "signing in with ***");
    let told =
        json!({ "commit": bad, "back_to": first, "put_back": ["env.EXIT_AFTER", "env.GREETING"], "not_put_back": [] });
    assert_has(&receivers.await_events("all", "failed"), json!({ "commit": { "id": bad }, "broken": told }));
    let chat = receivers.await_requests("chat", 1)[0].text().to_owned();
    for text in [chat, site.run("history").stdout, site.run("sync --wait").exits(1).stdout, agent.get("/targets/main")]
    {
        for words in [&failed, &first[..7], "put back: env.EXIT_AFTER, env.GREETING", logged] {
            assert!(text.contains(words), "{words:?} is not in {text}");
        }
    }
    agent.await_status(json!({ "planned": { "id": agent.push(&crashing()) } }));
    agent.push(&good());
    receivers.await_events("all", "failed recovered");
}

#[test]
fn a_log_that_the_token_may_not_read_does_not_hold_the_rollback_up() {
    let server = Server::simulated();
    server.restart_with("PASSWORD", &format!("by-hand-{MARKER}"));
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    server.simulator().inject(Fault::new(Effect::Status(403, "forbidden", "no")).path("/logs"));
    assert_eq!(await_broken(&agent, &agent.push(&crashing()), "rolled_back")["log"], json!([]));
}

#[test]
fn the_commit_is_pending_until_it_is_verified_and_fails_with_the_reason() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::GitHub, &mut site, "plans: false");
    let agent = site.settled(&good(), ROLLS_BACK);
    let bad = agent.push(&with("GREETING: slow, LISTEN_AFTER: '600'"));
    forge.await_status(&bad, "main", "pending: Being verified");
    let failure =
        format!("failure: Failed: hello.test failed on {}: it runs, but does not answer. Rolled back to", &bad[..7]);
    forge.await_status(&bad, "main", &failure);
    forge.await_status(&agent.push(&good()), "main", "success: Live");
}
