//! An application's names: as Noust has recorded them, and as the web server serves them.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, given, write_to};
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, Cause};
use crate::model::names::{Domain, ResourceId, Site};
use crate::plan::facts::{ByName, DomainRole, WebSite};

pub async fn list(api: &Api, site: &Site, domain: &Domain) -> Answer<ByName<DomainRole>> {
    #[derive(Deserialize)]
    struct Reply {
        domains: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        domain: String,
        kind: String,
        enabled: bool,
    }
    let Reply { domains } = api.get(site, &format!("/apps/{domain}/domains")).await?;
    let role = |entry: Entry| match (entry.kind.as_str(), entry.enabled) {
        ("primary", _) => (entry.domain, DomainRole::Primary),
        ("alias", true) => (entry.domain, DomainRole::Alias),
        ("alias", false) => (entry.domain, DomainRole::DisabledAlias),
        _ => (entry.domain, DomainRole::Redirect),
    };
    Ok(domains.into_iter().map(role).collect())
}

/// Keyed by the application that each serves, else by its own name.
pub async fn web_sites(api: &Api, site: &Site) -> Answer<ByName<WebSite>> {
    #[derive(Deserialize)]
    struct Reply {
        sites: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        app: Option<String>,
        enabled: bool,
        has_ssl: bool,
        server_names: Vec<String>,
        edited_outside: Option<bool>,
    }
    let mut sites = ByName::new();
    for found in api.get_all::<Reply>(site, "/sites").await?.sites {
        let web = WebSite {
            enabled: found.enabled,
            tls: found.has_ssl,
            edited_outside: found.edited_outside == Some(true),
            names: found.server_names.into_iter().collect(),
        };
        match given(found.app).filter(|owner| *owner != found.name) {
            // An application's further site must not stand for its main one.
            Some(owner) => sites.entry(owner).or_insert_with(|| web.clone()).names.extend(web.names),
            None => drop(sites.insert(found.name, web)),
        }
    }
    Ok(sites)
}

pub fn add_alias(application: &ResourceId, alias: &Domain) -> Call {
    write_to(application, Method::POST, "domains", json!({ "domain": alias, "kind": "alias" }))
}

pub fn switch_alias(application: &ResourceId, alias: &Domain, enabled: bool) -> Call {
    write_to(application, Method::PUT, &format!("domains/{alias}/enabled"), json!({ "enabled": enabled }))
}

pub fn remove(application: &ResourceId, domain: &Domain) -> Call {
    write_to(application, Method::DELETE, &format!("domains/{domain}"), json!({}))
}

/// Where it is reached, if the server says so and that is not its domain: a host of containers has no web server.
pub async fn url_at_port(api: &Api, site: &Site, domain: &Domain) -> Answer<Option<String>> {
    #[derive(Deserialize)]
    struct Reply {
        kind: String,
        url: Option<String>,
    }
    match api.get(site, &format!("/apps/{domain}/address")).await {
        Ok(Reply { kind, url }) => Ok(url.filter(|_| kind == "port")),
        Err(error) if error.cause == Cause::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
