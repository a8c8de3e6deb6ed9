//! What operators can do.

use super::*;

#[test]
fn an_operator_sees_its_targets_approves_with_the_values_and_is_named_in_the_history() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = start(&site, "");
    let run = |line: &str| run_as(RELEASE, &site, &agent, line);
    let commit = agent.push(&hello("env: {GREETING: hello again, API_KEY: {from_env: SECRET}}"));
    let digest = agent.await_target("production", json!({ "approval": {} }))["approval"]["digest"].take();
    agent.await_target("staging", json!({ "planned": { "id": commit } }));

    assert_eq!(each(&run("status --json").json()["targets"], "name"), ["production"]);
    let listed: Value =
        agent.client.get(format!("{}/api/status", agent.url)).bearer_auth(RELEASE).send().unwrap().json().unwrap();
    assert_eq!(each(&listed["targets"], "name"), ["production"]);
    assert!(each(&run("history --json").json()["history"], "target").iter().all(|target| target == "production"));
    let [unseen, absent] = ["staging", "stagin"].map(|name| run(&format!("status {name}")).exits(1).stderr);
    assert_eq!(unseen.replace("\"staging\"", "\"stagin\""), absent);
    run("promote staging production").exits(1).says("there is no target");

    for line in ["suspend", "reject", "restart hello.test", "destroy hello.test", "capture", "sync --retry-token"] {
        assert_has(&run(&format!("{line} --json")).exits(1).json(), json!({ "error": "forbidden" }));
    }
    run("status --values").exits(0).says("\"hi\"").says("\"hello again\"").says("(hidden)");
    run(&format!("approve {} --reason reviewed", digest.as_str().unwrap())).exits(0);
    run(&format!("sync --wait --commit {commit}")).exits(0);
    assert_eq!(server.visit("hello.test").1, "hello again");
    let history = run("history --json").json()["history"].take();
    let commands: Vec<_> = history.as_array().unwrap().iter().filter(|entry| entry["event"] == "command").collect();
    assert_has(
        &json!(commands),
        json!([{ "command": "sync" }, { "command": "approve", "by": "release-team", "reason": "reviewed" }]),
    );
}

#[test]
fn every_command_is_answered_over_http_as_through_the_socket() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = start(&site, "");
    let commit = site.repository.git("rev-parse HEAD");
    let pin = format!("pin production {commit}");
    for line in [
        "status production --owned",
        "history --app hello.test --since 1h",
        "sync --wait",
        "approve production 0123456789ab",
        "reject production",
        "reject production --digest 0123456789ab",
        "suspend production --for 1h",
        "resume production",
        &pin,
        "unpin production",
        "restart production hello.test",
        "redeploy production other.test",
        "release production other.test",
        "destroy production hello.test",
        "capture production",
        "promote staging production",
    ] {
        let line = format!("{line} --json");
        let [remote, local] = [run_as(ADMIN, &site, &agent, &line), site.run(&line)].map(|output| {
            let reply = output.json();
            (output.code, reply["error"].clone(), reply.as_object().unwrap().keys().cloned().collect::<Vec<_>>())
        });
        assert_eq!(remote, local, "{line}");
    }
}

#[test]
fn a_command_that_takes_long_is_answered_at_once_and_ends_with_its_reply() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = start(&site, "");
    agent.push(&hello("branch: next, env: {GREETING: hi}"));
    let digest = agent.await_target("production", json!({ "approval": {} }))["approval"]["digest"].take();
    server.hold_jobs(true);
    let approve = json!({ "target": "production", "command": { "approve": { "digest": digest } } });
    let response = post(&agent, approve).bearer_auth(RELEASE).send().unwrap();
    assert_eq!(response.status(), 200);
    server.hold_jobs(false);
    assert_has(&response.json().unwrap(), json!({ "ok": true, "targets": [{ "live": true }] }));
}

#[test]
fn the_description_has_every_command_and_field_and_its_examples_work() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = start(&site, "");
    let description: Value = serde_json::from_str(&agent.get("/api/openapi.json")).unwrap();
    let schemas = &description["components"]["schemas"];
    let sorted = |mut words: Vec<String>| {
        words.sort();
        words
    };

    let refusal: Value = post(&agent, json!({ "command": "?" })).bearer_auth(ADMIN).send().unwrap().json().unwrap();
    let known = refusal["message"].as_str().unwrap().split('`').skip(3).step_by(2).map(String::from).collect();
    let name = |command: &Value| command["const"].as_str().or(command["required"][0].as_str()).unwrap().to_owned();
    assert_eq!(sorted(schemas["Command"]["oneOf"].as_array().unwrap().iter().map(name).collect()), sorted(known));

    let keys = |object: &Value| sorted(object.as_object().unwrap().keys().cloned().collect());
    let content = &description["paths"]["/api/commands"]["post"]["requestBody"]["content"]["application/json"];
    for example in content["examples"].as_object().unwrap().values() {
        let reply: Value = post(&agent, example["value"].clone()).bearer_auth(ADMIN).send().unwrap().json().unwrap();
        assert_eq!(keys(&reply), keys(&schemas["Reply"]["properties"]), "{reply}");
    }
}

#[test]
fn the_flags_take_no_token_itself_and_no_plain_http_beyond_loopback() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let run = |flags: &str| Output::of(&mut site.command(&format!("status {flags}")), &[]).exits(1);
    run("--agent http://127.0.0.1:1 --agent-token hunter2").says("never the token itself");
    run("--agent http://agent.test --agent-token env:SECRET").says("--agent").says("https");
    run(&format!("--agent http://127.0.0.1:{} --agent-token env:SECRET", free_port())).says("cannot reach the agent");
}
