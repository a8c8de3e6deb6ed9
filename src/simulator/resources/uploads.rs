//! Archives that are sent in pieces, for an application to be created from.

use serde_json::json;

use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("POST /uploads", "apps.manage", start),
    Route::new("PUT /uploads/{id}", "apps.manage", append),
    Route::new("POST /uploads/{id}/complete", "apps.manage", complete),
];

pub const SCHEME: &str = "upload:";

pub struct Upload {
    size: u64,
    /// An archive that is not compressed can be searched as text.
    received: String,
}

impl Upload {
    /// What its `noust.yaml` starts.
    pub fn start_command(&self) -> Option<&str> {
        self.received.lines().find_map(|line| line.strip_prefix("  start: "))
    }
}

fn start(server: &mut Server, call: &Call) -> Outcome {
    let size = call.body["size"].as_u64().ok_or_else(|| Refusal::unprocessable("The size is required"))?;
    let id = format!("{:032x}", fastrand::u128(..));
    server.uploads.insert(id.clone(), Upload { size, received: String::new() });
    Reply::created(json!({ "id": id, "complete": false, "source": null }))
}

fn find<'a>(server: &'a mut Server, call: &Call) -> Result<&'a mut Upload, Refusal> {
    server.uploads.get_mut(call.parameter("id")).ok_or_else(|| Refusal::invalid("There is no such upload"))
}

fn append(server: &mut Server, call: &Call) -> Outcome {
    find(server, call)?.received += call.body.as_str().unwrap_or_default();
    Reply::ok(json!({ "id": call.parameter("id"), "complete": false, "source": null }))
}

fn complete(server: &mut Server, call: &Call) -> Outcome {
    let (id, upload) = (call.parameter("id"), find(server, call)?);
    if upload.received.len() as u64 != upload.size {
        return Err(Refusal::new(409, "upload_incomplete", "Not all of it has arrived"));
    }
    Reply::ok(json!({ "id": id, "complete": true, "source": format!("{SCHEME}{id}") }))
}
