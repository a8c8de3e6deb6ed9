//! What the machine has, which never changes.

use serde_json::{Value, json};

use crate::repositories::RECIPE_SOURCES;
use crate::server::Server;
use crate::wire::{Call, Outcome, Reply, Route};

pub const VERSION: &str = "4.0.0";
pub const CORES: i64 = 2;
/// The only recipe that can be deployed, since the others download their application.
pub const OFFLINE_RECIPE: &str = "hello";
/// A part of Noust's catalogue, with each recipe's type.
pub const RECIPES: [(&str, &str); 4] =
    [(OFFLINE_RECIPE, "static"), ("n8n", "nodejs"), ("uptime-kuma", "nodejs"), ("wordpress", "php-fpm")];

pub const ROUTES: &[Route] = &[
    Route::new("GET /system", "server.read", system),
    Route::new("GET /system/cpu", "server.read", |_, _| Reply::ok(cpu())),
    Route::new("GET /recipes/installed", "apps.read", installed_recipes),
    Route::new("GET /apps/types", "apps.read", types),
    Route::new("GET /recipes", "apps.read", recipes),
];

fn system(_: &mut Server, _: &Call) -> Outcome {
    Reply::ok(json!({ "hostname": "simulator", "cpu": cpu() }))
}

fn cpu() -> Value {
    json!({ "cores": CORES, "percent": 1.0, "load_1min": 0.1, "load_5min": 0.1, "load_15min": 0.1 })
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

fn recipes(_: &mut Server, _: &Call) -> Outcome {
    let items = RECIPES.map(|(name, app_type)| {
        json!({ "name": name, "title": name, "app_type": app_type, "available": true, "unavailable_reason": null })
    });
    Reply::ok(json!({ "items": items, "total": items.len(), "problems": [] }))
}
