//! The export, with what it loses: references are expanded, and a disabled alias looks like any other.

use serde_json::{Map, Value, json};

use super::sections::{names_of, tasks_of};
use crate::simulator::resources::applications::DomainKind;
use crate::simulator::rules::yaml;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Reply};

pub fn show(server: &mut Server, call: &Call) -> Outcome {
    call.caller.require_admin_scope()?;
    let application = server.application(call.parameter("domain"))?;
    let (health, declared) = (&application.health, &application.declared);
    let (secret, plain): (Vec<_>, Vec<_>) =
        application.variables.iter().partition(|(name, variable)| variable.secrecy(name).secret);
    let env: Map<_, _> = plain.into_iter().map(|(name, variable)| (name.clone(), json!(variable.value))).collect();
    let tasks = tasks_of(server, &application.domain).map(|(name, job)| {
        let directory = job["working_directory"].as_str().filter(|path| !path.starts_with(&application.directory()));
        said(json!({
            "name": name,
            "schedule": job["on_calendar"],
            "command": job["command"],
            "enabled": (job["enabled"] == false).then_some(false),
            "user": Some(&job["user"]).filter(|user| *user != "www-data"),
            "working_directory": directory,
        }))
    });

    let mut document = json!({
        "app": said(json!({
            "health": said(json!({ "path": health.path, "expect": health.expect, "timeout": health.timeout })),
            "limits": said(json!(application.limits)),
            "keep_releases": declared.keep_releases,
        })),
        "source": declared.source,
        "build": declared.build,
        "hooks": declared.hooks,
        "env": said(env.into()),
        "domains": said(json!({
            "aliases": names_of(application, DomainKind::Alias),
            "redirects": names_of(application, DomainKind::Redirect),
        })),
        "tasks": tasks.collect::<Vec<_>>(),
    });
    document = said(document);
    let mut text = format!("# The declaration of {}\n", application.domain);
    if !secret.is_empty() {
        let names: Vec<_> = secret.into_iter().map(|(name, _)| name.as_str()).collect();
        text += &format!("# Secret variables are left out: {}\n", names.join(", "));
    }
    text += &yaml::dump(document.as_object().unwrap_or(&Map::new()));
    Reply::ok(json!({ "domain": application.domain, "declaration": text }))
}

/// Without nulls and empty lists; null if that leaves nothing.
fn said(mapping: Value) -> Value {
    let Value::Object(mut entries) = mapping else { return mapping };
    entries.retain(|_, value| !value.is_null() && *value != json!([]));
    if entries.is_empty() { Value::Null } else { entries.into() }
}
