//! An application's variables, as they are saved.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Map, json};

use super::{Application, Kind};
use crate::simulator::rules::names;
use crate::simulator::rules::references::{self, Reference};
use crate::simulator::rules::secrecy::{Secrecy, mask_url_user};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /apps/{domain}/env", "apps.read", show),
    Route::new("PATCH /apps/{domain}/env", "apps.manage", merge).sudo(),
    Route::new("PUT /apps/{domain}/env/marks", "apps.manage", mark).sudo(),
];

pub const SET_BY_THE_UNIT: [&str; 2] = ["PORT", "NODE_ENV"];
const PREDEFINED: [&str; 5] = ["NOUST_BRANCH", "NOUST_COMMIT", "NOUST_DOMAIN", "NOUST_RELEASE", "NOUST_URL"];

pub struct Variable {
    pub written: String,
    /// What the references in `written` meant when they were last expanded.
    pub value: String,
    is_marked_secret: bool,
}

impl Variable {
    pub fn marked_secret(value: String) -> Self {
        Self { written: value.clone(), value, is_marked_secret: true }
    }

    pub fn secrecy(&self, name: &str) -> Secrecy {
        Secrecy::of(name, &self.value, self.is_marked_secret.then_some(true))
    }

    pub fn is_escaped(&self) -> bool {
        self.written != self.value && self.written.contains("\\{{")
    }

    fn is(&self, text: &str) -> bool {
        self.written == text || self.value == text
    }
}

pub fn values(variables: &BTreeMap<String, Variable>) -> BTreeMap<String, String> {
    variables.iter().map(|(name, variable)| (name.clone(), variable.value.clone())).collect()
}

/// Saves all of `texts` or, if one is refused, none.
pub fn store(server: &mut Server, domain: &str, texts: &BTreeMap<String, String>) -> Result<(), Refusal> {
    let application = server.application(domain)?;
    let variables = texts.iter().map(|(name, text)| {
        if PREDEFINED.contains(&name.as_str()) {
            return Err(Refusal::unprocessable(format!("{name} is Noust's to set")));
        }
        let is_marked_secret = application.marked.contains(name)
            || application.variables.get(name).is_some_and(|former| former.is_marked_secret);
        Ok((
            name.clone(),
            Variable { written: text.clone(), value: expand(server, application, text)?, is_marked_secret },
        ))
    });
    let variables = variables.collect::<Result<Vec<_>, _>>()?;
    server.application_mut(domain)?.variables.extend(variables);
    Ok(())
}

/// Brings references up to date; one that no longer resolves keeps its value. Noust writes back the values that it
/// read, so an escaped reference loses its backslash at the next write of any variable, and is expanded after all.
pub fn expand_again(server: &mut Server, domain: &str, wanted: impl Fn(&str, &Variable) -> bool) {
    let variables = server.applications.get(domain).into_iter().flat_map(|application| &application.variables);
    let texts: Vec<_> = variables
        .filter(|(name, variable)| wanted(name, variable))
        .map(|(name, variable)| {
            (name.clone(), if variable.is_escaped() { &variable.value } else { &variable.written }.clone())
        })
        .collect();
    for text in texts {
        let _ = store(server, domain, &BTreeMap::from([text]));
    }
}

fn expand(server: &Server, application: &Application, text: &str) -> Result<String, Refusal> {
    let unresolved = |what: String| Refusal::unprocessable(format!("A reference does not resolve: there is no {what}"));
    references::expand(text, |reference| match reference {
        Reference::Own { property: name } => property(application, name),
        Reference::Peer { domain, property: name } => {
            property(server.applications.get(domain).ok_or_else(|| unresolved(format!("application {domain}")))?, name)
        }
        Reference::Shared { level, name } => (server.shared_variables.get(&application.place, level, name))
            .map(str::to_owned)
            .ok_or_else(|| unresolved(format!("{level} variable {name}"))),
        Reference::Secret => Err(Refusal::new(502, "secretprovidererror", "This server has no provider of secrets")),
    })
}

