//! Every page fits every screen, in light and in dark. The pictures are left in `tmp/status-page` of the target folder.

use std::path::Path;

use super::browser::Browser;
use super::{EVERY_VERB, OPERATOR, add_operator, await_text, commit, commit_as, settled_with_operator};
use crate::rig::*;
use crate::rollouts::fleet::{Fleet, LONG_CANARY, await_progress, saying};

#[track_caller]
fn portray(browser: &Browser, agent: &Agent, route: &str, name: &str) {
    browser.open(&format!("{}{route}", agent.url));
    portray_as_it_is(browser, name);
}

#[track_caller]
pub fn portray_as_it_is(browser: &Browser, name: &str) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("status-page");
    std::fs::create_dir_all(&folder).unwrap();
    for (screen, width, height) in [("phone", 360, 740), ("wide", 1440, 800)] {
        browser.resize(width, height);
        let backgrounds = ["light", "dark"].map(|scheme| {
            browser.prefer(scheme);
            browser.screenshot(&folder.join(format!("{name}-{screen}-{scheme}.png")));
            browser.evaluate("getComputedStyle(document.body).backgroundColor")
        });
        assert_ne!(backgrounds[0], backgrounds[1]);
        let too_wide =
            "[...document.querySelectorAll('html, .panel')].filter((box) => box.scrollWidth > box.clientWidth)";
        assert_eq!(browser.evaluate(&format!("{too_wide}.map((box) => box.id)")), json!([]), "{name} on {screen}");
    }
    assert_eq!(browser.evaluate("document.querySelectorAll('img, body script').length"), 0);
    assert_eq!(browser.complaints(), [""; 0]);
}

fn domains(number: usize, parent: &str) -> impl Iterator<Item = String> {
    let names = ["shop", "api", "admin", "docs", "search", "billing", "media", "auth"];
    (0..number).map(move |index| match (names[index % names.len()], index / names.len()) {
        (name, 0) => format!("{name}.{parent}"),
        (name, round) => format!("{name}-{round}.{parent}"),
    })
}

/// The first `raised` have more memory.
fn shops(number: usize, parent: &str, raised: usize) -> String {
    let application = |(index, domain)| {
        let (memory, level) = if index < raised { (1024, "debug") } else { (512, "info") };
        let settings = format!("limits: {{memory_max_mb: {memory}}}, env: {{LOG_LEVEL: {level}}}");
        format!("  - {{domain: {domain}, {HELLO}, {settings}}}\n")
    };
    format!("applications:\n{}", domains(number, parent).enumerate().map(application).collect::<String>())
}

#[test]
#[ignore = "run by tests/real"]
fn one_application_fits_and_so_does_the_longest_text() {
    let server = Server::simulated();
    let site = Site::new(&server);
    commit(&site, "Greet in English", &greeting("hello"));
    site.configure("apply: auto");
    let agent = site.start();
    await_text(&agent, "/", &["Everything is in sync"]);
    let browser = Browser::start();
    portray(&browser, &agent, "/", "one");
    portray(&browser, &agent, "/targets/main", "one-target");

    let long = "w".repeat(60);
    commit(&site, &long.repeat(9), &format!("applications: [{{domain: {long}.{long}.{long}.test}}]"));
    agent.announce();
    await_text(&agent, "/", &["main is blocked"]);
    portray(&browser, &agent, "/", "long");
    portray(&browser, &agent, "/targets/main", "long-target");
    portray(&browser, &agent, &format!("/targets/main/applications/{long}.{long}.{long}.test"), "long-application");
}

#[test]
#[ignore = "run by tests/real"]
fn two_hundred_applications_fit_among_other_targets() {
    let server = Server::empty(Backend::Simulated);
    for domain in domains(200, "example.com") {
        let source = "git://127.0.0.1/hello.git";
        let variables = json!({ "LOG_LEVEL": "info" });
        server.post(
            "/apps",
            json!({ "domain": domain, "source": source, "ssl": false, "memory_max_mb": 512, "env_vars": variables }),
        );
    }
    let site = Site::new(&server);
    let configure = |production: &str| {
        let others = ["staging", "tools", "partners"].map(|name| (name, format!("apply: auto, path: {name}.yaml")));
        let others = others.iter().map(|(name, keys)| (*name, keys.as_str()));
        site.configure_targets(&others.chain([("production", production)]).collect::<Vec<_>>(), "");
        add_operator(&site, EVERY_VERB);
    };
    let write = |target: &str, number, raised| {
        let manifest = shops(number, &format!("{target}.test"), raised);
        site.repository.write(&format!("{target}.yaml"), &format!("version: 1\n{manifest}"));
    };
    write("staging", 40, 0);
    write("tools", 3, 0);
    write("partners", 4, 0);
    commit(&site, "Add search to every region", &shops(200, "example.com", 0));
    configure("apply: auto");
    let agent = site.start();
    await_text(&agent, "/", &["Everything is in sync", "247 live"]);

    configure("apply: approve, after: {target: staging, for: 1s}");
    agent.await_target("production", json!({ "apply": "approve" }));
    write("staging", 40, 2);
    let raised = commit(&site, "Raise memory for the winter sale", &shops(200, "example.com", 6));
    agent.announce();
    agent.await_target("staging", json!({ "state": "in_sync", "applied": { "id": raised } }));
    site.run("suspend partners --reason hotfix").exits(0);
    server.call("PATCH", "/apps/api.partners.test/limits", json!({ "memory_max_mb": 2048 }));
    server.post("/apps/admin.tools.test/stop", Value::Null);
    let phrases = ["tools is not live, and 2 more need you", "1 unhealthy", "6 to be changed", "partners.test drifted"];
    await_text(&agent, "/", &phrases);
    let browser = Browser::start();
    browser.sign_in(&agent, OPERATOR);
    portray(&browser, &agent, "/", "many");
    portray(&browser, &agent, "/targets/production", "many-target");
    portray(&browser, &agent, "/targets/production/approve", "many-approve");
    portray(&browser, &agent, "/targets/tools", "stopped");
}

#[test]
#[ignore = "run by tests/real"]
fn a_rollback_a_removal_and_their_forms_fit() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let shop = |more: &str| hello(&format!("health: {{timeout: 5}}, env: {{GREETING: hi, {more}}}"));
    let old = format!("  - {{domain: old.test, {HELLO}}}\n");
    let agent = settled_with_operator(&site, &(shop("") + &old), "apply: auto, rollback: true, verify: {for: 1s}");
    commit_as(&site, "Shop team", "Exit when idle, and drop the old shop", &shop("EXIT_AFTER: '0'"));
    agent.announce();
    agent.await_status(json!({ "broken": [{ "recovery": "rolled_back" }] }));
    let browser = Browser::start();
    portray(&browser, &agent, "/sign-in", "sign-in");
    browser.sign_in(&agent, OPERATOR);
    portray(&browser, &agent, "/targets/main", "rolled-back");
    portray(&browser, &agent, "/targets/main/applications/hello.test", "rolled-back-application");
    portray(&browser, &agent, "/targets/main/destroy?application=old.test", "destroy");
    portray(&browser, &agent, "/targets/main/pin", "pin");
}

#[test]
#[ignore = "run by tests/real"]
fn waves_fit() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, &LONG_CANARY.replace("[1, 100%]", "[1, 2, 100%]"));
    let id = commit(&site, "Greet the second way", &saying("second"));
    agent.announce();
    await_progress(&agent, &id, &["soaking", "not_reached", "not_reached"]);
    let browser = Browser::start();
    portray(&browser, &agent, "/", "group");
    portray(&browser, &agent, "/targets/edge", "waves");
}
