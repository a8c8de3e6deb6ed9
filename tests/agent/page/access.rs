//! Who is let in.

use reqwest::blocking::Response;

use super::set_viewers;
use crate::rig::*;

const GUARDED: [&str; 3] = ["/", "/targets/main", "/api/status"];
const TOKEN: &str = "the:token-of-the-viewers";

fn get(agent: &Agent, route: &str, headers: &[(&str, &str)]) -> Response {
    let request = agent.client.get(format!("{}{route}", agent.url));
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().unwrap()
}

/// The status that all guarded routes answer with. `None` if they differ, as they may while a reload takes effect.
fn status(agent: &Agent, headers: &[(&str, &str)]) -> Option<u16> {
    let statuses = GUARDED.map(|route| get(agent, route, headers).status().as_u16());
    statuses.iter().all(|status| *status == statuses[0]).then_some(statuses[0])
}

#[track_caller]
fn assert_the_rest_is_open(agent: &Agent) {
    for route in ["/metrics", "/healthz", "/readyz"] {
        assert_eq!(get(agent, route, &[("host", "agent.test")]).status(), 200, "{route}");
    }
    agent.announce();
}

#[test]
fn only_addresses_and_listed_names_are_served() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "");
    for host in ["localhost:9620", "LOCALHOST.", "127.0.0.1", "[::1]:9620"] {
        assert_eq!(status(&agent, &[("host", host)]), Some(200), "{host}");
    }
    for host in ["status.test", "localhost.other.test", "127.0.0.1.other.test", "localhost@other.test", "a b", ""] {
        assert_eq!(status(&agent, &[("host", host)]), Some(421), "{host}");
    }
    assert!(get(&agent, "/", &[("host", "status.test")]).text().unwrap().contains("status_page.hosts"));
    assert_the_rest_is_open(&agent);

    set_viewers(&site, "public: true, hosts: [Status.test]");
    until(|| status(&agent, &[("host", "status.TEST:443")]), |status| *status == Some(200));
    assert_eq!(status(&agent, &[("host", "other.test")]), Some(421));
}

#[test]
fn a_proxy_on_loopback_counts_as_beyond_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "");
    assert_eq!(status(&agent, &[("x-forwarded-for", "127.0.0.1")]), Some(403));
    set_viewers(&site, "hosts: [status.test]");
    until(|| status(&agent, &[("host", "status.test")]), |status| *status == Some(403));
    assert_eq!(status(&agent, &[]), Some(200));
}

#[test]
fn beyond_loopback_it_takes_a_token_or_must_be_public() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.configure("");
    let on_loopback = std::fs::read_to_string(site.path("config.yaml")).unwrap();
    site.write("config.yaml", &on_loopback.replace("listen: 127.0.0.1", "listen: 0.0.0.0"));
    let mut agent = site.start();
    agent.url = agent.url.replace("0.0.0.0", "127.0.0.1");
    assert_eq!(status(&agent, &[]), Some(403));
    let refusal: Value = get(&agent, "/api/status", &[]).json().unwrap();
    assert!(refusal["error"].as_str().unwrap().contains("status_page.token"));
    assert_the_rest_is_open(&agent);

    site.write("viewer", TOKEN);
    server.issued.borrow_mut().push(TOKEN.into());
    set_viewers(&site, "token: {from_file: viewer}");
    until(|| status(&agent, &[("authorization", &format!("Bearer {TOKEN}"))]), |status| *status == Some(200));
    assert_eq!(status(&agent, &[]), Some(401));
    assert!(get(&agent, "/", &[]).headers()["www-authenticate"].to_str().unwrap().starts_with("Basic"));
    for wrong in ["Bearer", "Bearer the:token", "Basic !", "Basic Og==", TOKEN, &format!("Bearer {}", server.token)] {
        assert_eq!(status(&agent, &[("authorization", wrong)]), Some(401), "{wrong}");
    }
    assert_eq!(get(&agent, "/targets/none", &[]).status(), 401, "not even a target's name is told");
    assert_eq!(agent.client.get(&agent.url).basic_auth("anyone", Some(TOKEN)).send().unwrap().status(), 200);
    assert_the_rest_is_open(&agent);

    set_viewers(&site, "token: {from_env: SECRET}");
    until(|| status(&agent, &[("authorization", &format!("Bearer {TOKEN}"))]), |status| *status == Some(401));
    set_viewers(&site, "public: true");
    until(|| status(&agent, &[]), |status| *status == Some(200));
}

#[test]
fn a_page_cannot_both_have_a_token_and_be_public() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.configure("");
    set_viewers(&site, "token: {from_env: SECRET}, public: true");
    site.run("run --once").exits(1).says("status_page").says("keep one");
    set_viewers(&site, "hosts: ['https://status.test/']");
    site.run("run --once").exits(1).says("without a scheme, port or path");
}

#[test]
fn every_answer_is_confined_and_nothing_can_be_posted() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "");
    let others = ["/targets/none", "/assets/page.css", "/assets/page.js", "/assets/good.svg"];
    let answers = GUARDED.into_iter().chain(others).map(|route| get(&agent, route, &[]));
    for answer in answers.chain([get(&agent, "/", &[("host", "other.test")])]) {
        let policy = answer.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
        assert_eq!(answer.headers()["cache-control"], "no-store");
        assert_eq!(answer.headers()["x-content-type-options"], "nosniff");
    }
    for route in GUARDED {
        assert_eq!(agent.client.post(format!("{}{route}", agent.url)).send().unwrap().status(), 405);
    }
}
