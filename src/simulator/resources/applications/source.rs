//! Where an application's code comes from. No change here deploys anything.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::simulator::repositories::Commit;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("POST /apps/inspect", "apps.manage", inspect),
    Route::new("PATCH /apps/{domain}/branch", "apps.manage", set_branch).sudo(),
    Route::new("POST /apps/{domain}/source/plan", "apps.manage", |server, call| Reply::ok(plan(server, call)?)),
    Route::new("PUT /apps/{domain}/source", "apps.manage", set_source).sudo(),
];

#[derive(Deserialize)]
struct Origin {
    source: String,
    branch: Option<String>,
}

impl Origin {
    fn head(&self, server: &Server) -> Result<Commit, Refusal> {
        server.repositories.head(&self.source, self.branch.as_deref())
    }
}

fn inspect(server: &mut Server, call: &Call) -> Outcome {
    let head = call.read::<Origin>()?.head(server)?;
    Reply::ok(json!({
        "app_type": head.kind,
        "detected_types": [head.kind],
        "branch": head.branch,
        "commit": head.short_id(),
        "compatible": true,
    }))
}

fn set_branch(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        branch: String,
    }
    let (domain, Body { branch }) = (call.parameter("domain"), call.read()?);
    let head = server.repositories.head(&server.application(domain)?.source, Some(&branch))?;
    let previous = server.idle_application(domain)?.branch.replace(branch);
    server.audit.record_as_own_doing(call, "apps.source", &format!("app:{domain}"));
    Reply::ok(
        json!({ "domain": domain, "branch": head.branch, "pinned": true, "commit": head.id, "previous": previous }),
    )
}

fn plan(server: &Server, call: &Call) -> Result<Value, Refusal> {
    let application = server.application(call.parameter("domain"))?;
    let origin: Origin = call.read()?;
    let head = origin.head(server)?;
    Ok(json!({
        "domain": application.domain,
        "current": application.source,
        "target": origin.source,
        "current_branch": application.branch,
        "target_branch": head.branch,
        "head": head.id,
        "checked": true,
        "changed": origin.source != application.source || application.branch.as_ref() != Some(&head.branch),
    }))
}

/// Without `branch`, the application is pinned to the default branch of the new source, whichever it followed.
fn set_source(server: &mut Server, call: &Call) -> Outcome {
    let mut description = plan(server, call)?;
    let origin: Origin = call.read()?;
    let head = origin.head(server)?;
    let application = server.idle_application(call.parameter("domain"))?;
    application.source = origin.source;
    application.branch = Some(head.branch);
    description["applied"] = true.into();
    Reply::ok(description)
}
