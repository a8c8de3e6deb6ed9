//! A target with `servers` is a group. Each of those makes a member: an ordinary target, named `TARGET.SERVER`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::check::named;
use super::{Config, Server, Target};
use crate::documents::yaml::{Content, FromYaml, List, Located, Map, Node, Reader, record};
use crate::model::diagnostic::Origin;
use crate::model::names::{ConfigName, LabelKey, LabelValue};
use crate::policy::rollout::Group;

/// Of all the members of all groups, so that a short file cannot ask for a million targets.
const MAX_MEMBERS: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Servers {
    Listed(List<Located<ConfigName>, 1000>),
    Labelled(Selector),
}

record! {
    pub struct Selector {
        /// The servers that have all of these labels, in the order of their names.
        labels: Map<LabelKey, LabelValue, 100>,
    }
}

impl FromYaml for Servers {
    const MAY_BE_BLANK: bool = false;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match node.content {
            Content::List(_) => List::read(node, reader).map(Self::Listed),
            Content::Map(_) => Selector::read(node, reader).map(Self::Labelled),
            _ => reader.refuse(node, "must be a list of servers, such as [eu-1, eu-2], or {labels: {tier: edge}}"),
        }
    }

    fn schema() -> Value {
        json!({ "anyOf": [List::<ConfigName, 1000>::schema(), Selector::schema()] })
    }
}

/// One manifest on one server: a target as it is written, or a member of a group.
pub struct Placed {
    pub server: ConfigName,
    pub group: Option<ConfigName>,
    /// With the server's `vars`, and without the group's `servers`.
    pub settings: Target,
}

impl Config {
    /// All the targets that run.
    pub fn placed(&self) -> BTreeMap<ConfigName, Placed> {
        let mut placed = BTreeMap::new();
        for (name, target) in self.targets.iter() {
            let (group, mut shared) = (target.servers.as_ref().map(|_| name.clone()), target.value.clone());
            shared.servers = None;
            for (server, own) in self.servers_of(target) {
                let vars = shared.vars.iter().chain(own.vars.iter()).map(|(key, given)| (key.clone(), given.clone()));
                let settings = Target { vars: BTreeMap::from_iter(vars).into(), ..shared.clone() };
                let name = if group.is_some() { member(name, server).ok() } else { Some(name.clone()) };
                let entry = Placed { server: server.clone(), group: group.clone(), settings };
                placed.extend(name.map(|name| (name, entry)));
                // The members share their files, so the first proposes for them all.
                shared.updates = List::default();
            }
        }
        placed
    }

