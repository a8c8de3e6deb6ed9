//! Limits on an application's memory, CPU and tasks.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::simulator::resources::machine::Machine;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[Route::new("PATCH /apps/{domain}/limits", "apps.manage", replace).sudo()];

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Limits {
    pub memory_max_mb: Option<i64>,
    pub cpu_quota_percent: Option<i64>,
    pub tasks_max: Option<i64>,
}

impl Limits {
    pub fn checked(self, Machine { cores, .. }: &Machine) -> Result<Self, Refusal> {
        if self.memory_max_mb.is_some_and(|megabytes| megabytes < 64) {
            return Err(Refusal::invalid("The least memory is 64 MB"));
        }
        if self.cpu_quota_percent.is_some_and(|percent| !(1..=100 * cores).contains(&percent)) {
            return Err(Refusal::invalid(format!("With {cores} cores, a CPU quota is 1 to {} percent", 100 * cores)));
        }
        if self.tasks_max.is_some_and(|tasks| tasks < 16) {
            return Err(Refusal::invalid("The fewest tasks are 16"));
        }
        Ok(self)
    }
}

/// Despite the method, every limit that is omitted is lifted.
fn replace(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        #[serde(flatten)]
        limits: Limits,
        #[serde(default)]
        restart: bool,
    }
    let Body { limits, restart } = call.read()?;
    let limits = limits.checked(&server.machine);
    let application = server.idle_application(call.parameter("domain"))?;
    application.require_process()?;
    application.limits = limits?;
    if restart {
        application.restart();
    }
    let mut description = json!(application.limits);
    description["domain"] = json!(application.domain);
    description["restarted"] = restart.into();
    description["restart_required"] = (!restart).into();
    Reply::ok(description)
}
