//! What the machine has, which no call changes.

use serde_json::{Value, json};

use crate::simulator::repositories::RECIPE_SOURCES;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Reply, Route};

/// The only recipe that can be deployed, since the others download their application.
pub const OFFLINE_RECIPE: &str = "hello";
/// A part of Noust's catalogue, with each recipe's type.
pub const RECIPES: [(&str, &str); 4] =
    [(OFFLINE_RECIPE, "static"), ("n8n", "nodejs"), ("uptime-kuma", "nodejs"), ("wordpress", "php-fpm")];

/// Newer releases offer it, once a person accepts that it is root on the server.
pub const ROOT_RECIPE: &str = "portainer";

pub struct Machine {
    pub cores: i64,
    /// It runs Noust 4.4, and not 4.0.
    pub is_newer: bool,
    /// It has no web server, and serves each application at a port.
    pub is_container_host: bool,
}

impl Default for Machine {
    fn default() -> Self {
        Self { cores: 2, is_newer: false, is_container_host: false }
    }
}

impl Machine {
    pub fn version(&self) -> &'static str {
        if self.is_newer { "4.4.0" } else { "4.0.0" }
    }

    fn cpu(&self) -> Value {
        json!({ "cores": self.cores, "percent": 1.0, "load_1min": 0.1, "load_5min": 0.1, "load_15min": 0.1 })
    }
}

pub const ROUTES: &[Route] = &[
    Route::new("GET /system", "server.read", system),
    Route::new("GET /system/cpu", "server.read", |server, _| Reply::ok(server.machine.cpu())),
    Route::new("GET /recipes/installed", "apps.read", installed_recipes),
    Route::new("GET /apps/types", "apps.read", types),
    Route::new("GET /recipes", "apps.read", recipes),
];

fn system(server: &mut Server, _: &Call) -> Outcome {
    Reply::ok(json!({ "hostname": "simulator", "cpu": server.machine.cpu() }))
}

fn types(_: &mut Server, _: &Call) -> Outcome {
    let types = ["docker-compose", "nodejs", "php-fpm", "python", "static"].map(|name| json!({ "type": name }));
    Reply::ok(json!({ "types": types }))
}

/// Only one recipe can be installed here, so its source tells.
fn installed_recipes(server: &mut Server, _: &Call) -> Outcome {
    let installed = server.applications.values().filter(|application| application.source.starts_with(RECIPE_SOURCES));
    let items: Vec<_> =
        installed.map(|application| json!({ "domain": application.domain, "recipe": OFFLINE_RECIPE })).collect();
    Reply::ok(json!({ "items": items }))
}

fn recipes(server: &mut Server, _: &Call) -> Outcome {
    let items = RECIPES.map(|(name, app_type)| {
        json!({ "name": name, "title": name, "app_type": app_type, "available": true, "unavailable_reason": null })
    });
    let as_root = json!({ "name": ROOT_RECIPE, "app_type": "docker-compose", "available": true, "root_equivalent": "docker_socket" });
    let items: Vec<_> = items.into_iter().chain(server.machine.is_newer.then_some(as_root)).collect();
    Reply::ok(json!({ "items": items, "total": items.len(), "problems": [] }))
}
