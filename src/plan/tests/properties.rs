//! What holds for every plan.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::fixture::{Fixture, application};
use super::server::*;
use crate::model::secret::Secret;
use crate::plan::facts::{BackupSchedule, CronJob, DomainRole, Kept};
use crate::plan::{NoteKind, Observation, Topic, Write};

type Variables = BTreeMap<String, String>;

fn variables() -> impl Strategy<Value = Variables> {
    prop::collection::btree_map("[A-D]", "[xy]", 0..5)
}

fn manifest(variables: &Variables) -> Fixture {
    let keys = format!("env: {}, domains: [w.test], backups: {{schedule: daily}}", json!(variables));
    Fixture::of(&(application(&keys) + "\ncron: [{name: job, command: /bin/true, schedule: daily}]"))
}

/// It matches [`manifest`] of the same variables.
fn server(variables: &Variables) -> Server {
    let backups = BackupSchedule {
        calendar: DAILY.into(),
        timezone: None,
        retention_count: None,
        retention_days: None,
        include_databases: true,
        kept: Kept::default(),
    };
    Server::running().with(facts![
        Variables(a_test()) => by_name(variables.iter().map(|(name, value)| (&**name, plain(value)))),
        Domains(a_test()) => by_name([("w.test", DomainRole::Alias)]),
        Backups => by_name([("a.test", backups)]),
        CronJobs => by_name([("job", CronJob { calendar: DAILY.into(), ..CronJob::new(Secret::new("/bin/true")) })]),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn each_write_changes_something_and_then_nothing_is_left(wanted in variables(), mut found in variables()) {
        let fixture = manifest(&wanted);
        for change in fixture.plan(&server(&found)).changes {
            let Write::Variables(written, _) = change.write else { panic!("only variables differ: {change:?}") };
            for (name, value) in written {
                let before = found.insert(name.to_string(), value.expose().into());
                prop_assert_ne!(before.as_deref(), Some(value.expose()));
            }
        }
        prop_assert!(wanted.iter().all(|(name, value)| found.get(name) == Some(value)));
        prop_assert_eq!(fixture.plan(&server(&found)).changes, []);
    }

    #[test]
    fn the_order_in_which_answers_come_does_not_matter(
        wanted in variables(),
        found in variables(),
        picks in prop::collection::vec(any::<Index>(), 1..20),
    ) {
        let (fixture, server, mut observation) = (manifest(&wanted), server(&found), Observation::default());
        for pick in picks.iter().cycle() {
            let Err(missing) = fixture.draft(&observation) else { break };
            let query = pick.get(&Vec::from_iter(missing)).clone();
            observation.learn(query.clone(), server.answer(&query));
        }
        prop_assert_eq!(fixture.draft(&observation), Ok(fixture.plan(&server)));
    }

    #[test]
    fn a_failed_read_is_noted_and_never_makes_a_change(
        variables in variables(),
        picks in prop::collection::vec(any::<Index>(), 1..4),
    ) {
        let (fixture, server) = (manifest(&variables), server(&variables));
        let asked: Vec<Topic> = fixture.observe(&server).1.into_iter().flatten().map(|query| query.topic).collect();
        let plan = fixture.plan(&picks.iter().fold(server, |server, pick| server.failing(pick.get(&asked).clone())));
        prop_assert!(plan.has(NoteKind::Unread));
        prop_assert_eq!(plan.changes, []);
    }
}
