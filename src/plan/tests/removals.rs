use insta::assert_snapshot;

use super::fixture::{Fixture, application};
use super::server::*;
use crate::model::secret::Secret;
use crate::plan::facts::{Application, Limits, Variable};
use crate::plan::{ManagedFields, Topic, Value};

fn with_variables(variables: &[(&str, Variable)]) -> Server {
    Server::running().with(facts![Variables(a_test()) => by_name(variables.iter().cloned())])
}

fn limited(limits: Limits) -> Server {
    Server::having(Application { limits, ..running() })
}

#[test]
fn a_limit_is_put_back_on_top_of_what_the_same_plan_sets() {
    let before = limited(Limits { tasks_max: Some(50), ..Limits::default() });
    let after = limited(Limits { tasks_max: Some(99), ..Limits::default() });
    let fixture = Fixture::of(&application("limits: {memory_max_mb: 256}"));
    assert_snapshot!(fixture.following(&application("limits: {tasks_max: 99}"), &before, &after).snapshot(&after), @r#"
    app.limits a.test: limits.memory_max_mb: 256
      write: {"Limits":{"memory_max_mb":256,"tasks_max":99}}
    app.limits a.test: limits.tasks_max: 99 → 50
      after: app.limits a.test
      write: {"Limits":{"memory_max_mb":256,"tasks_max":50}}
    "#);
}

#[test]
fn a_secret_that_the_token_may_not_read_back_is_in_doubt() {
    let masked = with_variables(&[("KEY", Variable { value: None, expression: None })]);
    let secrets = [(name("KEY"), Secret::new("x"))].into();
    let after = masked.with(facts![DifferingSecrets(a_test(), secrets) => names([])]);
    let fixture = Fixture::of(&application("")).following(&application("env: {KEY: x}"), &with_variables(&[]), &after);
    let doubt = |server: Server| fixture.plan(&server).changes[0].view().doubt;
    let revealed = |value| after.clone().with(facts![SecretValue(a_test(), name("KEY")) => Some(Secret::new(value))]);
    assert_eq!(doubt(revealed("x")), None);
    assert_eq!(doubt(revealed("y")).unwrap(), "it has been changed on the server since git set it");
    let unreadable = after.clone().forbidding(Topic::SecretValue(a_test(), name("KEY")));
    assert_eq!(doubt(unreadable).unwrap(), "it is not known to be as git set it");
}

#[test]
fn what_state_format_1_knew_of_is_removed_only_by_a_person() {
    let (key, server) = (super::fixture::key(), with_variables(&[("A", plain("x"))]));
    let mut hash = key.start();
    let field = hash.add("a.test").add("env.A").short();
    let value = hash.add(&Value::Hidden(Some(Secret::new("x"))).identity()).short();
    let mut upgraded = Fixture::of(&application("env: {A: x}"));
    upgraded.managed = ManagedFields::restore([], [(field, value)].into());

    let mut fixture = Fixture::of(&application(""));
    (fixture.ownership.removes, fixture.managed) = (true, upgraded.managed.clone());
    assert_eq!(fixture.plan(&server).changes, []);
    fixture.managed = upgraded.having_seen(&server).managed;
    let doubt = fixture.plan(&server).changes[0].view().doubt.unwrap();
    assert_eq!(doubt, "an earlier version of the agent did not record how it came by it");
}

#[test]
fn an_outage_of_a_secret_store_removes_nothing() {
    let (earlier, after) = (
        application("env: {A: x, B: {from_env: SECRET}}"),
        with_variables(&[("A", plain("x")), ("B", plain("hunter2"))]),
    );
    let mut fixture =
        Fixture::of(&application("env: {B: {from_env: SECRET}}")).following(&earlier, &with_variables(&[]), &after);
    fixture.lose_the_secret();
    assert_snapshot!(fixture.snapshot(&after), @r"
    [unread] a.test: env.B is not known: the environment variable SECRET is out of reach
    [orphaned] a.test: env.A is no longer in git: it stays until all of the manifest can be planned
    ");
}
