//! The status page. Its markup is in `templates/`, which escapes all text.
//!
//! It is made from the statuses and the history, and no secret, variable value or command gets into either. Only the
//! confirmation of an approval asks for plain values. Whatever a button does, it does by `control::execute`.

mod act;
mod advice;
mod application;
mod applications;
mod assets;
mod confirmation;
mod frame;
mod group;
mod listing;
mod overview;
mod ownership;
mod parts;
mod picture;
mod plan;
mod receipts;
mod story;
mod summary;
mod target;
mod timeline;
mod values;
mod verdict;
mod visit;

use std::sync::Arc;

pub use assets::routes as assets;
use axum::extract::Path;
use axum::response::{Redirect, Response};
use axum::routing::get;
use axum::{Extension, Router};
pub use frame::{error, sign_in};
use receipts::Receipts;
use visit::{Subject, Visit};

use crate::daemon::Daemon;

pub fn routes() -> Router<Arc<Daemon>> {
    let below_the_root = [
        ("/targets", get(async |visit: Visit| Redirect::to(&visit.root))),
        ("/targets/{name}", get(one_target)),
        ("/targets/{name}/applications/{application}", get(one_application)),
        ("/targets/{name}/{act}", get(confirmation::ask).post(confirmation::carry_out)),
    ];
    let router = below_the_root.into_iter().fold(Router::new(), |router, (path, handler)| {
        router.route(&format!("{path}/"), handler.clone()).route(path, handler)
    });
    router.route("/", get(all_targets)).route_layer(Extension(Arc::new(Receipts::default())))
}

async fn all_targets(visit: Visit) -> Response {
    visit.answer(overview::render).await
}

async fn one_target(visit: Visit, Path(name): Path<String>) -> Response {
    let render = move |visit: &Visit| match visit.subject(&name)? {
        Subject::Target(status) => target::render(visit, &status),
        Subject::Group(status) => group::render(visit, &status),
    };
    visit.answer(render).await
}

async fn one_application(visit: Visit, Path((name, application)): Path<(String, String)>) -> Response {
    visit.answer(move |visit| application::render(visit, &visit.subject(&name)?, &application)).await
}
