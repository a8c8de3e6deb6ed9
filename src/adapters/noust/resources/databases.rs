//! Engines, databases, and an application's links to them.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, given, without_nulls, write_to};
use crate::adapters::noust::api::{Call, segment};
use crate::adapters::noust::{Api, ApiError, Cause};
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
    let engine = |found: Entry| (found.name, Engine { is_installed: found.installed, version: given(found.version) });
    Ok(engines.into_iter().map(engine).collect())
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
    let Reply { url } = api.call(&Call::question(Method::POST, site, &route, json!({}))).await?;
    let found = parse_address(url)
        .ok_or_else(|| ApiError::new(Cause::Refused, format!("the server gave no URL for {name}")))?;
    api.client.revealed.lock().hide(&found.password);
    Ok(found)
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
