use serde_json::json;

use super::*;
use crate::adapters::store::tests::{name, server};

#[test]
fn each_name_of_format_1_finds_its_resource() {
    let (folder, commit, at) = (tempfile::tempdir().unwrap(), "a".repeat(40), "2026-01-01T00:00:00Z");
    let failure = json!({ "message": "no", "at": at, "tries": 1, "retry_at": null });
    let record = json!({
        "server": "https://a.test", "inputs": "f00d",
        "anchor": { "source": "/srv/my tag store semver >=1.0.0 <2.0.0", "commit": commit },
        "applications": ["cron:shop.test", "a.test"],
        "claims": ["a.test", "acme/shop", "edge:acme/shop/live", "cron:edge:nightly", "server:edge", "placement:a.test"],
        "failures": { "app.restart cron:shop.test": failure, "cron.set edge:nightly": failure, "project.create acme/shop": failure },
        "rejections": { "declaration.prune old": "no", "declaration.prune a.test": "no" },
        "jobs": [{ "step": "app.create edge:a.test", "site": "edge", "id": "7" }],
        "debts": { "a.test": { "settings": true, "branch": false, "switch_off": false, "asked_after": null, "restarts": 0 } },
        "repeats": { "files./etc/end of day of a.test": { "heals": 4, "fruitless": 0, "last": at } },
    });
    let controls = json!({ "suspended_applications": { "edge:a.test": { "by": "me", "at": at } } });
    let (path, settled) = (folder.path().join("state.db"), [7_u8; 16]);
    let old = Connection::open(&path).unwrap();
    old.execute_batch(&format!("{} PRAGMA user_version = 1", schema::FORMAT_1)).unwrap();
    old.execute("INSERT INTO targets VALUES ('a', ?1, ?2, ?3)", (record.to_string(), controls.to_string(), settled))
        .unwrap();

    let mut db = Sqlite::open(&path, false).unwrap();
    let StoredTarget { state, controls, .. } = db.target(&name("a")).unwrap();
    assert!(db.managed_fields(&server("a.test"), &name("a")).unwrap().has_unnamed());

    let (state, controls) = (json!(state), json!(controls));
    let keys = |object: &serde_json::Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(", ");
    assert_eq!(state["anchors"], json!({ "semver >=1.0.0 <2.0.0": commit }));
    assert_eq!(state["jobs"], json!([{ "step": "app.create application:edge:a.test", "id": "7" }]));
    assert_eq!(
        state["described"],
        json!([
            "server:edge",
            "project:acme/shop",
            "environment:edge:acme/shop/live",
            "application:a.test",
            "application:cron:shop.test",
            "cron:edge:nightly",
            "placement:a.test"
        ])
    );
    assert_eq!(
        keys(&state["failures"]),
        "project.create project:acme/shop, cron.set cron:edge:nightly, app.restart application:cron:shop.test"
    );
    assert_eq!(keys(&state["rejections"]), "declaration.prune application:a.test, declaration.prune cron:old");
    assert_eq!(keys(&state["pending"]), "application:a.test");
    assert_eq!(keys(&state["flaps"]), "application:a.test files./etc/end of day");
    assert_eq!(keys(&controls["suspended_applications"]), "application:edge:a.test");
}
