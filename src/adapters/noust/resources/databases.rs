//! Engines, databases, and an application's links to them.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, given, variables, without_nulls, write_to};
use crate::adapters::noust::api::{Call, segment};
use crate::adapters::noust::{Api, ApiError, Cause, NoustVersion};
use crate::model::names::{Domain, ResourceId, Site};
use crate::model::secret::Secret;
use crate::plan::NewDatabase;
use crate::plan::facts::{ByName, DatabaseAddress, DatabaseLink, Engine};

#[derive(Deserialize)]
struct Databases<T> {
    databases: Vec<T>,
}

pub async fn engines(api: &Api, site: &Site) -> Answer<ByName<Engine>> {
    #[derive(Deserialize)]
    struct Reply {
        engines: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        installed: bool,
        version: Option<String>,
    }
    let Reply { engines } = api.get(site, "/databases/engines").await?;
    let engine = |Entry { name, installed, version }| {
        (name.clone(), Engine { name, is_installed: installed, version: given(version) })
    };
    let mut engines: ByName<_> = engines.into_iter().map(engine).collect();
    for instance in default_instances(api, site).await? {
        let family = instance.split('@').next().unwrap_or_default().to_owned();
        engines.extend(engines.get(&instance).cloned().map(|found| (family, found)));
    }
    Ok(engines)
}

/// Where a database lands that is asked for by its engine alone.
async fn default_instances(api: &Api, site: &Site) -> Answer<Vec<String>> {
    #[derive(Deserialize)]
    struct Reply {
        servers: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        key: String,
        default: bool,
    }
    if !api.is_at_least(site, NoustVersion::WITH_DEFAULT_INSTANCES).await? {
        return Ok(Vec::new());
    }
    let Reply { servers } = api.get(site, "/databases/servers").await?;
    Ok(servers.into_iter().filter(|server| server.default).map(|server| server.key).collect())
}

/// The engine and the name of each.
pub async fn list(api: &Api, site: &Site) -> Answer<BTreeSet<(String, String)>> {
    #[derive(Deserialize)]
    struct Entry {
        engine: String,
        name: String,
        #[serde(default)]
        missing: bool,
    }
    let Databases::<Entry> { databases } = api.get(site, "/databases/databases").await?;
    Ok(databases.into_iter().filter(|found| !found.missing).map(|found| (found.engine, found.name)).collect())
}

pub async fn links(api: &Api, site: &Site, domain: &Domain) -> Answer<Vec<DatabaseLink>> {
    #[derive(Deserialize)]
    struct Entry {
        engine: String,
        database: String,
        env_var: Option<String>,
        extra_vars: bool,
        url: Option<Secret>,
        /// Null when the engine could not be asked.
        exists: Option<bool>,
    }
    let Databases { databases } = api.get(site, &format!("/apps/{domain}/databases")).await?;
    let link = |link: Entry| {
        let unknown = || format!("the server could not ask {} whether {} exists", link.engine, link.database);
        Ok(DatabaseLink {
            exists: link.exists.ok_or_else(|| ApiError::new(Cause::Interrupted, unknown()))?,
            engine: link.engine,
            name: link.database,
            variable: given(link.env_var),
            extra_variables: link.extra_vars,
            address: link.url.and_then(parse_address),
        })
    };
    databases.into_iter().map(link).collect()
}

/// With its password.
pub async fn address(api: &Api, site: &Site, domain: &Domain, engine: &str, name: &str) -> Answer<DatabaseAddress> {
    #[derive(Deserialize)]
    struct Reply {
        url: Secret,
    }
    let route = format!("/apps/{domain}/databases/{}/{}/url", segment(engine), segment(name));
    let found = match api.call(&Call::dry_run("secrets.reveal", Method::POST, site, &route, json!({}))).await {
        Ok(Reply { url }) => parse_address(url)
            .ok_or_else(|| ApiError::new(Cause::Refused, format!("the server gave no URL for {name}")))?,
        Err(error) if error.was_not_asked() => {
            address_in_variable(api, site, domain, engine, name).await?.ok_or(error)?
        }
        Err(error) => return Err(error),
    };
    api.client.revealed.lock().hide(&found.password);
    Ok(found)
}

/// What the link wrote, unless someone has pointed its variable elsewhere since.
async fn address_in_variable(
    api: &Api,
    site: &Site,
    domain: &Domain,
    engine: &str,
    name: &str,
) -> Answer<Option<DatabaseAddress>> {
    api.require_leave_to_reveal().await?;
    let link = links(api, site, domain).await?.into_iter().find(|link| link.engine == engine && link.name == name);
    let Some(DatabaseLink { variable: Some(variable), address: Some(masked), .. }) = link else { return Ok(None) };
    let written = variables::reveal(api, site, domain, &variable).await?.and_then(parse_address);
    Ok(written.filter(|found| (&found.host, &found.port, &found.user) == (&masked.host, &masked.port, &masked.user)))
}

fn parse_address(url: Secret) -> Option<DatabaseAddress> {
    let parsed = url::Url::parse(url.expose()).ok()?;
    let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
    Some(DatabaseAddress {
        host: parsed.host_str()?.into(),
        port: parsed.port()?.to_string(),
        user: decoded(parsed.username()),
        password: Secret::new(decoded(parsed.password().unwrap_or_default())),
        url,
    })
}

pub fn create(application: &ResourceId, new: &NewDatabase) -> Call {
    let mut body = describe(new);
    body["restart"] = false.into();
    write_to(application, Method::POST, "databases", body)
}

pub fn link(application: &ResourceId, engine: &str, name: &str, variable: &str, extra_variables: bool) -> Call {
    let body = json!({
        "engine": engine,
        "database": name,
        "env_var": variable,
        "extra_vars": extra_variables,
        "restart": false,
    });
    write_to(application, Method::POST, "databases/link", body)
}

pub fn unlink(application: &ResourceId, engine: &str, name: &str) -> Call {
    let part = format!("databases/{}/{}?drop=false&restart=false", segment(engine), segment(name));
    write_to(application, Method::DELETE, &part, json!({}))
}

pub(super) fn describe(new: &NewDatabase) -> Value {
    without_nulls(json!({ "engine": new.engine, "name": new.name, "env_var": new.variable }))
}
