//! How the history is filtered and paged.

use serde_json::{Value, json};

use super::*;
use crate::adapters::store::limits::ENTRIES_KEPT;
use crate::policy::target::Deed;

on_both!(
    an_application_has_the_entries_that_touched_it,
    times_and_targets_narrow_it_together,
    a_page_sifts_only_so_much_and_a_search_ends_well_before_since,
    commits_that_change_nothing_push_no_apply_out,
);

const DAY: i64 = 24 * 60 * 60;

/// With no more than release 0.1.0 stored, and `more`.
fn pass(second: i64, more: Value) -> Entry {
    let mut entry = json!({
        "target": "a", "at": moment(second), "event": "pass", "triggers": [], "commit": null, "state": "in_sync",
        "reason": null, "plan": [], "outcomes": [], "milliseconds": 0,
    });
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    serde_json::from_value(entry).unwrap()
}

/// It serves as a change and as its outcome.
fn change(kind: &str, target: &str, node: Option<&str>) -> Value {
    json!({
        "kind": kind, "target": target, "server": node, "summary": "", "elevated": false, "unverified": false,
        "drift": true, "fields": [], "token_lacks": [],
        "status": "applied", "message": "", "restart_required": false, "transient": false,
    })
}

fn about(subject: &str, second: i64) -> Entry {
    let action =
        Action { command: "x".into(), subject: Some(subject.into()), by: "x".into(), reason: None, until: None };
    Entry { event: Event::Command(action), ..command("a", second) }
}

/// The second of each entry, page by page. Each cursor goes through text, as in a link.
fn pages(store: &Store, targets: Option<&[&str]>, filter: &HistoryFilter, limit: usize) -> Vec<Vec<i64>> {
    let targets = targets.map(|targets| targets.iter().copied().map(name).collect());
    let page = |before| store.history(targets.clone(), filter.clone(), before, limit).wait().unwrap();
    let next = |earlier: &HistoryPage| Some(page(Some(earlier.rest?.to_string().parse().unwrap())));
    let seconds = |page: HistoryPage| page.entries().map(|one| (one.unwrap().at - moment(0)).num_seconds()).collect();
    std::iter::successors(Some(page(None)), next).map(seconds).collect()
}

fn of_application(application: &str) -> HistoryFilter {
    HistoryFilter { application: Some(application.into()), ..HistoryFilter::default() }
}

fn between(since: Option<i64>, until: Option<i64>) -> HistoryFilter {
    HistoryFilter { application: None, since: since.map(moment), until: until.map(moment) }
}

fn an_application_has_the_entries_that_touched_it(bench: &Bench) {
    let breakage = json!({
        "application": "one.test", "commit": "a".repeat(40), "at": moment(0), "seen": "", "log": [],
        "recovery": "not_tried", "put_back": [], "not_put_back": [],
    });
    let entries = [
        pass(1, json!({ "plan": [change("app.env", "one.test", None)] })),
        pass(2, json!({ "outcomes": [change("app.restart", "one.test", None)] })),
        pass(3, json!({ "broken": [breakage] })),
        pass(4, json!({ "plan": [change("cron.set", "nightly", None)], "applications": ["one.test"] })),
        drift("a", "one.test", 5, None),
        about("one.test, after the backup", 6),
        pass(7, json!({ "outcomes": [change("app.env", "one.test", Some("edge"))] })),
        pass(8, json!({ "plan": [change("cron.set", "one.test", None)], "reason": "one.test" })),
        drift("a", "www.one.test", 9, None),
        about("www.one.test", 10),
    ];
    let store = bench.store();
    store.update(recording(entries)).wait().unwrap();

    assert_eq!(pages(&store, None, &of_application("one.test"), 4), [vec![6, 5, 4, 3], vec![2, 1]]);
    assert_eq!(pages(&store, None, &of_application("edge:one.test"), 4), [[7]]);
    assert_eq!(store.open_drifts(name("a")).wait().unwrap().len(), 2);
}

fn times_and_targets_narrow_it_together(bench: &Bench) {
    let store = bench.store();
    // The clock was set back after the fourth.
    for (target, second) in [("a", 10), ("b", 20), ("c", 30), ("a", 40), ("b", 5), ("a", 50)] {
        store.update(recording([command(target, second)])).wait().unwrap();
    }

    let found = |targets: Option<&[&str]>, since, until| pages(&store, targets, &between(since, until), 2).concat();
    assert_eq!(found(None, Some(20), Some(40)), [40, 30, 20]);
    assert_eq!(found(Some(&["a", "b"]), Some(20), None), [50, 40, 20]);
    assert_eq!(found(Some(&["b"]), None, Some(19)), [5]);
    assert!(found(Some(&[]), None, None).is_empty() && found(None, Some(40), Some(20)).is_empty());
}

fn a_page_sifts_only_so_much_and_a_search_ends_well_before_since(bench: &Bench) {
    let store = bench.store();
    store.update(recording([about("one.test", 0)])).wait().unwrap();
    for (target, second) in [("b", 1), ("c", 2), ("d", 3 * DAY)] {
        store.update(recording(vec![command(target, second); 1000])).wait().unwrap();
    }

    assert_eq!(pages(&store, None, &of_application("one.test"), 10), [vec![], vec![], vec![], vec![0]]);
    assert_eq!(pages(&store, None, &between(Some(3 * DAY + 1), None), 10), [[0; 0]; 2]);
}

fn commits_that_change_nothing_push_no_apply_out(bench: &Bench) {
    let (mut db, heal) = (bench.backend(), pass(0, json!({ "outcomes": [change("app.env", "one.test", None)] })));
    let quiet = (0..=ENTRIES_KEPT).map(|second| pass(second.into(), json!({ "quiet": true })));
    db.update(&recording([heal].into_iter().chain(quiet))).unwrap();

    let kept = history(&mut *db, None);
    assert_eq!(kept.len(), ENTRIES_KEPT as usize + 1);
    assert!(matches!(&kept[0].event, Event::Pass(pass) if pass.deed() == Deed::Heal));
}
