//! An incident and a release, with only a browser and an operator's token.

use super::browser::Browser;
use super::looks::portray_as_it_is;
use super::{HOSTILE, OPERATOR, add_operator, commit_as, set_viewers};
use crate::rig::*;

#[test]
#[ignore = "run by tests/real"]
fn on_the_simulator() {
    find_what_broke_and_who_did_it_then_suspend_reject_and_approve(Backend::Simulated);
}

#[test]
#[ignore = "run by tests/real"]
fn on_a_real_server() {
    find_what_broke_and_who_did_it_then_suspend_reject_and_approve(Backend::Real);
}

fn find_what_broke_and_who_did_it_then_suspend_reject_and_approve(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    commit_as(&site, "Web team", "Greet", &greeting("hi"));
    site.configure_targets(&[("production", "apply: approve, check: 2s")], "");
    add_operator(&site, "targets: ['prod*'], may: [approve, reject, suspend]");
    site.write("viewer", "for-the-viewers");
    set_viewers(&site, "token: {from_file: viewer}");
    let agent = site.start();
    let browser = Browser::start();
    let kind = if server.lab().is_some() { "real" } else { "simulated" };
    let portray = |name: &str| portray_as_it_is(&browser, &format!("incident-{kind}-{name}"));
    browser.sign_in(&agent, OPERATOR);
    browser.await_text("h1", "Everything is in sync and live");

    server.set_variable("GREETING", "by hand");
    let actor = server.get("/audit?action=api.patch&limit=1")["items"][0]["actor"].take();
    server.post("/apps/hello.test/stop", Value::Null);
    browser.await_text("h1", "production is not live");
    browser.await_text(".card", "hello.test: is stopped");
    browser.click(".card .chips a");
    browser.await_text("h1", "hello.test: unhealthy");
    browser.await_text(".stack", &format!("hello.test was changed by {}", actor.as_str().unwrap()));
    portray("application");

    browser.click("nav a[href$='production']");
    browser.act(".hero .suspend", HOSTILE);
    browser.await_text("#advice-Suspended", &format!("by oncall: {HOSTILE}"));
    server.post("/apps/hello.test/start", Value::Null);

    commit_as(&site, "O'Hara & \"Sons\"", HOSTILE, &greeting("wrong"));
    agent.announce();
    browser.await_text("#plan header", HOSTILE);
    browser.act(".advice .resume", "it runs again");
    browser.await_text("#receipt", "Resume production: done");
    browser.act("#approval .reject", "not that greeting");
    browser.await_text("h1", "production has a rejected plan");
    portray("rejected");

    // It starts slowly, so that a real job lasts for more than one update of the page.
    let fix = greeting("welcome")
        + &format!("  - {{domain: next.test, {HELLO}, env: {{GREETING: next, LISTEN_AFTER: '6'}}}}\n");
    commit_as(&site, "Shop team", "Welcome, and add the next shop", &fix);
    agent.announce();
    browser.await_text("#plan header", "by Shop team");
    browser.click("#approval .approve");
    browser.await_text(".plan", "→ welcome");
    browser.await_text(".plan header", "by Shop team");
    portray("approve");
    server.hold_jobs(true);
    browser.type_into("[name=reason]", "checked with Grace");
    browser.click("main form button");
    browser.await_text("#standing .situation", "%");
    portray("applying");
    server.hold_jobs(false);

    browser.await_text("h1", "production is in sync and live");
    browser.await_text("#receipt", "Approve the plan of production: done");
    assert_eq!(["hello.test", "next.test"].map(|domain| server.visit(domain).1), ["welcome", "next"]);
    for act in ["by oncall: not that greeting", "by oncall: checked with Grace"] {
        browser.await_text(".timeline", act);
    }
    portray("live");

    browser.click("#sign-out");
    browser.await_text("h1", "Sign in");
}
