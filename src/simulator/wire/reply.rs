//! The two ways in which a call ends.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde_json::{Value, json};

use crate::simulator::events::Subscription;

pub type Outcome = Result<Reply, Refusal>;

pub struct Reply {
    pub status: u16,
    headers: Vec<(&'static str, String)>,
    body: Body,
}

enum Body {
    Json(Value),
    Stream(Subscription),
}

impl Reply {
    pub fn ok(body: Value) -> Outcome {
        Ok(Self::new(200, Body::Json(body)))
    }

    pub fn created(body: Value) -> Outcome {
        Ok(Self::new(201, Body::Json(body)))
    }

    pub fn accepted(body: Value) -> Outcome {
        Ok(Self::new(202, Body::Json(body)))
    }

    pub fn stream(subscription: Subscription) -> Self {
        Self::new(200, Body::Stream(subscription))
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    fn new(status: u16, body: Body) -> Self {
        Self { status, headers: Vec::new(), body }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let body = match self.body {
            Body::Json(value) => Json(value).into_response(),
            Body::Stream(subscription) => subscription.into_response(),
        };
        (status, AppendHeaders(self.headers), body).into_response()
    }
}

/// An answer in Noust's error shape. Its status need not be an error's: a call held for approval gets 202.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub detail: String,
    code: &'static str,
    fields: BTreeMap<String, String>,
    headers: Vec<(&'static str, String)>,
}

impl Refusal {
    pub fn new(status: u16, code: &'static str, detail: impl Into<String>) -> Self {
        Self { status, code, detail: detail.into(), fields: BTreeMap::new(), headers: Vec::new() }
    }

    /// A well-formed value that Noust does not accept.
    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(400, "validationerror", detail)
    }

    /// A request that does not fit the route's schema.
    pub fn unprocessable(detail: impl Into<String>) -> Self {
        Self::new(422, "validation_error", detail)
    }

    pub fn missing(what: &str, name: &str) -> Self {
        Self::new(404, "not_found", format!("There is no {what} {name}"))
    }

    pub fn too_many(code: &'static str, retry_after_secs: u64) -> Self {
        Self::new(429, code, format!("Come back in {retry_after_secs} seconds")).header("retry-after", retry_after_secs)
    }

    pub fn field(mut self, name: &str, message: impl ToString) -> Self {
        self.fields.insert(name.to_owned(), message.to_string());
        self
    }

    /// Repeats the detail under the field that caused it.
    pub fn blaming(self, field: &str) -> Self {
        let detail = self.detail.clone();
        self.field(field, detail)
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let fields = (!self.fields.is_empty()).then_some(self.fields);
        let body = json!({ "error": self.code, "detail": self.detail, "hint": null, "fields": fields, "output": null });
        Reply { status: self.status, headers: self.headers, body: Body::Json(body) }.into_response()
    }
}
