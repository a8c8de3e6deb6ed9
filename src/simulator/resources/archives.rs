//! The backups that have been taken.

use serde_json::{Value, json};

use super::databases::Engine;
use super::jobs::{self, Failure, Job, Task};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /backups", "backups.read", |server, _| Reply::ok(json!({ "backups": server.archives.taken }))),
    Route::new("POST /backups", "backups.run", create),
    Route::new("GET /backups/{id}", "backups.read", |server, call| Reply::ok(find(server, call)?.clone())),
    Route::new("POST /backups/{id}/verify", "backups.run", verify),
];

#[derive(Default)]
pub struct Archives {
    taken: Vec<Value>,
    pub are_damaged: bool,
}

/// It is named after its job.
pub fn take(server: &mut Server, job: &Job, with_databases: bool) -> Result<(), Failure> {
    let links =
        server.application(&job.domain)?.links.iter().filter(|link| with_databases && link.engine != Engine::Redis);
    let dumps: Value = links.map(|link| json!({ "engine": link.engine.name(), "name": link.database })).collect();
    server.archives.taken.push(json!({ "backup_id": job.id, "domain": job.domain, "database_backups": dumps }));
    Ok(())
}

fn create(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.body["domain"].as_str().unwrap_or_default();
    server.application(domain)?;
    jobs::enqueue(server, call, domain, Task::Backup { with_databases: call.body["include_database"] == true })
        .receipt()
}

fn find<'a>(server: &'a Server, call: &Call) -> Result<&'a Value, Refusal> {
    let id = call.parameter("id");
    server.archives.taken.iter().find(|backup| backup["backup_id"] == id).ok_or_else(|| Refusal::missing("backup", id))
}

/// A damaged backup is a 200 too.
fn verify(server: &mut Server, call: &Call) -> Outcome {
    let errors = Vec::from_iter(server.archives.are_damaged.then_some("Checksum mismatch"));
    Reply::ok(json!({ "backup_id": find(server, call)?["backup_id"], "valid": errors.is_empty(), "errors": errors }))
}
