//! The steps that a declaration takes, in Noust's order.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::simulator::resources::applications::health::Health;
use crate::simulator::resources::applications::limits::Limits;
use crate::simulator::resources::applications::{Application, DomainKind, Kind, domains, variables};
use crate::simulator::resources::cron;
use crate::simulator::rules::calendar;
use crate::simulator::server::Server;
use crate::simulator::wire::Refusal;

type Made = Result<(), Refusal>;
type Make = Box<dyn FnOnce(&mut Server, &str) -> Made>;

pub struct Step {
    pub section: &'static str,
    pub part: String,
    pub make: Make,
}

fn step(
    section: &'static str,
    part: impl Into<String>,
    make: impl FnOnce(&mut Server, &str) -> Made + 'static,
) -> Step {
    Step { section, part: part.into(), make: Box::new(make) }
}

fn edit(section: &'static str, edit: impl FnOnce(&mut Application) -> Made + 'static) -> Step {
    step(section, section, |server, domain| edit(server.application_mut(domain)?))
}

fn read<T: DeserializeOwned>(section: &Value) -> Result<Option<T>, Refusal> {
    serde_json::from_value(section.clone()).map_err(|_| Refusal::invalid("A key of the declaration has the wrong type"))
}

pub fn steps(server: &Server, domain: &str, document: &Value, prune: bool) -> Result<Vec<Step>, Refusal> {
    let application = server.application(domain)?;
    let mut steps = settings(server, application, &document["app"])?;
    steps.extend(blocks(application, document)?);
    if let Some(env) = read::<BTreeMap<String, String>>(&document["env"])?
        && env.iter().any(|(name, text)| application.variables.get(name).is_none_or(|saved| saved.value != *text))
    {
        steps.push(step("env", "environment", move |server, domain| variables::store(server, domain, &env)));
    }
    if !document["domains"].is_null() {
        steps.extend(names(application, DomainKind::Alias, read(&document["domains"]["aliases"])?, prune));
        steps.extend(names(application, DomainKind::Redirect, read(&document["domains"]["redirects"])?, prune));
    }
    if let Some(declared) = document["tasks"].as_array() {
        steps.extend(tasks(server, domain, declared, prune));
    }
    Ok(steps)
}

/// A health check's three keys and the limits are each replaced whole.
fn settings(server: &Server, application: &Application, app: &Value) -> Result<Vec<Step>, Refusal> {
    let mut steps = Vec::new();
    if let Some(Health { path, expect, timeout, .. }) = read(&app["health"])? {
        let health = Health { path, expect, timeout, ..application.health.clone() }.checked()?;
        steps.extend((json!(health) != json!(application.health)).then(|| {
            edit("health", |application| application.require_process().map(|()| application.health = health))
        }));
    }
    if let Some(limits) = read(&app["limits"])?.map(|limits: Limits| limits.checked(&server.machine)).transpose()? {
        steps.extend((json!(limits) != json!(application.limits)).then(|| {
            edit("limits", |application| application.require_process().map(|()| application.limits = limits))
        }));
    }
    Ok(steps)
}

/// Source options are merged, and the build block and the hooks replaced whole.
fn blocks(application: &Application, document: &Value) -> Result<Vec<Step>, Refusal> {
    let foreign = if application.kind == Kind::Static { "start" } else { "publish_directory" };
    if !document["build"][foreign].is_null() {
        return Err(Refusal::invalid(format!("build.{foreign} is not for this type of application")));
    }
    let mut source = match &application.declared.source {
        Value::Null => {
            json!({ "submodules": true, "lfs": "auto", "shallow": true, "watch_paths": [], "skip_markers": true })
        }
        customised => customised.clone(),
    };
    let before = source.clone();
    document["source"].as_object().into_iter().flatten().for_each(|(key, value)| source[key] = value.clone());

    type Slot = fn(&mut Application) -> &mut Value;
    let declared = &application.declared;
    let blocks: [(_, _, _, Slot); 4] = [
        ("keep_releases", &declared.keep_releases, &document["app"]["keep_releases"], |to| {
            &mut to.declared.keep_releases
        }),
        ("source", &before, &source, |to| &mut to.declared.source),
        ("build", &declared.build, &document["build"], |to| &mut to.declared.build),
        ("hooks", &declared.hooks, &document["hooks"], |to| &mut to.declared.hooks),
    ];
    let differing = blocks.into_iter().filter(|(_, saved, wanted, _)| !wanted.is_null() && saved != wanted);
    let steps = differing.map(|(section, _, wanted, slot)| {
        let wanted = wanted.clone();
        edit(section, move |application| {
            *slot(application) = wanted;
            Ok(())
        })
    });
    Ok(steps.collect())
}

