//! A file for each kind of resource: what the server sends of it, how it is read, and the calls that write it.
//!
//! A list in a reply is never defaulted: a reply without it must fail, not read as a server with nothing on it.

pub mod access;
pub mod applications;
pub mod approval_policy;
pub mod backups;
pub mod calendars;
pub mod cron;
pub mod databases;
pub mod declarations;
pub mod destruction;
pub mod diagnosis;
pub mod domains;
pub mod files;
pub mod fleet;
pub mod freezes;
pub mod jobs;
pub mod logs;
pub mod places;
pub mod releases;
pub mod revisions;
pub mod settings;
pub mod source_leases;
pub mod sources;
pub mod stand_in;
pub mod standby;
pub mod variables;

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::ApiError;
use super::api::Call;
use crate::model::names::ResourceId;
use crate::plan::facts::Kept;

type Answer<T> = Result<T, ApiError>;

/// The reply of the routes that have no name of their own for their list.
#[derive(Deserialize)]
struct Items<T> {
    items: Vec<T>,
}

/// A write to a route below an application's own.
fn write_to(application: &ResourceId, method: Method, part: &str, body: Value) -> Call {
    Call::write(method, application.site(), &format!("/apps/{}/{part}", application.name()), body)
}

/// The server says "unset" with an empty text as often as with null.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

/// Takes from a reply the fields that no manifest names, and that a write would reset.
fn keep(all: Map<String, Value>, fields: &[&str]) -> Kept {
    // A new map, since the old one would keep the room of all that is dropped.
    Kept(all.into_iter().filter(|(field, _)| fields.contains(&field.as_str())).collect())
}

fn with_kept(kept: &Kept, mut body: Value) -> Value {
    kept.0.iter().for_each(|(field, value)| body[field] = value.clone());
    body
}

fn without_nulls(mut body: Value) -> Value {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    body
}
