use insta::assert_snapshot;

use super::fixture::{Fixture, application, plan};
use super::server::*;
use crate::plan::facts::{DatabaseLink, Engine};

const POSTGRESQL: &str = "databases: [{engine: postgresql}]";

fn unlinked() -> Server {
    let engine = |name: &'static str, is_installed| {
        (name, Engine { name: name.into(), is_installed, version: Some("15.4".into()) })
    };
    Server::running().with(facts![
        Engines => by_name([engine("postgresql", true), engine("mysql", false)]),
        AllDatabases => [].into(),
        Databases(a_test()) => Vec::new(),
        Variables(a_test()) => by_name([]),
    ])
}

fn link() -> DatabaseLink {
    let (engine, name, variable) = ("postgresql".into(), "a_test_db".into(), Some("DATABASE_URL".into()));
    DatabaseLink { engine, name, variable, extra_variables: false, exists: true, address: None }
}

fn with_the_variable(server: Server) -> Server {
    server.with(facts![Variables(a_test()) => by_name([("DATABASE_URL", plain("postgresql://"))])])
}

#[test]
fn a_missing_database_is_created() {
    assert_snapshot!(plan(&application(POSTGRESQL), &unlinked()), @r#"
    app.database a.test: databases.postgresql: linked
      write: {"CreateDatabase":{"engine":"postgresql","variable":"DATABASE_URL"}}
    "#);
}

#[test]
fn an_engine_that_is_not_installed_is_blocked() {
    assert_snapshot!(plan(&application("databases: [{engine: mysql}]"), &unlinked()), @"[blocked] a.test: mysql is not installed: run `noust db install mysql` on the server");
}

#[test]
fn a_database_overwrites_no_variable() {
    assert_snapshot!(plan(&application(POSTGRESQL), &with_the_variable(unlinked())), @"[blocked] a.test: a database is to be linked as DATABASE_URL, which holds something else: remove the variable in Noust, or give the database another `env_var`");
}

#[test]
fn a_lost_link_is_drift_and_a_lost_database_is_for_a_person() {
    let without_variable = unlinked().with(facts![Databases(a_test()) => vec![link()]]);
    let fixture = Fixture::of(&application(POSTGRESQL)).having_seen(&with_the_variable(without_variable.clone()));
    assert_snapshot!(fixture.snapshot(&without_variable), @r#"
    app.database a.test (drift): databases.postgresql: not linked → linked
      write: {"LinkDatabase":{"engine":"postgresql","name":"a_test_db","variable":"DATABASE_URL","extra_variables":false}}
    "#);
    assert_snapshot!(fixture.snapshot(&unlinked()), @"[blocked] a.test: the postgresql database a_test_db is gone: an empty one would hide the loss, so restore it from a backup, or create it by hand");
}

#[test]
fn a_value_that_the_database_will_give_is_planned_as_its_expression() {
    let keys = "databases: [{engine: postgresql, id: db}], env: {HOST: '${resources.db.outputs.host}'}";
    assert_snapshot!(plan(&format!("vars: {{}}\n{}", application(keys)), &unlinked()), @r#"
    app.database a.test: databases.postgresql: linked
      write: {"CreateDatabase":{"engine":"postgresql","variable":"DATABASE_URL"}}
    app.env a.test: set HOST (known after apply)
      after: app.database a.test
      write: {"Variables":[[]]}
      hidden: HOST "${resources.db.outputs.host}"
    "#);
}