/// The redirect from `www` is not among them.
pub fn names_of(application: &Application, kind: DomainKind) -> Vec<String> {
    let www = format!("www.{}", application.domain);
    let own = application.aliases.iter().filter(|(_, alias)| alias.kind == kind).map(|(name, _)| name.clone());
    own.filter(|name| kind == DomainKind::Alias || *name != www).collect()
}

/// Under `prune`, a list that is omitted is an empty one.
fn names(application: &Application, kind: DomainKind, wanted: Option<Vec<String>>, prune: bool) -> Vec<Step> {
    let (saved, wanted) = (names_of(application, kind), wanted.unwrap_or_default());
    let additions = wanted.iter().filter(|name| !saved.contains(name)).cloned().map(|name| {
        let part = format!("{} {name}", if kind == DomainKind::Alias { "alias" } else { "redirect" });
        step("domains", part, move |server, domain| domains::attach(server, domain, &name, kind))
    });
    let removals = saved.iter().filter(|name| prune && !wanted.contains(name)).cloned().map(|name| {
        step("domains", format!("remove {name}"), move |server, domain| {
            server.application_mut(domain)?.aliases.remove(&name);
            Ok(())
        })
    });
    additions.chain(removals).collect()
}

/// Every cron job that is tied to the application, whoever made it.
pub fn tasks_of<'a>(server: &'a Server, domain: &'a str) -> impl Iterator<Item = (&'a String, Value)> {
    server.cron.iter().map(|(name, job)| (name, json!(job))).filter(move |(_, job)| job["app_domain"] == domain)
}

/// A calendar is compared as it is spelled, and a rewrite drops the job's timeout and service.
fn tasks(server: &Server, domain: &str, declared: &[Value], prune: bool) -> Vec<Step> {
    let mut saved: BTreeMap<_, _> = tasks_of(server, domain).map(|(name, job)| (name.clone(), job)).collect();
    let mut steps = Vec::new();
    for task in declared {
        let (name, enabled) = (task["name"].as_str().unwrap_or_default().to_owned(), task["enabled"] != false);
        let own = saved.remove(&name);
        let is_same = own.as_ref().is_some_and(|job| {
            calendar::expand(task["schedule"].as_str().unwrap_or_default()).is_ok_and(|text| job["on_calendar"] == text)
                && job["enabled"] == enabled
                && ["command", "user", "working_directory"]
                    .iter()
                    .all(|key| task[key].is_null() || task[key] == job[key])
        });
        let mut body = task.clone();
        body["app_domain"] = domain.into();
        let write = step("tasks", format!("task {name}"), move |server, _| {
            if own.is_none() && server.cron.contains_key(&name) {
                return Err(Refusal::invalid(format!("The cron job {name} is not this application's")));
            }
            cron::save(server, read(&body)?.ok_or_else(|| Refusal::invalid("A task is a mapping"))?, enabled).map(drop)
        });
        steps.extend((!is_same).then_some(write));
    }
    steps.extend(saved.into_keys().filter(|_| prune).map(|name| {
        step("tasks", format!("remove task {name}"), move |server, _| {
            server.cron.remove(&name);
            Ok(())
        })
    }));
    steps
}
