//! Every page fits every screen, in light and in dark. The pictures are left in `target/tmp/status-page`.

use std::path::Path;

use super::browser::Browser;
use super::{await_text, commit};
use crate::rig::*;

fn portray(browser: &Browser, agent: &Agent, route: &str, name: &str) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("status-page");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(format!("{name}.html")), agent.get(route)).unwrap();
    browser.open(&format!("{}{route}", agent.url));
    for (screen, width, height) in [("wide", 1440, 800), ("phone", 360, 740)] {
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
    await_text(&agent, "/", &["Everything is in sync", "247 applications"]);

    configure("apply: approve");
    agent.await_target("production", json!({ "apply": "approve" }));
    server.remove_site_link("media-7.example.com");
    site.run("sync production --wait").exits(2);
    write("staging", 40, 2);
    let raised = commit(&site, "Raise memory for the winter sale", &shops(200, "example.com", 6));
    agent.announce();
    agent.await_target("staging", json!({ "state": "in_sync", "applied": { "id": raised } }));
    site.run("suspend partners --reason hotfix").exits(0);
    server.call("PATCH", "/apps/api.partners.test/limits", json!({ "memory_max_mb": 2048 }));
    await_text(&agent, "/", &["2 of 4 targets in sync", "1 unhealthy", "6 to be changed", "api.partners.test drifted"]);
    let browser = Browser::start();
    portray(&browser, &agent, "/", "many");
    portray(&browser, &agent, "/targets/production", "many-target");
}
