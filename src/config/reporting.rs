//! Finds at start what could never work about forges and notifications.

use super::{Config, Receiver, Repository};
use crate::documents::yaml::{Located, Reader};
use crate::model::diagnostic::suggest;
use crate::policy::messages::{ForgeSettings, ReceiverKind};

pub fn check(config: &Config, reader: &mut Reader) {
    for repository in config.repositories.values() {
        if let Some(forge) = repository.forge.as_ref().filter(|_| !reader.has_faults_in(&repository.origin))
            && let Err(fault) = check_forge(forge, repository)
        {
            reader.fault(&forge.origin, fault);
        }
    }
    for receiver in config.notifications.values() {
        check_receiver(receiver, config, reader);
    }
}

fn check_forge(forge: &ForgeSettings, repository: &Repository) -> Result<(), String> {
    forge.locate(repository.url.as_ref().ok_or("needs the repository's `url`: a directory is on no forge")?)?;
    if repository.forge_token().is_none() {
        return Err("needs a `token`, since the repository has none".into());
    }
    if forge.forks() && !forge.plans() {
        return Err("has `forks: true`, which has no effect with `plans: false`".into());
    }
    Ok(())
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
