//! Commands over HTTP: who may give them, and who may not.

mod commanding;
mod guards;

use reqwest::blocking::{RequestBuilder, Response};

use crate::rig::*;

const ADMIN: &str = "the-token-of-the-admins";
const RELEASE: &str = "the-token-of-the-release-team";
const EVERYTHING: &str =
    "approve, reject, sync, suspend, pin, restart, redeploy, release, destroy, capture, promote, override";

/// `production` waits for approvals, and `staging` only reports. `more` are further top-level keys.
fn configure(site: &Site, more: &str) {
    site.server.issued.borrow_mut().extend([ADMIN.into(), RELEASE.into()]);
    site.write("admin-token", ADMIN);
    site.write("release-token", RELEASE);
    let operators = format!(
        "\noperators:\n  admins: {{token: {{from_file: admin-token}}, may: [{EVERYTHING}]}}\n  \
         release-team: {{token: {{from_file: release-token}}, targets: ['prod*'], may: [approve, sync]}}\n{more}\n\
         status_page: {{public: true}}"
    );
    site.configure_targets(&[("production", "apply: approve"), ("staging", "")], &operators);
}

fn start<'a>(site: &'a Site, more: &str) -> Agent<'a> {
    site.repository.commit(&greeting("hi"));
    configure(site, more);
    let agent = site.start();
    agent.await_target("production", json!({ "live": true }));
    agent.await_target("staging", json!({ "state": "in_sync" }));
    agent
}

#[track_caller]
fn run_as(token: &str, site: &Site, agent: &Agent, line: &str) -> Output {
    let mut command = site.command(&format!("{line} --agent {} --agent-token env:OPERATOR", agent.url));
    Output::of(command.env("OPERATOR", token), &site.server.issued.borrow())
}

fn post(agent: &Agent, body: Value) -> RequestBuilder {
    agent.client.post(format!("{}/api/commands", agent.url)).json(&body)
}

fn suspend(agent: &Agent) -> RequestBuilder {
    post(agent, json!({ "target": "production", "command": { "suspend": {} } }))
}

#[track_caller]
fn status(request: RequestBuilder) -> u16 {
    request.send().as_ref().map(Response::status).unwrap().as_u16()
}
