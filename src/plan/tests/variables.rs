//! Variables and files, whose values are hidden.

use insta::assert_snapshot;

use super::fixture::{application, plan};
use super::server::*;
use crate::model::secret::Secret;
use crate::plan::facts::{Mount, Mounts, Stamp, Variable};

const WITH_SECRET: &str = "env: {KEY: {from_env: SECRET}}";

fn with_a_secret() -> Server {
    Server::running()
        .with(facts![Variables(a_test()) => by_name([("KEY", Variable { value: None, expression: None })])])
}

fn stamp() -> Stamp {
    Stamp { size: 3, modified: None, updated_at: None }
}

/// Its file `f` has three bytes.
fn with_a_file() -> Server {
    let mount = Mount { is_file: true, path: "/srv/f".into(), mode: 640, stamp: Some(stamp()) };
    Server::running()
        .with(facts![Mounts(a_test()) => Ok(Mounts { in_container: false, files: by_name([("f", mount)]) })])
}

#[test]
fn only_variables_that_differ_are_written_and_none_is_removed() {
    let found = by_name([("SAME", plain("1")), ("OTHER", plain("old")), ("EXTRA", plain("x"))]);
    let server = Server::running().with(facts![Variables(a_test()) => found]);
    assert_snapshot!(plan(&application("env: {SAME: '1', OTHER: new, NEW: fresh}"), &server), @r#"
    app.env a.test: set NEW; change OTHER
      write: {"Variables":[[]]}
      hidden: NEW "fresh"
      hidden: OTHER "new"
    [unmanaged] a.test: variables EXTRA
    "#);
}

#[test]
fn the_server_says_whether_a_secret_differs() {
    let asked = || [(name("KEY"), Secret::new("hunter2"))].into();
    let answering = |differing| with_a_secret().with(facts![DifferingSecrets(a_test(), asked()) => differing]);
    assert_snapshot!(plan(&application(WITH_SECRET), &answering(names([]))), @"in sync");
    assert_snapshot!(plan(&application(WITH_SECRET), &answering(names(["KEY"]))), @r#"
    app.env a.test: change KEY
      write: {"Variables":[[]]}
      hidden: KEY "hunter2"
    "#);
}

#[test]
fn a_token_that_may_not_compare_a_secret_does_not_ask() {
    assert_snapshot!(plan(&application(WITH_SECRET), &with_a_secret().with(facts![Permissions => names([])])), @"[unverified] a.test: the token may not compare the secret KEY");
}

#[test]
fn a_reference_that_the_server_could_not_expand_is_blocked() {
    let server =
        Server::running().with(facts![Variables(a_test()) => by_name([]), SharedVariables(Vec::new()) => names([])]);
    assert_snapshot!(plan(&application("env: {A: '${{ server.MISSING }}'}"), &server), @"[blocked] a.test: A refers to a shared variable of its server that does not exist: create it in Noust, or correct the reference");
}

#[test]
fn a_file_of_another_size_is_written_unread_and_keeps_its_mode() {
    assert_snapshot!(plan(&application("files: [{name: f, content: longer}]"), &with_a_file()), @r#"
    app.file a.test: change files.f
      write: {"Files":{"contents":{"f":{"mode":640}},"variables":{}}}
      hidden: f "longer"
    "#);
}

#[test]
fn a_file_of_the_same_size_is_read() {
    let server = with_a_file().with(facts![FileContent(a_test(), "f".into(), stamp()) => Some(Secret::new("one"))]);
    assert_snapshot!(plan(&application("files: [{name: f, content: one}]"), &server), @"in sync");
    assert_snapshot!(plan(&application("files: [{name: f, content: two}]"), &server), @r#"
    app.file a.test: change files.f
      write: {"Files":{"contents":{"f":{"mode":640}},"variables":{}}}
      hidden: f "two"
    "#);
}
