//! The API, a module for each resource: its state, its routes and its handlers.

pub mod applications;
pub mod approval_policy;
pub mod approvals;
pub mod archives;
pub mod audit;
pub mod backups;
pub mod cron;
pub mod databases;
pub mod fleet;
pub mod freezes;
pub mod jobs;
pub mod machine;
pub mod placements;
pub mod session;
pub mod shared_variables;
pub mod teams;
pub mod uploads;

use axum::http::Method;

use crate::simulator::wire::{Parameters, Refusal, Route};

const TABLES: &[&[Route]] = &[
    approval_policy::ROUTES,
    approvals::ROUTES,
    archives::ROUTES,
    audit::ROUTES,
    backups::ROUTES,
    cron::ROUTES,
    databases::ROUTES,
    fleet::ROUTES,
    freezes::ROUTES,
    jobs::ROUTES,
    machine::ROUTES,
    placements::ROUTES,
    session::ROUTES,
    shared_variables::ROUTES,
    teams::ROUTES,
    uploads::ROUTES,
];

/// The first route that fits, so a table lists a fixed path ahead of a pattern that would also match it.
pub fn find_route(method: &Method, path: &str) -> Result<(&'static Route, Parameters), Refusal> {
    let routes = TABLES.iter().chain(applications::TABLES).copied().flatten();
    let mut candidates = routes.filter(|route| route.method() == method.as_str());
    candidates.find_map(|route| Some((route, route.capture(path)?))).ok_or_else(|| match *method {
        Method::GET => Refusal::missing("route", path),
        _ => Refusal::new(405, "validation_error", format!("There is no route {method} {path}")),
    })
}
