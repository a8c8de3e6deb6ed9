use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde_json::json;

use super::*;
use crate::adapters::store::limits::{ENTRIES_KEPT, KEPT_FOR};
use crate::adapters::store::{ManagedEdit, StateDir, Store};
use crate::model::names::{ResourceId, ServerUrl};
use crate::plan::{Acquisition, FieldFingerprint, ManagedField, Provenance, SourceMark};
use crate::policy::target::{Action, Entry, Event, TargetState};

fn name(text: &str) -> ConfigName {
    text.parse().unwrap()
}

fn server(host: &str) -> ServerId {
    (&host.parse::<ServerUrl>().unwrap()).into()
}

fn commands(target: &str, at: DateTime<Utc>, count: u32) -> Update {
    let action = Action { command: "sync".into(), subject: None, by: "test".into(), reason: None, until: None };
    let entry = Entry { target: name(target), at, event: Event::Command(action) };
    Update { history: vec![entry; count as usize], ..Update::of(name(target)) }
}

fn one_managed_field() -> ManagedEdit {
    let resource = ResourceId::from_key("application:a.test").unwrap();
    let acquisition = Arc::new(Acquisition {
        provenance: Provenance::Changed,
        commit: "a".repeat(40).parse().unwrap(),
        previous: Some("1".into()),
    });
    let field = ManagedField {
        path: "env.A".into(),
        fulfilled: Some(FieldFingerprint(NonZeroU64::MAX)),
        left_as: Some(FieldFingerprint(NonZeroU64::MIN)),
        source: SourceMark(u64::MAX),
        acquisition,
    };
    let fields = ManagedFields::restore([(resource.clone(), field)], BTreeMap::new()).into();
    ManagedEdit { server: server("a.test"), fields, edited: BTreeSet::from([resource]) }
}

#[test]
fn history_is_bounded_by_count_and_by_age_and_is_read_in_pages() {
    let folder = tempfile::tempdir().unwrap();
    let (store, now) = (Store::open(&StateDir(folder.path().into())).unwrap(), DateTime::UNIX_EPOCH + KEPT_FOR * 2);
    for (target, at, count) in
        [("removed", DateTime::UNIX_EPOCH, 1), ("quiet", now, 1), ("busy", now, ENTRIES_KEPT + 50)]
    {
        store.update(commands(target, at, count)).wait().unwrap();
    }

    let pages = |target: &str| {
        let page = |before| store.history(Some(name(target)), before, usize::MAX).wait().unwrap();
        let pages = std::iter::successors(Some(page(None)), |earlier| Some(page(Some(earlier.rest?))));
        pages.map(|page| page.entries().count()).filter(|count| *count > 0).collect::<Vec<_>>()
    };
    assert_eq!(["removed", "quiet", "busy"].map(pages), [vec![], vec![1], vec![100; 10]]);
}

#[test]
fn managed_fields_belong_to_one_server_and_follow_a_rename() {
    let (mut db, edit) = (Sqlite::open(Path::new(":memory:"), true).unwrap(), one_managed_field());
    db.update(&Update { managed: Some(edit.clone()), ..Update::of(name("old")) }).unwrap();
    db.reorganise(&[Move::Rename { from: name("old"), to: name("new") }]).unwrap();

    let found = [("a.test", "new"), ("b.test", "new"), ("a.test", "old")]
        .map(|(host, target)| db.managed_fields(&server(host), &name(target)).unwrap());
    assert_eq!(found, [(*edit.fields).clone(), ManagedFields::default(), ManagedFields::default()]);
}

#[test]
fn an_update_that_fails_at_its_end_stores_nothing() {
    let mut db = Sqlite::open(Path::new(":memory:"), true).unwrap();
    db.connection
        .execute_batch("CREATE TRIGGER full BEFORE INSERT ON history BEGIN SELECT raise(FAIL, 'full'); END")
        .unwrap();
    let state = Some(Arc::new(TargetState { checked_at: Some(DateTime::UNIX_EPOCH), ..TargetState::default() }));

    db.update(&Update { state, managed: Some(one_managed_field()), ..commands("a", Utc::now(), 1) }).unwrap_err();

    assert_eq!(db.target(&name("a")).unwrap().state, TargetState::default());
    assert_eq!(db.managed_fields(&server("a.test"), &name("a")).unwrap(), ManagedFields::default());
}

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
