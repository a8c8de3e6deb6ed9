//! Deleting an application.

use serde_json::{Value, json};

use crate::simulator::resources::jobs::{self, Failure, Task};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("DELETE /apps/{domain}", "apps.manage", delete).sudo(),
    Route::new("GET /apps/{domain}/deletion", "apps.read", preview),
];

#[derive(Clone)]
pub struct Removal {
    files: bool,
    databases: bool,
}

impl Removal {
    pub fn make(&self, server: &mut Server, domain: &str) -> Result<(), Failure> {
        let application = server.applications.remove(domain).ok_or_else(|| Failure(format!("{domain} is gone")))?;
        server.deployments.retain(|deployment| deployment.domain != domain);
        server.backups.remove(domain);
        if !self.files {
            server.abandoned_directories.insert(application.domain);
        }
        if self.databases {
            for link in application.links {
                server.databases.destroy(link.engine.name(), &link.database);
            }
        }
        Ok(())
    }
}

fn delete(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.parameter("domain");
    server.application(domain)?;
    let removal = Removal { files: call.flag("remove_files")?, databases: call.flag("remove_databases")? };
    jobs::enqueue(server, call, domain, Task::Delete(removal)).receipt()
}

fn preview(server: &mut Server, call: &Call) -> Outcome {
    let links = server.application(call.parameter("domain"))?.links.iter();
    let databases: Value =
        links.map(|link| json!({ "engine": link.engine.name(), "name": link.database, "owned": true })).collect();
    Reply::ok(json!({ "domain": call.parameter("domain"), "databases": databases }))
}
