//! The names that an application answers on, its site and its certificate.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Application, Site, visible};
use crate::simulator::rules::names;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /apps/{domain}/domains", "apps.read", list),
    Route::new("POST /apps/{domain}/domains", "apps.manage", add),
    Route::new("DELETE /apps/{domain}/domains/{name}", "apps.manage", remove).sudo(),
    Route::new("PUT /apps/{domain}/domains/{name}/enabled", "apps.manage", switch),
    Route::new("GET /apps/{domain}/certificate", "apps.read", certificate),
    Route::new("GET /sites", "apps.read", sites),
    Route::new("GET /apps/{domain}/address", "apps.read", address).newer(),
];

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DomainKind {
    #[default]
    Alias,
    Redirect,
}

#[derive(Serialize)]
pub struct Alias {
    pub kind: DomainKind,
    pub enabled: bool,
}

/// The application that has `name` as its own or as an alias.
pub fn owner_of<'a>(server: &'a Server, name: &str) -> Option<&'a Application> {
    server
        .applications
        .values()
        .find(|application| application.domain == name || application.aliases.contains_key(name))
}

fn describe(application: &Application) -> Value {
    let primary = json!({ "domain": application.domain, "kind": "primary", "enabled": true });
    let aliases = (application.aliases.iter())
        .map(|(name, Alias { kind, enabled })| json!({ "domain": name, "kind": kind, "enabled": enabled }));
    let domains: Value = [primary].into_iter().chain(aliases).collect();
    json!({ "app": application.domain, "domains": domains })
}

fn describe_change(application: &Application) -> Value {
    let mut description = describe(application);
    description["tls"] = false.into();
    description["certificate_job_id"] = Value::Null;
    description
}

fn served_names(application: &Application) -> Vec<&String> {
    let aliases = application.aliases.iter().filter(|(_, alias)| alias.enabled).map(|(name, _)| name);
    [&application.domain].into_iter().chain(aliases).collect()
}

fn not_an_alias(name: &str) -> Refusal {
    Refusal::new(400, "domainerror", format!("{name} is neither an alias nor a redirect of this application"))
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    Reply::ok(describe(server.application(call.parameter("domain"))?))
}

fn add(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        domain: String,
        #[serde(default)]
        kind: DomainKind,
    }
    let (domain, Body { domain: name, kind }) = (call.parameter("domain"), call.read()?);
    attach(server, domain, &name, kind)?;
    Reply::created(describe_change(server.application(domain)?))
}

/// Adding a name again succeeds, unless it is disabled.
pub fn attach(server: &mut Server, domain: &str, name: &str, kind: DomainKind) -> Result<(), Refusal> {
    let name = names::domain(name)?;
    let known = server.idle_application(domain)?.aliases.get(&name);
    if known.is_some_and(|alias| !alias.enabled) {
        return Err(Refusal::new(400, "domainerror", format!("{name} is disabled: enable it instead")));
    }
    let is_repeat = known.is_some_and(|alias| alias.kind == kind);
    if let Some(owner) = owner_of(server, &name).filter(|_| !is_repeat) {
        return Err(Refusal::new(409, "domainconflicterror", format!("{name} is in use by {}", owner.domain)));
    }
    server.application_mut(domain)?.aliases.entry(name).or_insert(Alias { kind, enabled: true });
    Ok(())
}

fn remove(server: &mut Server, call: &Call) -> Outcome {
    let (application, name) = (server.idle_application(call.parameter("domain"))?, call.parameter("name"));
    application.aliases.remove(name).ok_or_else(|| not_an_alias(name))?;
    Reply::ok(describe_change(application))
}

fn switch(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        enabled: bool,
    }
    let (application, name) = (server.idle_application(call.parameter("domain"))?, call.parameter("name"));
    application.aliases.get_mut(name).ok_or_else(|| not_an_alias(name))?.enabled = call.read::<Body>()?.enabled;
    Reply::ok(describe_change(application))
}

fn certificate(server: &mut Server, call: &Call) -> Outcome {
    let application = server.application(call.parameter("domain"))?;
    let names = served_names(application);
    Reply::ok(json!({ "app": application.domain, "source": "acme", "tls": false, "names": names, "certificate": null }))
}

fn sites(server: &mut Server, call: &Call) -> Outcome {
    let has_site = |application: &&Application| application.site != Site::Absent && !server.machine.is_container_host;
    let sites = visible(server, call).filter(has_site).map(|application| {
        json!({
            "name": application.domain,
            "app": application.domain,
            "enabled": application.site == Site::Linked,
            "has_ssl": false,
            "server_names": served_names(application),
            "noust_managed": true,
            "edited_outside": false,
        })
    });
    let sites: Vec<_> = sites.collect();
    Reply::ok(json!({ "sites": sites, "total": sites.len(), "webserver": "nginx" }))
}

fn address(server: &mut Server, call: &Call) -> Outcome {
    let Application { domain, port, .. } = server.application(call.parameter("domain"))?;
    let (kind, url) = match port.filter(|_| server.machine.is_container_host) {
        Some(port) => ("port", format!("http://simulator:{port}")),
        None => ("site", format!("http://{domain}")),
    };
    Reply::ok(json!({ "domain": domain, "kind": kind, "url": url, "port": port }))
}
