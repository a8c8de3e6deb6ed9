//! Finds at start what could never work.

use super::{Config, Repository, Target};
use crate::documents::manifest::Source;
use crate::documents::yaml::{Located, Map, Reader};
use crate::model::diagnostic::{Origin, suggest};
use crate::model::names::{ConfigName, Transport};
use crate::plan::IgnoreRule;
use crate::policy::gates::ApplyMode;

pub fn across_fields(config: &Config, reader: &mut Reader) {
    let targets = Origin { path: "targets".into(), ..reader.start() };
    if config.targets.is_empty() && !reader.has_faults_in(&reader.start()) {
        reader.fault(&targets, "must name at least one target, with its `repository` and `server`");
    }
    if config.hooks_listen.is_some_and(|hooks| hooks.0 == config.listen() && hooks.0.port() != 0) {
        reader.fault(
            &Origin { path: "hooks_listen".into(), ..targets },
            "is the same as `listen`: remove it, or choose another port",
        );
    }
    super::group::check(config, reader);
    super::reporting::check(config, reader);
    super::verification::check(config, reader);
    super::proposals::check(config, reader);
    super::operators::check(config, reader);
    super::store::check(config, reader);
    check_stores(config, reader);
    for repository in config.repositories.values() {
        if !reader.has_faults_in(&repository.origin) {
            repository_faults(repository).for_each(|fault| reader.fault(&repository.origin, fault));
        }
    }
    for (name, target) in config.targets.iter() {
        if let Some(repository) = named(&config.repositories, "repositories", &target.repository, reader) {
            check_source(target, repository, reader);
        }
        check_gates(target, reader);
        super::after::check(name, target, config, reader);
        target.ignore.iter().for_each(|rule| check_ignore_rule(rule, reader));
    }
}

pub(super) fn named<'c, T, const MAX: usize>(
    map: &'c Map<ConfigName, T, MAX>,
    section: &str,
    name: &Located<ConfigName>,
    reader: &mut Reader,
) -> Option<&'c T> {
    let found = map.get(&name.value);
    let path = format!("{section}.{}", name.value).as_str().into();
    if found.is_none() && !reader.has_faults_in(&Origin { path, ..reader.start() }) {
        let advice =
            if map.is_empty() { "that section is empty".into() } else { suggest(name, map.keys().map(|key| &**key)) };
        reader.fault(&name.origin, format!("is not one of `{section}`; {advice}"));
    }
    found
}

/// A target as it is written, or a member of one.
pub(super) fn declared<'c>(
    config: &'c Config,
    name: &Located<ConfigName>,
    reader: &mut Reader,
) -> Option<&'c Located<Target>> {
    config.declaration(name).map(|(_, target)| target).or_else(|| named(&config.targets, "targets", name, reader))
}

fn check_stores(config: &Config, reader: &mut Reader) {
    for key in config.keys_of_stores().filter(|key| matches!(key.value, Source::Stored(..))) {
        reader.fault(&key.origin, "opens a store, so it cannot be in one: use from_file, from_env or from_credential");
    }
    match &config.vault {
        Some(vault) if vault.token.is_some() == vault.approle.is_some() && !reader.has_faults_in(&vault.origin) => {
            reader.fault(&vault.origin, "needs exactly one of `token` and `approle`");
        }
        None if !reader.has_faults_in(&Origin { path: "vault".into(), ..reader.start() }) => {
            for prefix in
                config.targets.values().flat_map(|target| &target.secrets).flat_map(|grants| grants.vault.iter())
            {
                reader.fault(&prefix.origin, "grants a path in Vault, and the configuration has no `vault`");
            }
        }
        _ => {}
    }
}

fn repository_faults(repository: &Repository) -> impl Iterator<Item = &'static str> {
    let transport = repository.url.as_ref().map(|url| url.transport());
    let is_loopback = repository.url.as_ref().is_some_and(|url| url.is_loopback());
    let over_http = matches!(transport, Some(Transport::Https | Transport::Http));
    let http_keys = repository.token.is_some()
        || repository.username.is_some()
        || repository.ca_file.is_some()
        || repository.proxy.is_some();
    let ssh_keys = [repository.ssh_key.is_some(), repository.known_hosts.is_some()];
    [
        (repository.url.is_some() == repository.directory.is_some(), "needs exactly one of `url` and `directory`"),
        (http_keys && !over_http, "has `token`, `username`, `ca_file` or `proxy`, which are for an https URL"),
        (
            transport == Some(Transport::Http) && repository.token.is_some() && !is_loopback,
            "would send its token over plain http: use https",
        ),
        (
            transport == Some(Transport::Ssh) && ssh_keys.contains(&false),
            "needs `ssh_key` and `known_hosts` for an ssh URL (`ssh-keyscan HOST` prints the host keys)",
        ),
        (
            transport != Some(Transport::Ssh) && ssh_keys.contains(&true),
            "has `ssh_key` or `known_hosts`, which are for an ssh URL",
        ),
        (
            repository.proxy.as_ref().is_some_and(|proxy| proxy.contains('@')),
            "has credentials in `proxy`: a secret is never written in the configuration",
        ),
    ]
    .into_iter()
    .filter_map(|(applies, fault)| applies.then_some(fault))
}

fn check_source(target: &Located<Target>, repository: &Repository, reader: &mut Reader) {
    for (text, reference) in target.references() {
        if let Err(fault) = reference {
            reader.fault(&text.origin, fault);
        }
    }
    if let Some(path) =
        target.path.as_ref().filter(|path| path.starts_with('/') || path.split('/').any(|part| part == ".."))
    {
        reader.fault(&path.origin, "must be a path inside the repository, without a leading `/` or `..`");
    }
    let references = target.references().count();
    let forgeable = repository
        .url
        .as_ref()
        .is_some_and(|url| matches!(url.transport(), Transport::Git | Transport::Http) && !url.is_loopback());
    let fault = match repository.directory {
        _ if reader.has_faults_in(&target.origin) => return,
        Some(_) if references > 0 || target.signed_by.is_some() => {
            "reads a directory, which has no branch, tag, commit or signature"
        }
        None if references > 1 => "has more than one of `branch`, `tag`, `semver` and `commit`: keep one",
        None if references == 0 && target.applies() => {
            "applies, so it must name its `branch`, `tag`, `semver` or `commit`"
        }
        None if forgeable && target.applies() && target.signed_by.is_none() => {
            "applies from git:// or http://, which anyone on the way can forge: use https or ssh, or set `signed_by`"
        }
        _ => return,
    };
    reader.fault(&target.origin, fault);
}

fn check_gates(target: &Target, reader: &mut Reader) {
    if let Some(fence) = target.fence.as_ref().filter(|_| target.apply() == ApplyMode::Approve) {
        reader.fault(
            &fence.origin,
            "has no effect with `apply: approve`, where everything waits: remove it, or use `apply: auto`",
        );
    }
    if let Some(windows) = &target.windows {
        windows.check(reader);
    }
}

fn check_ignore_rule(rule: &Located<IgnoreRule>, reader: &mut Reader) {
    if reader.has_faults_in(&rule.origin) {
        return;
    }
    if rule.application.is_some() == rule.cron.is_some() || rule.fields.is_empty() {
        return reader.fault(&rule.origin, "needs `fields`, and exactly one of `application` and `cron`");
    }
    for field in rule.fields.iter().filter(|field| !rule.is_known(field)) {
        reader.fault(&field.origin, format!("is not a field; {}", suggest(field, rule.known_fields().iter().copied())));
    }
}
