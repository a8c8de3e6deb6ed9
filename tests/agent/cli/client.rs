//! The API client against a server or a network that misbehaves.

use crate::rig::*;

on_both!(a_refused_token_is_sent_once);

fn a_refused_token_is_sent_once(backend: Backend) {
    let server = Server::start(backend);
    let manifest = Manifest::new(&server, &greeting("hi")).with_token("noust_tok_wrong");
    // The fifth refusal would lock the address out.
    for _ in 0..4 {
        assert_has(&manifest.apply("--json").exits(1).json(), json!({ "error": "token_refused" }));
    }
    Manifest::new(&server, &greeting("hi")).plan("--check").exits(0);
}

#[test]
fn a_401_in_the_middle_ends_even_a_run_that_keeps_going() {
    let server = Server::simulated();
    server.simulator().inject(Fault::new(Effect::Status(401, "unauthorized", "revoked")).writes().always());
    let manifest = Manifest::new(&server, &hello("env: {A: b}, domains: [a.test, b.test, c.test]"));
    manifest.apply("--keep-going").exits(1).says("refused the token");
    assert_eq!(server.simulator().requests().iter().skip_while(|request| request.status != 401).count(), 1);
}

#[test]
fn reads_are_retried_and_writes_only_when_nothing_was_done() {
    let server = Server::simulated();
    let simulator = server.simulator();
    simulator.inject(Fault::new(Effect::Status(503, "unavailable", "later")).method("GET").path("/env"));
    simulator.inject(Fault::new(Effect::DropReply).method("GET").path("/jobs/active"));
    simulator.inject(Fault::new(Effect::RateLimited { retry_after_secs: 1 }).writes());
    server.take_writes();
    Manifest::new(&server, &greeting("one")).converges("");
    assert_eq!(server.take_writes(), ["PATCH /api/apps/hello.test/env"; 2]);

    for (effect, value) in [(Effect::DropReply, "two"), (Effect::Status(503, "unavailable", "later"), "three")] {
        simulator.inject(Fault::new(effect).writes());
        Manifest::new(&server, &greeting(value)).apply("").exits(1);
        assert_eq!(server.take_writes().len(), 1);
    }
}

#[test]
fn a_long_retry_after_is_reported_and_not_sat_out() {
    let server = Server::simulated();
    server.simulator().take_requests();
    server.simulator().inject(Fault::new(Effect::RateLimited { retry_after_secs: 900 }).always());
    Manifest::new(&server, &greeting("hi")).plan("").exits(1);
    assert_eq!(server.simulator().requests().len(), 1);
}

#[test]
fn a_redirect_is_not_followed() {
    let (server, elsewhere) = (Server::simulated(), Server::empty(Backend::Simulated));
    elsewhere.simulator().take_requests();
    server.simulator().inject(Fault::new(Effect::Redirect(format!("{}/api/auth/session", elsewhere.url))).always());
    Manifest::new(&server, &greeting("hi")).plan("").exits(1).says("redirect");
    assert!(elsewhere.simulator().requests().is_empty());
}

#[test]
fn a_reply_that_makes_no_sense_is_unread_and_never_an_empty_server() {
    let server = Server::simulated();
    server.simulator().inject(Fault::new(Effect::Garbage).path("/api/apps").always());
    let plan = Manifest::new(&server, &hello("source: 'git://127.0.0.1/hello.git'")).plan("--json").exits(1).json();
    assert_has(&plan, json!({ "in_sync": false, "actions": [], "notes": [{ "type": "unread" }] }));
}

#[test]
fn a_value_that_the_server_quotes_is_hidden() {
    let server = Server::simulated();
    let detail = format!("cannot take {MARKER}, nor plain-value, from {}", server.token).leak();
    server.simulator().inject(Fault::new(Effect::Status(422, "validation_error", detail)).writes());
    Manifest::new(&server, &hello("env: {A: {from_env: SECRET}, B: plain-value}"))
        .apply("")
        .exits(1)
        .says("cannot take ***, nor ***, from ***");
}

#[test]
#[ignore = "run by tests/real"]
fn tls_is_verified() {
    let server = Server::empty(Backend::Real);
    let lab = server.lab().unwrap();
    lab.shell("noust web enable --self-signed --require-https >/dev/null && systemctl restart noust-web");
    let manifest = Manifest::new(&server, "");
    std::fs::write(manifest.folder.path().join("ca.pem"), lab.shell("cat /etc/noust/panel-tls/panel.crt")).unwrap();
    let remote = format!("--remote 127.0.0.1:{}", lab.port);
    until(|| manifest.plan(&format!("{remote} --check --ca-file ca.pem")), |output| output.code == 0);
    manifest.plan(&remote).exits(1).says("is not trusted").says("--ca-file");
}