    pub fn groups(&self) -> impl Iterator<Item = Group> {
        self.targets.iter().filter(|(_, target)| target.servers.is_some()).map(|(name, target)| {
            let followers = self.targets.iter().filter_map(|(follower, other)| {
                let after = other.after().iter().find(|after| after.target.value == *name)?;
                Some((follower.clone(), after.r#for.0))
            });
            Group {
                name: name.clone(),
                members: self
                    .servers_of(target)
                    .into_iter()
                    .filter_map(|(server, _)| member(name, server).ok())
                    .collect(),
                applies: target.applies(),
                pace: target.rollout.as_ref().map(|pace| pace.value.clone()).unwrap_or_default(),
                followers: followers.collect(),
            }
        })
    }

    /// The entry of `targets` that has this name, or that has a member of this name.
    pub fn declaration(&self, name: &str) -> Option<(&ConfigName, &Located<Target>)> {
        self.targets.iter().find(|(own, _)| ***own == *name).or_else(|| {
            self.targets.iter().find(|(group, target)| {
                let server = name.strip_prefix(&***group).and_then(|rest| rest.strip_prefix('.'));
                server.zip(target.servers.as_ref()).is_some_and(|(server, servers)| self.selects(servers, server))
            })
        })
    }

    fn selects(&self, servers: &Servers, name: &str) -> bool {
        match servers {
            Servers::Listed(names) => names.iter().any(|listed| *listed.value == *name),
            Servers::Labelled(selector) => self.servers.get(name).is_some_and(|server| selector.fits(server)),
        }
    }

    fn servers_of<'a>(&'a self, target: &'a Target) -> Vec<(&'a ConfigName, &'a Server)> {
        let listed = match target.servers.as_deref() {
            None => target.server.as_slice(),
            Some(Servers::Listed(names)) => names,
            Some(Servers::Labelled(selector)) => {
                let all = self.servers.iter().map(|(name, server)| (name, &server.value));
                return all.filter(|(_, server)| selector.fits(server)).collect();
            }
        };
        listed.iter().filter_map(|name| Some((&name.value, &self.servers.get(name)?.value))).collect()
    }
}

impl Selector {
    fn fits(&self, server: &Server) -> bool {
        self.labels.iter().all(|(key, value)| server.labels.get(key) == Some(value))
    }
}

fn member(group: &ConfigName, server: &ConfigName) -> Result<ConfigName, String> {
    format!("{group}.{server}").parse()
}

pub(super) fn check(config: &Config, reader: &mut Reader) {
    let mut members = BTreeSet::new();
    for (name, target) in config.targets.iter() {
        match (&target.server, &target.servers) {
            (Some(server), None) => {
                named(&config.servers, "servers", server, reader);
                if let Some(pace) = &target.rollout {
                    reader.fault(&pace.origin, "is for a target with `servers`: remove it, or name several");
                }
            }
            (None, Some(servers)) => {
                check_servers(servers, config, reader);
                check_settings(target, config, reader);
                if !reader.has_faults_in(&servers.origin)
                    && let Err(fault) = check_members(name, target, config, &mut members)
                {
                    reader.fault(&servers.origin, fault);
                }
            }
            _ if reader.has_faults_in(&target.origin) => {}
            _ => reader.fault(&target.origin, "needs exactly one of `server` and `servers`"),
        }
    }
}

fn check_servers(servers: &Located<Servers>, config: &Config, reader: &mut Reader) {
    let are_unread = reader.has_faults_in(&Origin { path: "servers".into(), ..reader.start() });
    let fault = match &servers.value {
        _ if reader.has_faults_in(&servers.origin) => return,
        Servers::Listed(names) if names.is_empty() => "must list at least one server",
        Servers::Listed(names) => {
            return names.iter().for_each(|name| _ = named(&config.servers, "servers", name, reader));
        }
        // Left empty by mistake, it would take every server.
        Servers::Labelled(selector) if selector.labels.is_empty() => "needs at least one of `labels`",
        Servers::Labelled(selector) if are_unread || config.servers.values().any(|server| selector.fits(server)) => {
            return;
        }
        Servers::Labelled(_) => "fits no server: give these `labels` to at least one",
    };
    reader.fault(&servers.origin, fault);
}

fn check_settings(target: &Located<Target>, config: &Config, reader: &mut Reader) {
    if let Some(pace) = &target.rollout {
        pace.check(reader);
    }
    let repository = config.repositories.get(&target.repository);
    if target.applies() && repository.is_some_and(|repository| repository.directory.is_some()) {
        let fault = "applies a directory to many `servers`, and a rollout needs commits: give the repository a `url`";
        reader.fault(&target.origin, fault);
    }
    if let Some(word) = target.propose.first() {
        let fault = "would be a pull request for each of the `servers`: remove it, and use `capture --propose`";
        reader.fault(&word.origin, fault);
    }
}

/// `members` are those of the groups before it, and get its own.
fn check_members(
    group: &ConfigName,
    target: &Target,
    config: &Config,
    members: &mut BTreeSet<ConfigName>,
) -> Result<(), String> {
    let mut addresses = BTreeMap::new();
    for (name, server) in config.servers_of(target) {
        match addresses.insert(server.url.to_string(), name) {
            Some(other) if other == name => return Err(format!("lists {name} twice: keep one of the two")),
            Some(other) => return Err(format!("has {other} and {name}, which have the same `url`: keep one")),
            None => {}
        }
        let member = member(group, name)
            .map_err(|_| format!("makes the name {group}.{name}, which has more than 63 characters: shorten a part"))?;
        if config.targets.contains_key(&member) || !members.insert(member.clone()) {
            return Err(format!("makes the name {member}, which another target has: rename one of the two"));
        }
        if members.len() > MAX_MEMBERS {
            return Err(format!("makes more than {MAX_MEMBERS} targets in all: share them between configurations"));
        }
    }
    Ok(())
}
