//! An application's variables, and those that its place shares with it.

use std::collections::BTreeMap;

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Answer, write_to};
use crate::adapters::noust::api::Call;
use crate::adapters::noust::write::Procedure;
use crate::adapters::noust::{Api, Cause};
use crate::model::names::{Domain, ResourceId, Site, Slug, VariableName};
use crate::model::secret::Secret;
use crate::plan::facts::{ByName, Names, Variable};

type Values = BTreeMap<VariableName, Secret>;

pub async fn list(api: &Api, site: &Site, domain: &Domain) -> Answer<ByName<Variable>> {
    read(api, site, domain, false).await
}

/// The server reveals all or none, and only this one is kept.
pub async fn reveal(api: &Api, site: &Site, domain: &Domain, name: &str) -> Answer<Option<Secret>> {
    let value = read(api, site, domain, true).await?.get(name).and_then(Variable::written).cloned();
    value.iter().for_each(|value| api.client.revealed.lock().hide(value));
    Ok(value)
}

pub(super) async fn read(api: &Api, site: &Site, domain: &str, unmasks: bool) -> Answer<ByName<Variable>> {
    #[derive(Deserialize)]
    struct Reply {
        variables: BTreeMap<String, Secret>,
        secrets: BTreeMap<String, Secrecy>,
        #[serde(default)]
        references: BTreeMap<String, Secret>,
    }
    #[derive(Deserialize)]
    struct Secrecy {
        secret: bool,
    }
    let route = format!("/apps/{domain}/env{}", if unmasks { "?unmask=true" } else { "" });
    let Reply { variables, secrets, mut references } = api.get(site, &route).await?;
    let variable = |(name, value): (String, Secret)| {
        let is_flagged = secrets.get(&name).map_or(value.expose() == "***", |secrecy| secrecy.secret);
        // The user of a URL is masked, in a variable that is otherwise plain.
        let is_secret = !unmasks && (is_flagged || value.expose().contains("://***"));
        // The text around a secret's reference may be masked too.
        let expression =
            references.remove(&name).filter(|expression| !is_secret || !expression.expose().contains("***"));
        (name, Variable { value: (!is_secret).then_some(value), expression })
    };
    Ok(variables.into_iter().map(variable).collect())
}

/// By a dry run, which compares secrets without revealing them. Where that would wait for a person, by revealing them.
pub async fn differing(api: &Api, site: &Site, domain: &Domain, values: &Values) -> Answer<Names> {
    match try_setting(api, site, domain, values).await {
        Err(error) if error.was_not_asked() => {
            api.require_leave_to_reveal().await?;
            let found = read(api, site, domain, true).await?;
            let differs = |name: &str, value| found.get(name).and_then(Variable::written) != Some(value);
            Ok(values.iter().filter(|(name, value)| differs(name, value)).map(|(name, _)| name.to_string()).collect())
        }
        outcome => outcome,
    }
}

async fn try_setting(api: &Api, site: &Site, domain: &Domain, values: &Values) -> Answer<Names> {
    #[derive(Deserialize)]
    struct Reply {
        changed: Names,
    }
    let route = format!("/apps/{domain}/env");
    let dry_run =
        |set| Call::dry_run("apps.manage", Method::PATCH, site, &route, json!({ "set": set, "dry_run": true }));
    // If the server is going to keep a copy of the call for a person to read, let it be this one.
    if api.is_blind_to_policy().await? {
        api.call::<IgnoredAny>(&dry_run(json!({}))).await?;
    }
    Ok(api.call::<Reply>(&dry_run(exposed(values))).await?.changed)
}

/// Of the server, a team, a project or an environment, by the length of `scope`.
pub async fn shared(api: &Api, site: &Site, scope: &[Slug]) -> Answer<Names> {
    #[derive(Deserialize)]
    struct Reply {
        variables: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
    }
    let path: String = ["teams", "projects", "environments"]
        .iter()
        .zip(scope)
        .map(|(level, slug)| format!("/{level}/{slug}"))
        .collect();
    let route = if scope.is_empty() { "/variables/server".into() } else { format!("{path}/variables") };
    match api.get(site, &route).await {
        Ok(Reply { variables }) => Ok(variables.into_iter().map(|variable| variable.name).collect()),
        // A place that is still to be created shares nothing.
        Err(error) if error.cause == Cause::NotFound => Ok(Names::new()),
        Err(error) => Err(error),
    }
}

pub fn set(application: &ResourceId, values: &Values, secrets: &[VariableName]) -> Procedure<'static> {
    let main = merge(application, exposed(values));
    if secrets.is_empty() {
        return Procedure::Single(main);
    }
    // They are marked first, so that a reader's token never sees one.
    let marks: Value = secrets.iter().map(|name| (name.to_string(), Value::Bool(true))).collect();
    let preparation = write_to(application, Method::PUT, "env/marks", json!({ "marks": marks }));
    Procedure::Prepared { preparation, main }
}

pub fn unset(application: &ResourceId, name: &VariableName) -> Call {
    write_to(application, Method::PATCH, "env", json!({ "unset": [name] }))
}

pub(super) fn merge(application: &ResourceId, values: Value) -> Call {
    write_to(application, Method::PATCH, "env", json!({ "set": values }))
}

pub(super) fn exposed(values: &Values) -> Value {
    values.iter().map(|(name, value)| (name.to_string(), Value::from(value.expose()))).collect()
}
