//! What a visitor gets from the web server.

use crate::simulator::resources::applications::{Application, DomainKind, Kind, Site};
use crate::simulator::server::Server;

/// A name that no site claims reaches nginx's own page, with status 200.
const DEFAULT_PAGE: &str = "<h1>Welcome to nginx!</h1>\n";

pub fn visit(server: &Server, domain: &str) -> (u16, String) {
    let mut served = server.applications.values().filter(|application| application.site == Site::Linked);
    let answer = served.find_map(|application| match application.aliases.get(domain) {
        Some(alias) if !alias.enabled => None,
        Some(alias) if alias.kind == DomainKind::Redirect => Some((301, "<h1>301 Moved Permanently</h1>\n".into())),
        Some(_) => Some(answer(application)),
        None => (application.domain == domain).then(|| answer(application)),
    });
    answer.unwrap_or_else(|| (200, DEFAULT_PAGE.into()))
}

fn answer(application: &Application) -> (u16, String) {
    match (application.kind, application.unit.answer()) {
        (Kind::Static, _) => (200, "<h1>site</h1>\n".into()),
        (Kind::Python, Some(status)) => (status, application.unit.program.greeting.clone()),
        (Kind::Python, None) => (502, "<h1>502 Bad Gateway</h1>\n".into()),
    }
}
