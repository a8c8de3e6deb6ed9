//! Signing in with a token. The cookie is a time and a signature, so any agent of a cluster knows it, and it ends with
//! its token.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use chrono::{TimeDelta, Utc};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::identity::Bearer;
use super::{Gate, Refusal, origin, page};
use crate::daemon::Admission;
use crate::model::secret::{HashKey, Secret};

const COOKIE: &str = "noust-agent";
const LASTS: TimeDelta = TimeDelta::hours(12);
const MAX_FORM_BYTES: usize = 4096;

#[derive(Deserialize)]
struct SignIn {
    token: Secret,
}

pub fn routes<S>(gate: Arc<Gate>) -> Router<S> {
    let routes = Router::new().route("/sign-in", get(form).post(sign_in)).route("/sign-out", post(sign_out));
    routes.layer(DefaultBodyLimit::max(MAX_FORM_BYTES)).with_state(gate)
}

pub(super) fn bearer<'a>(headers: &HeaderMap, admission: &'a Admission, key: &HashKey) -> Option<Bearer<'a>> {
    let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let value = cookies
        .flat_map(|line| line.split(';'))
        .find_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='))?;
    let end = value.split_once('.')?.0.parse().ok().filter(|end| Utc::now().timestamp() < *end)?;
    Bearer::all(admission).find(|bearer| ticket(bearer.token, end, key).as_bytes().ct_eq(value.as_bytes()).into())
}

/// With the store's key in it, a cookie is no way to test a guess at a token.
fn ticket(token: &Secret, end: i64, key: &HashKey) -> String {
    format!("{end}.{}", key.start().add("session").add(token.expose()).add(&end.to_string()).hex())
}

async fn form(State(gate): State<Arc<Gate>>, head: Parts) -> Response {
    let path = head.uri.path();
    match origin::check(&head, gate.bound, &gate.daemon.admission().page) {
        Ok(_) => page::sign_in(StatusCode::OK, path, None),
        Err(refusal) => refusal.answer(path),
    }
}

async fn sign_in(State(gate): State<Arc<Gate>>, head: Parts, Form(SignIn { token }): Form<SignIn>) -> Response {
    let admission = gate.daemon.admission();
    let bearer = origin::check(&head, gate.bound, &admission.page)
        .and_then(|_| gate.bearer_of(token.expose().trim().as_bytes(), &head, &admission)?.ok_or(Refusal::WrongToken));
    match bearer {
        Ok(bearer) => {
            let ticket = ticket(bearer.token, (Utc::now() + LASTS).timestamp(), &gate.daemon.services.store.key);
            go_home(&head, &ticket, LASTS)
        }
        Err(refusal) => refusal.answer(head.uri.path()),
    }
}

async fn sign_out(State(gate): State<Arc<Gate>>, head: Parts) -> Response {
    match origin::check(&head, gate.bound, &gate.daemon.admission().page) {
        Ok(_) => go_home(&head, "", TimeDelta::zero()),
        Err(refusal) => refusal.answer(head.uri.path()),
    }
}

/// The cookie has no path, so that it is for the folder under which a proxy serves the page. `Lax` lets a link in a
/// chat open the page signed in.
fn go_home(head: &Parts, ticket: &str, lasts: TimeDelta) -> Response {
    let is_tls = head.headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if is_tls { "; Secure" } else { "" };
    let cookie = format!("{COOKIE}={ticket}; Max-Age={}; HttpOnly; SameSite=Lax{secure}", lasts.num_seconds());
    ([(header::SET_COOKIE, cookie)], Redirect::to("./")).into_response()
}
