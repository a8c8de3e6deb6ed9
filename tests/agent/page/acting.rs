//! The buttons and their forms, as plain HTTP.

use super::{EVERY_VERB, OPERATOR, add_operator, as_operator, commit, limited, settled_with_operator, text_of};
use crate::rig::*;
use crate::rollouts::fleet::{self, Fleet, saying};

const TARGET: &str = "/targets/main";
const APPLICATION: &str = "/targets/main/applications/hello.test";

/// The route of each button of a page.
fn buttons(html: &str) -> Vec<String> {
    let links = html.split(r#"<a class="button "#).skip(1).map(|rest| rest.split('"').nth(2).unwrap());
    links.map(|link| format!("/{}", link.trim_start_matches(['.', '/']).replace("&#38;", "&"))).collect()
}

/// A confirmation, as a browser holds it.
struct Form {
    route: String,
    html: String,
}

/// Waits for a button whose address has this text, and presses it.
#[track_caller]
fn press(agent: &Agent, page: &str, button: &str) -> Form {
    let is_it = |route: &String| route.contains(button);
    let offered = until(|| buttons(&as_operator(agent, page).1), |routes| routes.iter().any(is_it));
    let route = offered.into_iter().find(is_it).unwrap();
    let (status, html) = as_operator(agent, &route);
    assert_eq!(status, 200, "{html}");
    Form { route: route.split('?').next().unwrap().into(), html }
}

impl Form {
    #[track_caller]
    fn says(self, phrase: &str) -> Self {
        assert!(text_of(&self.html).contains(phrase), "{phrase:?} is not in {}", text_of(&self.html));
        self
    }

    /// Gives the route that the browser is sent to, or else the status and the form that it gets back.
    fn send(&self, agent: &Agent, typed: &[(&str, &str)]) -> Result<String, (u16, Form)> {
        let hidden = self.html.split(r#"type="hidden" name=""#).skip(1).map(|rest| {
            let parts: Vec<_> = rest.splitn(4, '"').collect();
            (parts[0], parts[2])
        });
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(hidden).extend_pairs(typed).finish();
        let request = agent.client.post(format!("{}{}", agent.url, self.route)).bearer_auth(OPERATOR);
        let answer = request.header("content-type", "application/x-www-form-urlencoded").body(body).send().unwrap();
        match answer.status().as_u16() {
            303 => Ok(answer.url().join(answer.headers()["location"].to_str().unwrap()).unwrap().as_str()
                [agent.url.len()..]
                .into()),
            status => Err((status, Form { route: self.route.clone(), html: answer.text().unwrap() })),
        }
    }

    /// Waits until the page that the browser is sent to says that it is done.
    #[track_caller]
    fn confirm(&self, agent: &Agent, typed: &[(&str, &str)]) -> String {
        let route = self.send(agent, typed).map_err(|(status, form)| (status, text_of(&form.html))).unwrap();
        until(|| text_of(&as_operator(agent, &route).1), |text| text.contains(": done"))
    }

    /// Gives the form that comes back.
    #[track_caller]
    fn refused(&self, agent: &Agent, typed: &[(&str, &str)]) -> Form {
        let (status, form) = self.send(agent, typed).unwrap_err();
        assert_eq!(status, 409);
        form
    }
}

#[test]
fn an_approver_sees_plain_values_on_the_form_alone_and_approves_only_the_plan_on_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = settled_with_operator(&site, &greeting("hi"), "apply: approve");
    agent.push(&hello("env: {GREETING: first-value, KEY: {from_env: SECRET}}"));
    let stale = press(&agent, TARGET, "/approve").says("env.GREETING hi → first-value").says("env.KEY set; not shown");
    for route in ["/", TARGET, APPLICATION] {
        assert!(!as_operator(&agent, route).1.contains("first-value"), "{route}");
    }

    let second = agent.push(&greeting("'<img src=x>'"));
    agent.await_status(json!({ "state": "waiting", "planned": { "id": second } }));
    let fresh = stale.refused(&agent, &[("reason", "looks fine")]).says("nothing was applied");
    let fresh = fresh.says("The plan has changed").says("hi → <img src=x>");
    assert!(fresh.html.contains(r#"value="looks fine""#) && !fresh.html.contains("<img"), "{}", fresh.html);
    assert_eq!(server.variables("hello.test")["GREETING"], "hi");

    assert!(fresh.confirm(&agent, &[("reason", "read again")]).contains("by oncall: read again"));
    agent.await_live(&second);
    assert!(as_operator(&agent, "/targets/main/approve").1.contains("No plan waits for approval"));
}

#[test]
fn a_rejected_plan_can_be_approved_after_all() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = settled_with_operator(&site, &greeting("hi"), "apply: approve");
    let id = agent.push(&limited(512));
    let text = press(&agent, TARGET, "/reject").says("512").confirm(&agent, &[("reason", "not today")]);
    assert!(text.contains("The plan is rejected by oncall: not today"), "{text}");
    press(&agent, TARGET, "/approve").says("512").confirm(&agent, &[]);
    agent.await_live(&id);
}

