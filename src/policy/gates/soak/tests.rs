use super::Proof::*;
use super::Sighting::*;
use super::*;

const SPAN: Duration = Duration::from_secs(600);

fn minute(minutes: i64) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + TimeDelta::minutes(minutes)
}

fn commit(number: u64) -> CommitId {
    format!("{number:040x}").parse().unwrap()
}

impl Soaks {
    /// A pass on the commit with this number, which says something of its own.
    fn see(&mut self, number: u64, sighting: Sighting, at: i64) {
        self.see_saying(number, number, sighting, at);
    }

    fn see_saying(&mut self, number: u64, content: u64, sighting: Sighting, at: i64) {
        self.see_content(number, &Content { whole: Some(content), ..Content::default() }, sighting, at);
    }

    fn see_content(&mut self, number: u64, content: &Content, sighting: Sighting, at: i64) {
        self.turn_to(&commit(number), content);
        self.observe(&commit(number), content, sighting, SPAN, minute(at));
    }

    fn proofs<const N: usize>(&self, numbers: [u64; N]) -> [Proof; N] {
        numbers.map(|number| self.proof(&commit(number), SPAN))
    }
}

#[test]
fn only_time_that_was_watched_and_well_counts() {
    let mut soaks = Soaks::default();
    for (sighting, at, proof) in [
        (Live, 0, DueAt(minute(10))),
        (Troubled, 5, NotBegun),
        (Live, 6, DueAt(minute(16))),
        (Live, 9, DueAt(minute(16))),
        (Blind, 20, DueAt(minute(16))),
        (Live, 39, DueAt(minute(46))),
        (Live, 46, Given),
    ] {
        soaks.see(1, sighting, at);
        assert_eq!(soaks.proofs([1]), [proof], "at {at}");
    }
}

#[test]
fn a_commit_goes_on_soaking_under_those_that_build_on_it() {
    let mut soaks = Soaks::default();
    soaks.see(1, Live, 0);
    soaks.see(2, Changing, 3);
    soaks.see(2, Live, 4);
    assert_eq!(soaks.completes_at(SPAN), Some(minute(10)));
    soaks.see(3, Behind, 10);
    assert_eq!(soaks.proofs([1, 2, 3]), [Given, DueAt(minute(14)), NotBegun]);
    assert_eq!(soaks.completes_at(SPAN), Some(minute(14)));
}

#[test]
fn trouble_ends_every_soak_that_is_not_complete() {
    let mut soaks = Soaks::default();
    soaks.see(1, Live, 0);
    soaks.see(2, Live, 10);
    soaks.see(3, Changing, 19);
    soaks.see(3, Troubled, 21);
    assert_eq!(soaks.completes_at(SPAN), None);
    soaks.see(4, Live, 22);
    soaks.see(4, Live, 32);
    assert_eq!(soaks.proofs([1, 2, 3, 4]), [Given, NotBegun, NotBegun, Given]);
}

#[test]
fn a_commit_that_changes_nothing_shares_the_soak_of_the_one_before_and_its_trouble() {
    let mut soaks = Soaks::default();
    soaks.see(1, Live, 0);
    soaks.see_saying(2, 1, Live, 9);
    soaks.see_saying(3, 1, Live, 10);
    assert_eq!(soaks.proofs([1, 2, 3]), [Given; 3]);
    soaks.see_saying(3, 1, Troubled, 11);
    assert_eq!(soaks.proofs([1, 2, 3]), [NotBegun; 3]);
}

#[test]
fn a_commit_that_was_taken_back_never_counts() {
    let take_backs: [fn(&mut Soaks); 3] =
        [|soaks| soaks.see_saying(3, 1, Changing, 21), |soaks| soaks.see(1, Changing, 21), |soaks| soaks.diverge(1)];
    for take_back in take_backs {
        let mut soaks = Soaks::default();
        soaks.see(1, Live, 0);
        soaks.see(2, Live, 10);
        soaks.see(2, Live, 20);
        assert_eq!(soaks.proofs([1, 2]), [Given, Given]);
        take_back(&mut soaks);
        assert_eq!(soaks.proofs([1, 2]), [Given, NotBegun]);
    }
}

#[test]
fn a_revert_is_known_by_its_field_when_other_commits_came_between() {
    // Each digit is the value of one field, and 0 leaves it out.
    let content = |versions: u64| {
        let named = [(1, versions / 10), (2, versions % 10)].into_iter().filter(|(_, version)| *version > 0);
        Content { whole: Some(versions), fields: named.collect() }
    };
    for (history, proofs) in [
        ([11, 21, 22, 12], [Given, NotBegun, NotBegun, Given]),
        ([10, 11, 21, 20], [Given, NotBegun, NotBegun, Given]),
        ([11, 21, 22, 32], [Given; 4]),
    ] {
        let mut soaks = Soaks::default();
        for (number, versions) in (0..).zip(history) {
            for minutes in [0, 10] {
                soaks.see_content(number, &content(versions), Live, number as i64 * 10 + minutes);
            }
        }
        assert_eq!(soaks.proofs([0, 1, 2, 3]), proofs, "{history:?}");
        assert_eq!(serde_json::from_value::<Soaks>(serde_json::json!(soaks)).unwrap(), soaks);
    }
}

#[test]
fn a_flood_of_commits_is_not_all_kept_and_starves_nothing() {
    let mut soaks = Soaks::default();
    for at in 0..60 {
        for number in at * 50..(at + 1) * 50 {
            soaks.see(number, Live, at as i64);
            assert!(soaks.0.len() <= COMMITS_KEPT);
        }
        let newest = soaks.0.iter().rfind(|soak| soak.has_lasted(SPAN));
        assert!(at < 10 || newest.is_some_and(|soak| soak.since >= minute(at as i64 - 20)), "at {at}: {newest:?}");
    }
}

#[test]
fn a_soak_that_the_first_release_stored_goes_on() {
    let soak = |number, since, confirmed| {
        let (since, confirmed) = (minute(since), minute(confirmed));
        serde_json::json!({ "commit": commit(number), "since": since, "confirmed": confirmed, "unwatched": false })
    };
    let stored = serde_json::json!([soak(1, 0, 10), soak(2, 11, 12), soak(3, 13, 14)]);
    let mut soaks: Soaks = serde_json::from_value(stored).unwrap();
    soaks.see(3, Live, 23);
    assert_eq!(soaks.proofs([1, 2, 3]), [Given, NotBegun, Given]);
    assert_eq!(serde_json::from_value::<Soaks>(serde_json::json!(soaks)).unwrap(), soaks);
}
