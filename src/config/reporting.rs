//! Finds at start what could never work about forges, their apps and notifications.

use super::{Config, Receiver, Repository};
use crate::documents::yaml::{Located, Reader};
use crate::model::diagnostic::suggest;
use crate::model::names::Transport;
use crate::policy::messages::{ForgeKind, ForgeSettings, ReceiverKind};

pub fn check(config: &Config, reader: &mut Reader) {
    for repository in config.repositories.values() {
        if let Some(forge) = repository.forge.as_ref().filter(|_| !reader.has_faults_in(&repository.origin))
            && let Err(fault) = check_forge(forge, repository)
        {
            reader.fault(&forge.origin, fault);
        }
        if let Some(app) = repository.github_app.as_ref().filter(|_| !reader.has_faults_in(&repository.origin))
            && let Err(fault) = check_app(repository)
        {
            reader.fault(&app.origin, fault);
        }
    }
    for receiver in config.notifications.values() {
        check_receiver(receiver, config, reader);
    }
}

fn check_forge(forge: &ForgeSettings, repository: &Repository) -> Result<(), String> {
    forge.locate(repository.url.as_ref().ok_or("needs the repository's `url`: a directory is on no forge")?)?;
    if repository.forge_token().is_none() && repository.github_app.is_none() {
        return Err("needs a `token`, since the repository has none".into());
    }
    if forge.forks() && !forge.plans() {
        return Err("has `forks: true`, which has no effect with `plans: false`".into());
    }
    Ok(())
}

fn check_app(repository: &Repository) -> Result<(), String> {
    let forge = repository.forge.as_deref();
    let fault = if repository.token.is_some() || repository.username.is_some() {
        "takes the place of `token` and `username`: remove them"
    } else if forge.is_some_and(|forge| forge.kind != ForgeKind::GitHub) {
        "is for GitHub, and the `forge` is of another `kind`"
    } else if !repository.is_fetched_over_http() && forge.is_none_or(|forge| forge.token.is_some()) {
        "has no use: it is for an https `url`, and for a `forge` that has no `token`"
    } else if repository.url.as_ref().is_some_and(|url| url.transport() == Transport::Http && !url.is_loopback()) {
        "would send its token over plain http: use https"
    } else {
        return repository.locate_on_github().map(drop);
    };
    Err(fault.into())
}

fn check_receiver(receiver: &Located<Receiver>, config: &Config, reader: &mut Reader) {
    let named = receiver.targets.iter().flat_map(|targets| targets.iter());
    for unknown in named.filter(|target| config.declaration(target).is_none()) {
        let advice = suggest(unknown, config.targets.keys().map(|name| &**name));
        reader.fault(&unknown.origin, format!("is not one of `targets`; {advice}"));
    }
    let fault = match (receiver.kind, &receiver.secret, &receiver.token) {
        _ if reader.has_faults_in(&receiver.origin) => return,
        (ReceiverKind::Json, None, _) => "needs a `secret` to sign with",
        (ReceiverKind::Json, Some(_), _) => return,
        (_, Some(_), _) => "has a `secret`, which is for `kind: json`",
        (ReceiverKind::Slack | ReceiverKind::Discord | ReceiverKind::Teams, _, Some(_)) => {
            "has a `token`, and a chat's is part of its `url`"
        }
        _ => return,
    };
    reader.fault(&receiver.origin, fault);
}
