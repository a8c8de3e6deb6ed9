//! A shop on two servers: a merge, drift that is healed, a revert, a bad commit, and an approval by button.

use reqwest::Method;
use serde_json::{Value, json};

use super::Script;
use super::stage::{Stage, answer, ask, heading, manifest_alone, until};
use crate::cli::console::say;
use crate::cli::{Error, Exit};
use crate::simulator::Simulator;

const SHOP: &str = "\
version: 1
applications:
  - domain: shop.example.com
    source: git://127.0.0.1/hello.git
    ssl: false
    health: { timeout: 5 }
    env: { GREETING: Hello from git }
    limits: { memory_max_mb: 256 }
";

pub struct Tour {
    staging: Simulator,
    production: Simulator,
}

impl Script for Tour {
    fn cast(&self, stage: &Stage) -> Result<Value, Error> {
        Ok(json!({
            "servers": { "small": stage.server("small", &self.staging)?, "large": stage.server("large", &self.production)? },
            "targets": { "staging": Stage::target("small", "auto"), "production": Stage::target("large", "approve") },
        }))
    }

    fn play(&mut self, stage: &Stage) -> Result<Exit, Error> {
        heading(
            "1. A commit is merged and its webhook arrives. Staging applies by itself, and production on approval.",
        )?;
        say(SHOP)?;
        merge(stage, SHOP, "Add the shop")?;
        self.await_answer("Hello from git")?;
        stage.await_page("targets/staging", "staging is in sync")?;
        self.drift(stage)?;

        heading("4. A commit adds an alias and a cron job. Its revert takes them away again.")?;
        let additions = "    domains: [www.shop.example.com]\ncron: [{ name: sweep, command: /bin/true }]\n";
        merge(stage, &format!("{SHOP}{additions}"), "Add an alias and a job")?;
        stage.show("sync staging --wait")?;
        stage.roll_out(&manifest_alone(SHOP), "Revert \"Add an alias and a job\"", "staging")?;

        heading("5. A bad commit makes the shop exit. It fails its verification on staging, and is rolled back.")?;
        merge(stage, &SHOP.replace("env: { ", "env: { EXIT_AFTER: '0', "), "Exit when idle")?;
        stage.await_page("targets/staging", "<strong>Rolled back</strong>")?;
        self.await_answer("Hello from git")?;
        stage.show("status staging")?;

        heading("6. A fix is merged. An operator reads production's plan on the page, and presses Approve.")?;
        let fixed = SHOP.replace("Hello from git", "Hello again");
        merge(stage, &fixed, "Keep running, and greet again")?;
        self.await_answer("Hello again")?;
        approve(stage, "Hello again")?;
        stage.show("history production --limit 4")?;

        heading("7. The status page has all of that, and one more plan that production waits with.")?;
        merge(stage, &fixed.replace("256", "512"), "Give the shop more memory")?;
        stage.await_page("", "production needs approval")?;
        if stage.invite()? {
            ask("Press Enter to end the demo. Next, try your own manifest: noust-agent demo FILE")?;
        }
        Ok(Exit::Done)
    }
}

impl Tour {
    pub fn new() -> Self {
        Self { staging: Simulator::start(), production: Simulator::start() }
    }

    fn drift(&self, stage: &Stage) -> Result<(), Error> {
        heading("2. Someone changes staging by hand. Healing is suspended here, so that there is time to look.")?;
        stage.show("suspend staging")?;
        let edits = [
            (Method::PATCH, "/apps/shop.example.com/env", json!({ "set": { "GREETING": "Changed by hand" } })),
            (Method::PATCH, "/apps/shop.example.com/limits", json!({ "memory_max_mb": 64 })),
            (Method::POST, "/apps/shop.example.com/restart", json!({})),
        ];
        stage.by_hand(&self.staging, &edits)?;
        self.await_answer("Changed by hand")?;
        let is_drift = |line: &&str| line.starts_with("noust_agent_plan_changes") && line.ends_with("\"staging\"} 1");
        until("the drift", || stage.page("metrics").lines().filter(is_drift).nth(1).map(drop))?;
        say("The drift is a metric, on which Prometheus would alert:")?;
        stage.page("metrics").lines().filter(is_drift).try_for_each(say)?;
        stage.show("status staging")?;

        heading("3. Resumed, the agent heals it.")?;
        stage.show("resume staging")?;
        self.await_answer("Hello from git")?;
        stage.await_page("targets/staging", "staging is in sync")?;
        stage.await_page("targets/staging", "Drift, healed")?;
        stage.show("history staging")
    }

    fn await_answer(&self, text: &str) -> Result<(), Error> {
        until(text, || (self.staging.visit("shop.example.com").1 == text).then_some(()))?;
        say(format_args!("shop.example.com on staging answers: {text}"))
    }
}

fn merge(stage: &Stage, manifest: &str, subject: &str) -> Result<(), Error> {
    stage.merge(&manifest_alone(manifest), subject).map(drop)
}

/// Fills in the page's form, once that shows `value`.
fn approve(stage: &Stage, value: &str) -> Result<(), Error> {
    const FORM: &str = "targets/production/approve";
    stage.await_page(FORM, value)?;
    let form = stage.page(FORM);
    let digest = form.split(r#"name="digest" value=""#).nth(1).and_then(|rest| rest.split('"').next());
    let fields = format!("digest={}&reason=fine+on+staging", digest.unwrap_or_default());
    say(format_args!("POST {}\n{fields}", stage.url(FORM)))?;
    let request = stage.as_operator(Method::POST, FORM).header("content-type", "application/x-www-form-urlencoded");
    answer(request.body(fields))?;
    stage.await_page("targets/production", "production is in sync and live")
}
