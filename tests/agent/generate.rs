//! Seeded manifests, and servers that differ from them in any field.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::rig::{Manifest, Server};

const DOMAINS: [&str; 3] = ["a.test", "b.test", "c.test"];

/// Each field is left out half of the time.
fn some<const N: usize>(rng: &mut Rng, fields: [(&str, Value); N]) -> Map<String, Value> {
    let chosen = |(key, choices): (&str, Value)| {
        rng.bool().then(|| (key.to_owned(), rng.choice(choices.as_array().unwrap()).unwrap().clone()))
    };
    fields.into_iter().filter_map(chosen).collect()
}

fn with(required: Value, optional: Map<String, Value>) -> Value {
    required.as_object().unwrap().clone().into_iter().chain(optional).collect()
}

fn application(rng: &mut Rng, domain: &str) -> Value {
    let env = some(
        rng,
        [
            ("A", json!(["1.10", "two\nlines", ""])),
            ("B", json!(["yes", "{{app.URL}}"])),
            ("API_KEY", json!(["plain", { "from_env": "SECRET" }])),
        ],
    );
    let limits = some(
        rng,
        [
            ("memory_max_mb", json!([128, 256, null])),
            ("cpu_quota_percent", json!([50, 200, null])),
            ("tasks_max", json!([64, null])),
        ],
    );
    let health = some(
        rng,
        [
            ("path", json!(["/a", "/b", null])),
            ("expect", json!([200, "200, 300-399", null])),
            ("timeout", json!([10, null])),
        ],
    );
    let retention = some(
        rng,
        [
            ("retention_count", json!([2, 3, null])),
            ("retention_days", json!([5, null])),
            ("include_databases", json!([true, false])),
        ],
    );
    let backups = with(json!({ "schedule": rng.choice(["daily", "weekly", "Mon..Fri 03:30"]) }), retention);
    let second = json!({ "engine": "pg", "name": format!("{}_second", &domain[..1]), "env_var": rng.choice(["SECOND_URL", "OTHER_URL"]) });
    let fields = [
        ("branch", json!(["main", "next"])),
        ("team", json!(["acme", "default"])),
        ("project", json!(["web", "shop"])),
        ("environment", json!(["staging", "production"])),
        ("env", json!([env])),
        ("domains", json!([[format!("www.{domain}")], [format!("m.{domain}"), format!("www.{domain}")]])),
        ("limits", json!([limits])),
        ("health", json!([health])),
        (
            "databases",
            json!([[{ "engine": "pg", "name": format!("{}_first", &domain[..1]) }], [{ "engine": "redis" }, second]]),
        ),
        ("backups", json!([backups])),
    ];
    with(json!({ "domain": domain, "source": "git://127.0.0.1/hello.git", "ssl": false }), some(rng, fields))
}

/// All but its version.
pub fn manifest(rng: &mut Rng) -> Value {
    let domains: Vec<_> = DOMAINS.into_iter().filter(|_| rng.u8(..4) > 0).collect();
    let job = |name| {
        let fields = [
            ("schedule", json!(["hourly", "*:0/15"])),
            ("user", json!(["root", "www-data"])),
            ("timeout", json!([5, 60])),
            ("enabled", json!([true, false, false])),
        ];
        let mut job = with(
            json!({ "name": name, "command": rng.choice(["/bin/echo one", "/bin/echo 'two words'"]) }),
            some(rng, fields),
        );
        job["app"] = json!(domains.first().filter(|_| rng.bool()));
        (rng.u8(..4) > 0).then_some(job)
    };
    let cron: Vec<_> = ["first", "second"].into_iter().filter_map(job).collect();
    json!({ "applications": domains.iter().map(|domain| application(rng, domain)).collect::<Vec<_>>(), "cron": cron })
}

pub fn text(manifest: &Value) -> String {
    format!("applications: {}\ncron: {}\n", manifest["applications"], manifest["cron"])
}

/// Holds another generated manifest, and things that no manifest can say.
pub fn server(rng: &mut Rng) -> Server {
    let server = Server::simulated();
    let earlier = manifest(rng);
    Manifest::new(&server, &text(&earlier)).apply("").exits(0);
    for domain in server.domains() {
        let mut health = server.get(&format!("/apps/{domain}/health"));
        (health["interval"], health["host"]) = (3.into(), "inner.test".into());
        server.call("PATCH", &format!("/apps/{domain}/health"), health);
        server.call("PATCH", &format!("/apps/{domain}/env"), json!({ "set": { "BY_HAND": "kept" } }));
        if rng.bool() {
            server.post("/backup-schedules", json!({ "domain": domain, "schedule": "daily", "retention_gb": 4, "timezone": "Europe/Madrid", "max_runtime_seconds": 600 }));
        }
    }
    server
}
