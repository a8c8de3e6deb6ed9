//! What every [`Backend`] does.

use super::*;
use crate::adapters::store::backend::Move;
use crate::adapters::store::limits::{ENTRIES_KEPT, KEPT_FOR, POSTS_KEPT_IN_A_SERIES};

on_both!(
    a_target_comes_back_as_it_was_stored_and_an_update_leaves_the_other_parts,
    an_update_that_fails_at_its_end_stores_nothing,
    targets_are_marked_replaced_and_renamed,
    managed_fields_belong_to_one_target_on_one_server,
    a_drift_that_ends_keeps_its_place,
    a_drift_is_revised_in_its_place_whether_it_is_open_or_not,
    history_is_bounded_by_count_and_by_age_and_is_read_in_pages,
    posts_are_in_the_order_of_saving_and_bounded,
    a_refused_token_is_remembered_until_it_is_cleared,
    what_cannot_be_read_is_damage,
);

fn a_target_comes_back_as_it_was_stored_and_an_update_leaves_the_other_parts(bench: &Bench) {
    let (mut db, first) = bench.open();
    db.update(&everything("a")).unwrap();

    let (mut db, second) = bench.open();
    assert!(first.key == second.key && first.incarnation == second.incarnation);
    assert_has_everything(&mut *db, "a");
    assert_has_nothing(&mut *db, "b");
    db.update(&Update { state: everything("a").state, ..Update::of(name("a")) }).unwrap();
    db.update(&Update { controls: everything("a").controls, ..Update::of(name("a")) }).unwrap();
    assert_has_everything(&mut *db, "a");
    db.update(&Update { last_plan: Some(None), ..Update::of(name("a")) }).unwrap();
    assert_eq!(db.target(&name("a")).unwrap().state, state(1));
}

fn an_update_that_fails_at_its_end_stores_nothing(bench: &Bench) {
    let mut db = bench.backend();
    bench.sql("CREATE UNIQUE INDEX one_entry_each ON history (target)");

    db.update(&everything("a")).unwrap_err();

    assert_has_nothing(&mut *db, "a");
    bench.sql("DROP INDEX one_entry_each");
    db.update(&everything("a")).unwrap();
    assert_has_everything(&mut *db, "a");
}

fn targets_are_marked_replaced_and_renamed(bench: &Bench) {
    let mut db = bench.backend();
    for target in ["old", "replaced", "removed"] {
        db.update(&everything(target)).unwrap();
    }
    let namesake =
        Update { state: Some(state(7).into()), managed: Some(managing(&["x.test"])), ..Update::of(name("new")) };
    db.update(&namesake).unwrap();

    let mut moves =
        Vec::from(["old", "replaced", "removed"].map(|target| Move::Mark { name: name(target), is_removed: true }));
    moves.push(Move::Rename { from: name("old"), to: name("new") });
    moves.push(Move::Replace { name: name("replaced"), state: state(9).into() });
    db.reorganise(&moves).unwrap();

    let names = BTreeMap::from_iter(db.names().unwrap());
    assert_eq!(names, [(name("new"), false), (name("removed"), true), (name("replaced"), false)].into());
    assert_has_everything(&mut *db, "new");
    assert_has_everything(&mut *db, "removed");
    assert_has_nothing(&mut *db, "old");
    let replaced = db.target(&name("replaced")).unwrap();
    assert_eq!((replaced.state, replaced.controls), (state(9), Controls::default()));
    assert_eq!(db.managed_fields(&server("a.test"), &name("replaced")).unwrap().resources().count(), 2);
}

fn managed_fields_belong_to_one_target_on_one_server(bench: &Bench) {
    let (mut db, here) = (bench.backend(), server("a.test"));
    let elsewhere = ManagedEdit { server: server("b.test"), ..managing(&["far.test"]) };
    db.set_managed(&[(name("a"), managing(&["one.test", "two.test"])), (name("a"), elsewhere)]).unwrap();

    let given_up = ManagedEdit { edited: [resource("two.test")].into(), ..managing(&[]) };
    db.set_managed(&[(name("a"), given_up), (name("b"), managing(&["two.test"]))]).unwrap();

    assert_eq!(db.managed_fields(&here, &name("a")).unwrap(), *managing(&["one.test"]).fields);
    assert_eq!(db.managed_fields(&here, &name("b")).unwrap(), *managing(&["two.test"]).fields);
    assert_eq!(db.managed_by_others(&here, &name("b")).unwrap(), [(name("a"), resource("one.test"))]);
    assert_eq!(db.managed_by_others(&server("b.test"), &name("a")).unwrap(), []);
}

fn a_drift_that_ends_keeps_its_place(bench: &Bench) {
    let mut db = bench.backend();
    let (other, elsewhere) = (drift("a", "two.test", 2, None), drift("b", "one.test", 3, None));
    db.update(&recording([drift("a", "one.test", 1, None), other.clone()])).unwrap();
    db.update(&recording([elsewhere.clone()])).unwrap();

    let (ended, again) = (drift("a", "one.test", 1, Some(4)), drift("a", "one.test", 5, None));
    db.update(&recording([ended.clone(), again.clone()])).unwrap();

    assert_eq!(history(&mut *db, None), [ended, other.clone(), elsewhere, again.clone()]);
    assert_eq!(db.target(&name("a")).unwrap().open_drifts, [other, again]);
}

