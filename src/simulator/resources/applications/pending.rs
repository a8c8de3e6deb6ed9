//! The difference between what is saved and what is live.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::health::Health;
use super::limits::Limits;
use super::{Application, Kind, variables};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Reply, Route};

pub const ROUTES: &[Route] = &[Route::new("GET /apps/{domain}/pending", "apps.read", show)];

/// The settings that Noust believes to be live.
#[derive(Default)]
pub struct Baseline {
    variables: BTreeMap<String, String>,
    limits: Limits,
    health: Health,
    files: Value,
    build: Value,
    hooks: Value,
}

impl Application {
    /// Starts the process anew, even one that was stopped on purpose. A static application has none.
    pub(super) fn restart(&mut self) {
        if self.kind != Kind::Static {
            self.unit.start(&self.program());
            self.assume_restarted();
        }
    }

    /// Noust does this even for a release that fails to start, and so forgets a restart that is still needed.
    pub(super) fn assume_restarted(&mut self) {
        self.baseline.variables = self.values();
        self.baseline.limits = self.limits.clone();
        self.baseline.files = self.files();
    }

    /// What a deployment does. It has waited for the process to listen.
    pub(super) fn make_everything_live(&mut self) {
        self.restart();
        self.pass_time(self.unit.program.listens_after);
        self.assume_restarted();
        self.baseline.health = self.health.clone();
        self.baseline.build = self.declared.build.clone();
        self.baseline.hooks = self.declared.hooks.clone();
    }

    pub fn files(&self) -> Value {
        self.mounts.iter().map(|(target, mount)| (target.clone(), json!(mount.content))).collect()
    }

    pub(super) fn values(&self) -> BTreeMap<String, String> {
        variables::values(&self.variables)
    }
}

/// A changed branch or source is not among the items.
fn show(server: &mut Server, call: &Call) -> Outcome {
    let application = server.application(call.parameter("domain"))?;
    let live = &application.baseline;
    let variables_need = if application.kind == Kind::Static { "rebuild" } else { "restart" };
    let items = [
        differences("environment", variables_need, &json!(live.variables), &json!(application.values())),
        differences("limits", "restart", &json!(live.limits), &json!(application.limits)),
        differences("mounts", "restart", &live.files, &application.files()),
        differences("build", "rebuild", &json!({ "": live.build }), &json!({ "": application.declared.build })),
        differences("hooks", "next_deploy", &json!({ "": live.hooks }), &json!({ "": application.declared.hooks })),
        differences("health", "next_deploy", &json!(live.health), &json!(application.health)),
    ]
    .concat();
    let needs = items.first().map(|item| &item["needs"]);
    Reply::ok(json!({ "domain": application.domain, "pending": !items.is_empty(), "needs": needs, "items": items }))
}

fn differences(area: &str, needs: &str, live: &Value, saved: &Value) -> Vec<Value> {
    let keys: BTreeSet<_> = [live, saved].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    let item = |key: &String| {
        let (before, after) = (&live[key], &saved[key]);
        let change = match (before, after) {
            _ if before == after => return None,
            (Value::Null, _) => "added",
            (_, Value::Null) => "removed",
            _ => "changed",
        };
        let [before, after] = [before, after].map(|value| matches!(area, "limits" | "health").then_some(value));
        Some(json!({ "area": area, "key": key, "change": change, "needs": needs, "before": before, "after": after }))
    };
    keys.into_iter().filter_map(item).collect()
}