fn property(application: &Application, name: &str) -> Result<String, Refusal> {
    let release = application.active_release().filter(|_| application.kind != Kind::Static);
    let value = match name {
        "URL" => Some(format!("http://{}", application.domain)),
        "DOMAIN" => Some(application.domain.clone()),
        "HOST" => Some("127.0.0.1".to_owned()),
        "PORT" => application.port.map(|port| port.to_string()),
        "BRANCH" => release.map(|release| release.commit.branch.clone()),
        "COMMIT" => release.and_then(|release| release.commit.short_id()).map(str::to_owned),
        "RELEASE" => release.map(|release| release.id.clone()),
        _ => return Err(Refusal::invalid(format!("An application has no property {name}"))),
    };
    Ok(value.unwrap_or_default())
}

fn show(server: &mut Server, call: &Call) -> Outcome {
    let unmasked = call.unmasks()?;
    if unmasked {
        server.audit.record_read(call, "apps.env.reveal", &call.path);
    }
    let application = server.application(call.parameter("domain"))?;
    let (mut variables, mut secrets, mut references) = (Map::new(), Map::new(), Map::new());
    for (name, variable @ Variable { written, value, .. }) in &application.variables {
        let secrecy = variable.secrecy(name);
        let shown = secrecy.show(value, unmasked);
        let without_user = mask_url_user(shown).filter(|_| server.machine.is_newer && !unmasked);
        variables.insert(name.clone(), without_user.as_deref().unwrap_or(shown).into());
        secrets.insert(name.clone(), json!(secrecy));
        if written != value {
            references.insert(name.clone(), json!(written));
        }
    }
    let predefined: BTreeMap<_, _> = (PREDEFINED.into_iter())
        .filter_map(|name| Some((name, property(application, name.strip_prefix("NOUST_")?).ok()?)))
        .filter(|(_, value)| !value.is_empty())
        .collect();
    Reply::ok(json!({
        "domain": application.domain,
        "variables": variables,
        "unmasked": unmasked,
        "secrets": secrets,
        "references": references,
        "predefined": predefined,
    }))
}

/// A dry run compares text and expands nothing, so it accepts some of what the real call refuses.
fn merge(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Body {
        set: BTreeMap<String, String>,
        unset: BTreeSet<String>,
        dry_run: bool,
    }
    let (domain, Body { mut set, mut unset, dry_run }) = (call.parameter("domain"), call.read()?);
    let saved = &server.application(domain)?.variables;
    set.iter().try_for_each(|(name, text)| check(name, text))?;
    set.retain(|name, text| !saved.get(name).is_some_and(|variable| variable.is(text)));
    unset.retain(|name| saved.contains_key(name));
    let changed: BTreeSet<_> = set.keys().chain(&unset).collect();
    let writes = !dry_run && !changed.is_empty();
    if writes {
        store(server, domain, &set)?;
        server.application_mut(domain)?.variables.retain(|name, _| !unset.contains(name));
        expand_again(server, domain, |name, variable| variable.is_escaped() && !set.contains_key(name));
        server.audit.record_change(call, "apps.env.update", &call.path);
    }
    Reply::ok(json!({ "domain": domain, "changed": changed, "restart_required": writes, "dry_run": dry_run }))
}

/// A name may be marked before it has a value.
fn mark(server: &mut Server, call: &Call) -> Outcome {
    let application = server.application_mut(call.parameter("domain"))?;
    for (name, _) in call.body["marks"].as_object().into_iter().flatten().filter(|(_, mark)| **mark == true) {
        application.marked.insert(name.clone());
        if let Some(variable) = application.variables.get_mut(name) {
            variable.is_marked_secret = true;
        }
    }
    server.audit.record_change(call, "apps.env.marks", &call.path);
    Reply::ok(json!({ "domain": call.parameter("domain") }))
}

fn check(name: &str, text: &str) -> Result<(), Refusal> {
    let problem = if !names::is_variable(name) {
        "cannot name a variable"
    } else if SET_BY_THE_UNIT.contains(&name) {
        "is set by the unit"
    } else if text.contains(|c: char| c.is_control() && c != '\n') {
        "holds a control character"
    } else if text.contains('\n') && text.contains('\'') {
        "cannot hold both a line break and a single quote"
    } else {
        return Ok(());
    };
    Err(Refusal::unprocessable(format!("{name} {problem}")))
}
