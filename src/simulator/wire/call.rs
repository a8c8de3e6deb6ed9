//! One request, as a handler sees it.

use std::str::FromStr;

use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{Parameters, Refusal};
use crate::simulator::access::Caller;

#[derive(Clone)]
pub struct Call {
    pub method: Method,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    /// Null when there is none; its text when it is not JSON.
    pub body: Value,
    /// Nobody, with no permission, until the token has been checked.
    pub caller: Caller,
    /// Empty until a route has been found.
    pub parameters: Parameters,
}

impl Call {
    pub fn new(head: Parts, body: &[u8]) -> Self {
        Self {
            method: head.method,
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            headers: head.headers,
            body: match body {
                [] => Value::Null,
                _ => serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into()),
            },
            caller: Caller::default(),
            parameters: Parameters::default(),
        }
    }

    /// The path below `/api` or its synonym `/api/v1`.
    pub fn api_path(&self) -> Option<&str> {
        self.path.strip_prefix("/api/v1").or_else(|| self.path.strip_prefix("/api"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    pub fn request_id(&self) -> Option<&str> {
        self.header("x-noust-request-id")
    }

    /// A `{name}` of the route's pattern.
    pub fn parameter(&self, name: &str) -> &str {
        self.optional_parameter(name).unwrap_or_default()
    }

    pub fn optional_parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub fn query<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let value = form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name);
        let parsed = value.map(|(_, value)| value.parse()).transpose();
        parsed.map_err(|_| Refusal::unprocessable("The query is not valid").field(name, "This is of the wrong type"))
    }

    pub fn flag(&self, name: &str) -> Result<bool, Refusal> {
        Ok(self.query(name)?.unwrap_or(false))
    }

    /// Whether the call asks for secrets in the clear, refusing it if it may not.
    pub fn unmasks(&self) -> Result<bool, Refusal> {
        let asked = self.flag("unmask")?;
        if asked {
            self.caller.require_unmasking()?;
        }
        Ok(asked)
    }

    /// Reads the body. As on the real server, an unknown field is ignored.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let body = if self.body.is_null() { &json!({}) } else { &self.body };
        T::deserialize(body).map_err(|error| {
            // Serde's own message would quote the value, which Noust never does.
            let message = error.to_string();
            let refusal = Refusal::unprocessable("The body is not valid");
            match message.strip_prefix("missing field ") {
                Some(field) => refusal.field(field.trim_matches('`'), "This is required"),
                None => refusal.field("body", "A field is of the wrong type"),
            }
        })
    }
}