#[test]
fn each_button_of_a_target_and_of_an_application_does_what_it_says() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let first = commit(&site, "The first", &limited(128));
    let agent = settled_with_operator(&site, &limited(256), "apply: auto");
    let newest = site.repository.git("rev-parse HEAD");

    let suspension = press(&agent, APPLICATION, "/suspend");
    suspension.refused(&agent, &[("for", "a while")]).says("write the length of time like");
    assert!(suspension.confirm(&agent, &[("for", "3h")]).contains("hello.test is suspended by oncall Ends: in 2 h"));
    press(&agent, TARGET, "/resume").confirm(&agent, &[]);
    agent.await_status(json!({ "suspensions": [] }));

    let pin = press(&agent, TARGET, "/pin").says(&format!("{} Start", &newest[..7]));
    pin.refused(&agent, &[("commit", "abcdef0")]).confirm(&agent, &[("commit", &first)]);
    agent.await_status(json!({ "live": true, "applied": { "id": first } }));
    press(&agent, TARGET, "/unpin").confirm(&agent, &[]);
    agent.await_live(&newest);

    server.take_writes();
    press(&agent, APPLICATION, "/restart").confirm(&agent, &[]);
    assert!(server.take_writes().iter().any(|write| write.ends_with("/restart")));
    let deployments = server.deployments("hello.test");
    press(&agent, APPLICATION, "/redeploy").confirm(&agent, &[]);
    assert_eq!(server.deployments("hello.test"), deployments + 1);

    let rewritten = site.repository.commit_with(&limited(300), "--amend");
    press(&agent, TARGET, "/sync").confirm(&agent, &[]);
    press(&agent, TARGET, "/accept").confirm(&agent, &[]);
    agent.await_live(&rewritten);

    press(&agent, TARGET, "field=limits.memory_max_mb").confirm(&agent, &[]);
    agent.await_status(json!({ "owns": { "released": 1 } }));
}

#[test]
fn a_quarantined_commit_is_tried_again_by_button() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let with = |variables: &str| hello(&format!("health: {{timeout: 5}}, env: {{{variables}}}"));
    let agent = settled_with_operator(&site, &with("GREETING: hi"), "apply: auto, rollback: true, verify: {for: 1s}");
    agent.push(&with("GREETING: hi, EXIT_AFTER: '0'"));
    let failed_at =
        || agent.await_status(json!({ "broken": [{ "recovery": "rolled_back" }] }))["broken"][0]["at"].take();
    let first = failed_at();
    press(&agent, TARGET, "/retry").confirm(&agent, &[]);
    until(failed_at, |at| *at != first);
}

#[test]
fn what_will_be_removed_is_named_and_a_late_refusal_is_told() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let both = greeting("hi") + &format!("  - {{domain: old.test, {HELLO}}}\n");
    let agent = settled_with_operator(&site, &both, "apply: auto, prune: approve");
    let id = agent.push(&greeting("hi"));
    press(&agent, TARGET, "/approve")
        .says("This will be removed, or put back as it was found old.test")
        .confirm(&agent, &[]);
    agent.await_live(&id);

    let form = press(&agent, TARGET, "/destroy").says("old.test, with its files");
    form.refused(&agent, &[("confirm", "hello.test")]).says("nothing was destroyed");
    server.simulator().damage_backups(true);
    server.hold_jobs(true);
    let route = form.send(&agent, &[("confirm", "old.test")]).ok().unwrap();
    assert!(text_of(&as_operator(&agent, &route).1).contains("Destroy old.test on main: under way"));
    server.hold_jobs(false);
    until(|| text_of(&as_operator(&agent, &route).1), |text| text.contains("refused old.test was not destroyed"));
    assert!(!agent.get(&route).contains("was not destroyed"), "a receipt is for the one who acted");

    server.simulator().damage_backups(false);
    assert!(form.confirm(&agent, &[("confirm", "old.test")]).contains("The backup is"));
    assert_eq!(server.domains(), ["hello.test"]);
}

