//! Export and import.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use super::*;
use crate::adapters::store::archive::Counts;

on_both!(
    a_store_comes_back_whole_from_the_other_and_is_a_new_incarnation,
    a_file_that_is_not_whole_changes_nothing,
    an_export_is_of_one_moment,
);

fn fill(db: &mut dyn Backend) {
    for target in ["a-b", "aa"] {
        db.update(&everything(target)).unwrap();
    }
    // More than is sent or fetched at once.
    let long = |second| Entry { at: moment(second), ..drift("long", &"x".repeat(9000), second, None) };
    db.update(&recording((0..150).rev().map(long))).unwrap();
    for key in ["z", AWKWARD] {
        db.set_post(AWKWARD, key, Some(AWKWARD)).unwrap();
    }
    db.set_refused("token", true).unwrap();
}

fn export(bench: &Bench) -> (PathBuf, String) {
    let file = bench.folder.path().join("export");
    bench.location().export(&file, Extent::Everything).unwrap();
    (file.clone(), fs::read_to_string(file).unwrap())
}

fn a_store_comes_back_whole_from_the_other_and_is_a_new_incarnation(bench: &Bench) {
    let (mut db, before) = bench.open();
    fill(&mut *db);
    let (other, (file, first)) = (Bench::sqlite(), export(bench));
    other.location().import(&file, IfNotEmpty::Refuse).unwrap();
    let (file, second) = export(&other);
    db.update(&everything("later")).unwrap();

    assert!(matches!(bench.location().import(&file, IfNotEmpty::Refuse), Err(StoreError::Occupied(_))));
    assert_has_everything(&mut *db, "later");
    bench.location().import(&file, IfNotEmpty::Replace).unwrap();

    assert!(first == second && first == export(bench).1);
    for (mut db, after) in [bench.open(), other.open()] {
        assert!(after.key == before.key && after.incarnation != before.incarnation);
        assert_has_everything(&mut *db, "a-b");
        assert_has_nothing(&mut *db, "later");
        assert_eq!(history(&mut *db, Some("long")).len(), 150);
        assert_eq!(db.posts(AWKWARD).unwrap(), ["z", AWKWARD].map(|key| (key.into(), AWKWARD.into())));
        assert!(db.is_refused("token").unwrap());
        db.update(&recording([drift("aa", "one.test", 1, Some(5))])).unwrap();
        assert_eq!(db.target(&name("aa")).unwrap().open_drifts, []);
    }
}

fn a_file_that_is_not_whole_changes_nothing(bench: &Bench) {
    let (source, (mut db, identity)) = (Bench::sqlite(), bench.open());
    source.backend().update(&everything("new")).unwrap();
    db.update(&everything("old")).unwrap();
    let ((file, whole), before) = (export(&source), export(bench).1);
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let cuts = (1..lines.len()).map(|count| lines[..count].concat()).chain([whole[..whole.len() - 1].into()]);

    for (text, expected) in cuts.map(|text| (text, "cut short")).chain([
        (String::new(), "not a file that"),
        ("SQLite format 3\0".into(), "not a file that"),
        (whole.replacen("format 1", "format 2", 1), "newer version"),
        (whole.replacen("f00d", "feed", 1), "has been changed"),
        (whole.replacen(lines[lines.len() - 2], "", 1), "has been changed"),
        (whole.repeat(2), "has been changed"),
        (whole.replacen(lines[1], "", 1), "line 2 is damaged"),
        (whole.replacen("is_removed", "is_rem\0ved", 1), "line 3 is damaged"),
    ]) {
        fs::write(&file, text).unwrap();
        let fault = bench.location().import(&file, IfNotEmpty::Replace).unwrap_err().to_string();
        assert!(fault.contains(expected), "{fault}");
    }
    assert_eq!((export(bench).1, bench.open().1.incarnation), (before, identity.incarnation));
}

/// Each update adds a target and an entry, which are the first and nearly the last thing that an export reads.
fn an_export_is_of_one_moment(bench: &Bench) {
    let (is_done, file) = (AtomicBool::new(false), bench.folder.path().join("export"));
    drop(bench.open());
    let seen = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut db = bench.backend();
            for target in (0..).map(|count| format!("t{count}")).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                db.update(&Update { state: Some(state(0).into()), ..recording([command(&target, 0)]) }).unwrap();
                // SQLite gives a reader no turn between the commits of a writer that never rests.
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
        });
        let exports = std::iter::repeat_with(|| bench.location().export(&file, Extent::Everything));
        let is_before_any_write = |counts: &Result<Counts, _>| {
            counts.as_ref().is_ok_and(|counts| counts.targets == 0) && !writer.is_finished()
        };
        let seen: Vec<_> = exports.skip_while(is_before_any_write).take(5).collect();
        is_done.store(true, Ordering::Relaxed);
        seen
    });
    for counts in seen.into_iter().map(Result::unwrap) {
        assert_eq!(counts.targets, counts.entries);
    }
}