fn a_drift_is_revised_in_its_place_whether_it_is_open_or_not(bench: &Bench) {
    let revised = |mut entry: Entry, news: &str| {
        let Event::Drift(drift) = &mut entry.event else { panic!("{entry:?}") };
        (drift.summary, drift.changed_by) = (news.into(), vec![news.into()]);
        entry
    };
    let mut db = bench.backend();
    let (first, ended) = (drift("a", "one.test", 1, None), drift("a", "one.test", 1, Some(1)));
    let again = Entry { at: first.at + TimeDelta::nanoseconds(1), ..first.clone() };
    let others = [drift("a", "node:one.test", 1, None), drift("b", "one.test", 1, None)];
    db.update(&recording([first, ended.clone(), again.clone()].into_iter().chain(others.clone()))).unwrap();

    let (ended, again) = (revised(ended, "ada"), revised(again, AWKWARD));
    db.update(&recording([ended.clone(), again.clone()])).unwrap();

    let [on_a_node, elsewhere] = others;
    assert_eq!(history(&mut *db, None), [ended, again.clone(), on_a_node.clone(), elsewhere]);
    assert_eq!(db.open_drifts(&name("a")).unwrap(), [again, on_a_node]);
}

fn history_is_bounded_by_count_and_by_age_and_is_read_in_pages(bench: &Bench) {
    let (store, kept) = (bench.store(), i64::from(ENTRIES_KEPT));
    for update in [
        recording([command("removed", -KEPT_FOR.num_seconds() - 1)]),
        recording([command("quiet", 0), command("quiet", 0)]),
        recording([drift("busy", "one.test", 0, None)]),
        recording((0..kept + 50).map(|second| command("busy", second))),
    ] {
        store.update(update).wait().unwrap();
    }

    let pages = |target: &str| {
        let page = |before| {
            store.history(Some([name(target)].into()), HistoryFilter::default(), before, usize::MAX).wait().unwrap()
        };
        let pages = std::iter::successors(Some(page(None)), |earlier| Some(page(Some(earlier.rest?))));
        pages.map(|page| page.entries().map(|entry| entry.unwrap().at).collect()).collect::<Vec<Vec<_>>>()
    };
    assert_eq!([pages("removed").concat(), pages("quiet").concat()], [vec![], vec![moment(0); 2]]);
    let expected: Vec<_> = (50..kept + 50).rev().chain([0]).map(moment).collect();
    assert_eq!(pages("busy"), Vec::from_iter(expected.chunks(100)));
}

fn posts_are_in_the_order_of_saving_and_bounded(bench: &Bench) {
    let mut db = bench.backend();
    let saves = [("a", Some("1")), (AWKWARD, Some(AWKWARD)), ("gone", Some("2")), ("a", Some("3")), ("gone", None)];
    db.set_post("old", "a", Some("0")).unwrap();
    bench.sql("UPDATE posts SET at = 0");
    saves.into_iter().try_for_each(|(key, entry)| db.set_post(AWKWARD, key, entry)).unwrap();
    (0..POSTS_KEPT_IN_A_SERIES + 2).try_for_each(|key| db.set_post("busy", &key.to_string(), Some("x"))).unwrap();

    assert_eq!(db.posts(AWKWARD).unwrap(), [(AWKWARD.into(), AWKWARD.into()), ("a".into(), "3".into())]);
    let found = [AWKWARD, "gone"].map(|key| db.post(AWKWARD, key).unwrap());
    assert_eq!(found, [Some(AWKWARD.into()), None]);
    let keys: Vec<_> = db.posts("busy").unwrap().into_iter().map(|(key, _)| key.parse::<u32>().unwrap()).collect();
    assert_eq!(keys, Vec::from_iter(2..POSTS_KEPT_IN_A_SERIES + 2));
    assert_eq!(db.posts("old").unwrap(), []);
}

fn a_refused_token_is_remembered_until_it_is_cleared(bench: &Bench) {
    let mut db = bench.backend();
    for (token, is_refused) in [("a", true), ("a", true), ("b", true), ("b", false), ("c", false)] {
        db.set_refused(token, is_refused).unwrap();
    }
    assert_eq!(["a", "b", "c"].map(|token| db.is_refused(token).unwrap()), [true, false, false]);
}

fn what_cannot_be_read_is_damage(bench: &Bench) {
    let mut db = bench.backend();
    db.update(&everything("a")).unwrap();
    bench.sql("UPDATE targets SET controls = '{'");

    let place = bench.location().place();
    assert!(matches!(db.target(&name("a")), Err(StoreError::Damaged { place: named, .. }) if named == place));
    let file = bench.folder.path().join("export");
    assert!(matches!(bench.location().export(&file, Extent::Everything), Err(StoreError::Damaged { .. })));
    assert!(!file.exists());
}
