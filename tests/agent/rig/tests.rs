//! The rig's own assertions do not pass on nothing.

use super::*;

#[test]
fn a_missing_key_is_not_null_and_nothing_is_not_an_object() {
    assert!(has(&json!({ "a": [{ "b": null, "c": 1 }] }), &json!({ "a": [{ "b": null }] })));
    assert!(!has(&json!({ "a": [{ "c": 1 }] }), &json!({ "a": [{ "b": null }] })));
    assert!(!has(&json!({}), &json!({ "a": { "b": null } })));
    assert!(!has(&Value::Null, &json!({})));
}

#[test]
#[should_panic = "expected a list"]
fn a_missing_list_is_not_an_empty_one() {
    each(&json!({})["items"], "name");
}

#[test]
#[should_panic = "no text as `nmae`"]
fn a_missing_field_is_not_empty_text() {
    each(&json!([{ "name": "a" }]), "nmae");
}

#[test]
#[should_panic = "never struck"]
fn a_fault_must_strike() {
    Server::simulated().simulator().inject(Fault::new(Effect::Hang).path("/no-such-route"));
}
