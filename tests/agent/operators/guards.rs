//! Who is kept out.

use super::*;

const BY_PROXY: &str = "  on-call: {groups: [sre], targets: [production], may: [suspend]}\n  \
                        readers: {users: [grace], targets: [staging]}\n\
                        trusted_proxy: {user_header: X-User, groups_header: X-Groups, from: ";

#[track_caller]
fn assert_nothing_was_done(agent: &Agent) {
    assert_has(&agent.status_of("production"), json!({ "suspensions": [] }));
}

#[test]
fn without_operators_nothing_can_be_changed() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let commit = site.repository.commit(&greeting("hi"));
    site.configure_targets(&[("production", "apply: approve")], "");
    let agent = site.start();
    agent.await_target("production", json!({ "applied": { "id": commit } }));
    assert_eq!(status(suspend(&agent)), 403);
    run_as(ADMIN, &site, &agent, "suspend").exits(1).says("Add `operators`");
    assert_nothing_was_done(&agent);
}

#[test]
fn with_operators_nothing_is_shown_to_others_even_on_loopback() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = start(&site, &format!("{BY_PROXY}[127.0.0.1]}}"));
    site.write("config.yaml", &std::fs::read_to_string(site.path("config.yaml")).unwrap().replace("public: true", ""));
    for route in ["/", "/targets/staging", "/api/status"] {
        let get = || agent.client.get(format!("{}{route}", agent.url));
        until(|| status(get()), |status| *status == 401);
        assert_eq!([status(get().header("x-user", "nobody")), status(get().header("x-user", "grace"))], [403, 200]);
    }
}

#[test]
fn wrong_tokens_lock_the_address_out_and_who_is_signed_in_goes_on() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = start(&site, "");
    let cookie = sign_in(&agent, ADMIN).unwrap();
    assert_eq!(status(suspend(&agent)), 401);
    for guess in 0..5 {
        assert_eq!(status(suspend(&agent).bearer_auth(&ADMIN[guess + 1..])), 401);
        assert_eq!(sign_in(&agent, &format!("{ADMIN}{guess}")), Err(401));
    }
    assert_eq!(status(suspend(&agent).bearer_auth(ADMIN)), 429);
    assert_eq!(status(suspend(&agent).bearer_auth(ADMIN).header("x-forwarded-for", "192.0.2.1")), 429);
    assert_eq!(sign_in(&agent, ADMIN), Err(429));
    assert_nothing_was_done(&agent);
    assert_eq!(status(suspend(&agent).header("cookie", cookie)), 200);
}

/// Gives the cookie as a browser sends it back, or the status of the refusal.
fn sign_in(agent: &Agent, token: &str) -> Result<String, u16> {
    let request = agent.client.post(format!("{}/sign-in", agent.url)).body(format!("token={token}"));
    let response = request.header("content-type", "application/x-www-form-urlencoded").send().unwrap();
    let cookie = response.headers().get("set-cookie").ok_or(response.status().as_u16())?.to_str().unwrap();
    assert!(cookie.contains("HttpOnly") && !cookie.contains(token), "{cookie}");
    Ok(cookie.split(';').next().unwrap().into())
}

#[test]
fn another_site_cannot_use_a_browsers_cookie_and_the_cookie_ends_with_its_token() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = start(&site, "");
    let cookie = sign_in(&agent, ADMIN).unwrap();
    let signed_in = || suspend(&agent).header("cookie", &cookie);
    for (name, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        assert_eq!(status(signed_in().header(name, value)), 403, "{value}");
    }
    assert_eq!(status(signed_in().header("host", "other.test").header("origin", "http://other.test")), 421);
    let as_a_form = agent.client.post(format!("{}/api/commands", agent.url)).header("cookie", &cookie);
    assert_eq!(status(as_a_form.header("content-type", "text/plain").body(r#"{"command":"status"}"#)), 400);
    assert_eq!(status(suspend(&agent).header("cookie", cookie.replacen('=', "=9", 1))), 401);
    assert_nothing_was_done(&agent);
    assert_eq!(status(signed_in().header("origin", &agent.url)), 200);

    site.write("admin-token", "the-next-token-of-the-admins");
    until(|| status(signed_in()), |status| *status == 401);
}

#[test]
fn a_header_names_a_person_only_from_the_listed_proxies() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = start(&site, &format!("{BY_PROXY}[127.0.0.2]}}"));
    let from = |user: &str, groups: &str| suspend(&agent).header("x-user", user).header("x-groups", groups);
    assert_eq!(status(from("ada", "sre")), 401);

    configure(&site, &format!("{BY_PROXY}[127.0.0.0/30]}}"));
    until(|| status(from("grace", "")), |status| *status == 404);
    assert_eq!(status(from("nobody", "dev, sre-interns")), 401);
    assert_eq!(status(from("ada", "sre").header("x-user", "grace")), 401);
    assert_nothing_was_done(&agent);
    assert_eq!(status(from("ada", "dev, sre")), 200);
    assert_has(&agent.status_of("production"), json!({ "suspensions": [{ "by": "ada" }] }));
}

#[test]
fn a_role_that_cannot_be_meant_is_refused_with_its_place() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.write("short", "hunter2");
    for (more, fault) in [
        ("  other: {may: [sync]}", "is nobody"),
        ("  other: {users: [ada]}", "take a `trusted_proxy`"),
        ("  other: {token: {from_file: short}}", "shorter than 16"),
        ("  other: {token: {from_file: admin-token}}", "give each its own"),
        ("  other: {token: {from_env: SECRET}, targets: [prod]}", "matches none"),
        ("  other: {token: {from_env: SECRET}, may: [aprove]}", "must be one of"),
        ("trusted_proxy: {from: [0.0.0.0/0], user_header: X-User}", "anyone could be anyone"),
    ] {
        configure(&site, more);
        site.run("run --once").exits(1).says("config.yaml:").says(fault);
    }
}
