//! Files that an application is given beside its code.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Application, Kind};
use crate::simulator::clock::Instant;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /apps/{domain}/mounts", "apps.read", list),
    Route::new("GET /apps/{domain}/mounts/content", "secrets.reveal", read).sudo(),
    Route::new("PUT /apps/{domain}/mounts", "apps.manage", write).sudo(),
    Route::new("DELETE /apps/{domain}/mounts", "apps.manage", remove).sudo(),
];

pub struct Mount {
    /// Nothing once the file is gone from the disk.
    pub content: Option<String>,
    pub mode: u16,
    pub modified: Instant,
    updated_at: Instant,
}

fn mounting<'a>(server: &'a Server, call: &Call) -> Result<&'a Application, Refusal> {
    let application = server.application(call.parameter("domain"))?;
    match application.kind {
        Kind::Static => Err(Refusal::invalid(format!("{} is static: it takes no mounts", application.domain))),
        Kind::Python => Ok(application),
    }
}

fn describe(application: &Application, target: &str, mount: &Mount) -> Value {
    json!({
        "kind": "file",
        "target": target,
        "mode": mount.mode.to_string(),
        "path": format!("{}/shared/{target}", application.directory()),
        "exists": mount.content.is_some(),
        "size": mount.content.as_ref().map(String::len),
        "modified": mount.content.as_ref().map(|_| mount.modified),
        "updated_at": mount.updated_at,
    })
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let application = mounting(server, call)?;
    let mounts: Vec<_> =
        application.mounts.iter().map(|(target, mount)| describe(application, target, mount)).collect();
    Reply::ok(json!({ "domain": application.domain, "total": mounts.len(), "mounts": mounts, "container": false }))
}

/// Every kind of line end comes back as a line feed.
fn read(server: &mut Server, call: &Call) -> Outcome {
    let target: String = call.query("target")?.unwrap_or_default();
    let content = mounting(server, call)?.mounts.get(&target).and_then(|mount| mount.content.as_ref());
    let content = content.ok_or_else(|| Refusal::invalid(format!("There is no file at {target}")))?;
    let content = content.replace("\r\n", "\n").replace('\r', "\n");
    server.audit.record_change(call, "apps.mounts", &format!("app:{}", call.parameter("domain")));
    Reply::ok(json!({ "domain": call.parameter("domain"), "target": target, "content": content }))
}

/// A mode that is omitted is reset.
fn write(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        target: String,
        content: String,
        mode: Option<u16>,
    }
    let Body { target, content, mode } = call.read()?;
    mounting(server, call)?;
    let name = target.rsplit('/').next().unwrap_or_default();
    if target.split('/').any(|part| matches!(part, "" | "..")) || name == ".env" || name.starts_with(".env.") {
        return Err(Refusal::invalid("A file cannot be mounted there").blaming("target"));
    }
    if content.contains('\0') {
        return Err(Refusal::invalid("A mounted file is text").blaming("content"));
    }
    let application = server.idle_application(call.parameter("domain"))?;
    let now = Instant::now();
    let mount = Mount { content: Some(content), mode: mode.unwrap_or(600), modified: now, updated_at: now };
    let description = describe(application, &target, &mount);
    application.mounts.insert(target, mount);
    Reply::ok(description)
}

fn remove(server: &mut Server, call: &Call) -> Outcome {
    let target: String = call.query("target")?.unwrap_or_default();
    let removed = server.idle_application(call.parameter("domain"))?.mounts.remove(&target);
    removed.ok_or_else(|| Refusal::invalid(format!("Nothing is mounted at {target}")).blaming("target"))?;
    list(server, call)
}