#[test]
fn an_operator_sees_only_its_targets_and_the_buttons_of_its_verbs() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.write("hidden.yaml", &format!("version: 1\napplications: [{{domain: other.test, {SITE}}}]"));
    commit(&site, "Start", &greeting("hi"));
    let hidden = "apply: auto, path: hidden.yaml, after: {target: production, for: 1s}";
    site.configure_targets(&[("production", "apply: approve"), ("hidden", hidden)], "");
    add_operator(&site, "targets: ['prod*'], may: [suspend]");
    let agent = site.start();
    agent.await_target("hidden", json!({ "live": true }));
    agent.push(&limited(512));
    agent.await_target("production", json!({ "approval": {} }));
    assert!(agent.get("/").contains("stop-hidden"));

    for route in ["/", "/?q=other", "/targets/production"] {
        let text = text_of(&as_operator(&agent, route).1);
        assert!(!text.contains("hidden") && !text.contains("All 2") && !text.contains("Promotion"), "{text}");
    }
    for route in ["/targets/hidden", "/targets/hidden/applications/other.test", "/targets/hidden/suspend"] {
        assert_eq!(as_operator(&agent, route), as_operator(&agent, &route.replace("/hidden", "/absent")));
        assert_eq!(as_operator(&agent, route).0, 404);
    }
    assert_eq!(buttons(&as_operator(&agent, "/targets/production").1), ["/targets/production/suspend"]);
    assert_eq!(buttons(&agent.get("/targets/production")), [""; 0]);
    for (route, expected) in [("/targets/production/sync", 403), ("/targets/hidden/suspend", 404)] {
        let form = Form { route: route.into(), html: String::new() };
        assert_eq!(form.send(&agent, &[]).unwrap_err().0, expected);
    }
}

#[test]
fn the_plans_of_a_group_are_approved_together() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, "apply: approve, rollout: {waves: [1, 100%]}");
    add_operator(&site, EVERY_VERB);
    until(|| as_operator(&agent, "/").1, |html| html.contains("oncall"));
    let id = agent.push(&saying("second"));
    fleet::await_group(&agent, json!({ "plans": [{ "members": ["edge.eu-1", "edge.eu-2", "edge.us-1"] }] }));
    let text = text_of(&agent.get("/targets/edge"));
    assert!(text.contains("Wave 1 of 2 · 1 server edge.eu-1") && text.contains("Wave 2 of 2 · 2 servers"), "{text}");
    press(&agent, "/", "/approve").says("good → second").says("are those on edge.eu-1").confirm(&agent, &[]);
    fleet::await_live(&agent, &id);
}

#[test]
fn a_soak_is_skipped_by_button_and_a_resumption_names_what_it_removes() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.write("staging.yaml", "version: 1\n");
    let id = commit(&site, "Start", &hello("env: {EXTRA: one}"));
    let production = "apply: auto, prune: auto, after: {target: staging, for: 1h}";
    site.configure_targets(&[("main", production), ("staging", "apply: auto, path: staging.yaml")], "");
    add_operator(&site, EVERY_VERB);
    let agent = site.start();
    let skip = |id: &str| {
        let button = format!("targets/main/skip-soak?commit={id}");
        until(|| as_operator(&agent, "/targets/main").1, |html| html.contains(&button));
        let request = agent.client.post(format!("{}/targets/main/skip-soak", agent.url)).bearer_auth(OPERATOR);
        let form = request.header("content-type", "application/x-www-form-urlencoded");
        assert_eq!(form.body(format!("commit={id}&reason=urgent")).send().unwrap().status(), 303);
    };
    skip(&id);
    agent.await_live(&id);

    site.run("suspend main").exits(0);
    let id = agent.push(&greeting("hi"));
    skip(&id);
    let names_it = |html: &String| html.contains("will be removed") && html.contains("EXTRA");
    until(|| as_operator(&agent, "/targets/main/resume").1, names_it);
}
