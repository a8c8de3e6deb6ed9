//! A bare client of Noust's API, whether real or simulated.

use std::sync::LazyLock;

use reqwest::blocking::{Client, Response};
use serde_json::Value;

/// Opens a connection for each request, so that none is found closed.
pub static HTTP: LazyLock<Client> =
    LazyLock::new(|| Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap());

/// A server, and a token for it.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
}

/// A method and a route below /api, as in `GET /apps`, and a body unless it is null.
pub struct Call(pub String, pub Value);

impl Call {
    pub fn get(route: &str) -> Self {
        Self(format!("GET {route}"), Value::Null)
    }
}

pub fn keeping_alive() -> Client {
    Client::builder().no_proxy().build().unwrap()
}

impl Api {
    /// It must succeed.
    #[track_caller]
    pub fn send_by(&self, client: &Client, Call(line, body): &Call) -> Response {
        let (method, route) = line.split_once(' ').unwrap();
        let request = client.request(method.parse().unwrap(), format!("{}/api{route}", self.url));
        let request = if body.is_null() { request } else { request.json(body) };
        let response = request.bearer_auth(&self.token).send().unwrap();
        assert!(response.status().is_success(), "{line}: {}", response.text().unwrap());
        response
    }

    #[track_caller]
    pub fn call(&self, call: &Call) -> Value {
        self.send_by(&HTTP, call).json().unwrap()
    }
}
