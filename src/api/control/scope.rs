//! Which targets a request is for, and whether its sender may. A target that they cannot see does not exist for them.

use super::Command;
use crate::api::Viewer;
use crate::daemon::{Daemon, Refusal, WritebackRequest};
use crate::model::diagnostic::suggest;
use crate::model::names::ConfigName;

/// Targets and groups. `None` stands for all that the command takes, or for the only one.
pub fn of(
    daemon: &Daemon,
    viewer: &Viewer,
    named: Option<&str>,
    command: &Command,
) -> Result<Vec<ConfigName>, Refusal> {
    if let Command::WriteBack(WritebackRequest { from: Some(from), .. }) = command {
        find(daemon, viewer, from)?;
    }
    let mut names = match named {
        Some(name) => vec![find(daemon, viewer, name)?],
        None => visible(daemon, viewer),
    };
    if names.len() != 1 && !command.takes_all() {
        let choices = names.iter().map(|name| &**name).collect::<Vec<_>>().join(", ");
        return Err(Refusal::new("unknown_target", format!("name one of the targets: {choices}")));
    }
    let lack = |name: &ConfigName| command.verbs().iter().find(|verb| !viewer.may(**verb, name));
    let refusal = names.first().and_then(|first| {
        let (who, verb) = (viewer.name().unwrap_or("a viewer"), lack(first)?);
        let message = format!("{who} may not `{verb}` on {first}: that takes a role in the agent's `operators`");
        Some(Refusal::new("forbidden", message))
    });
    names.retain(|name| lack(name).is_none());
    refusal.filter(|_| names.is_empty()).map_or(Ok(names), Err)
}

/// A member is listed only where its group is not.
fn visible(daemon: &Daemon, viewer: &Viewer) -> Vec<ConfigName> {
    let unseen_groups = daemon.services.registry.rollouts().into_iter().filter(|group| !viewer.sees(&group.name));
    let members = unseen_groups.flat_map(|group| group.group().members.clone());
    daemon.declared().into_iter().chain(members).filter(|name| viewer.sees(name)).collect()
}

fn find(daemon: &Daemon, viewer: &Viewer, name: &str) -> Result<ConfigName, Refusal> {
    let registry = &daemon.services.registry;
    let exists = |name: &ConfigName| registry.cell(name).is_some() || registry.rollout(name).is_some();
    name.parse().ok().filter(|name| exists(name) && viewer.sees(name)).ok_or_else(|| {
        let advice = suggest(name, visible(daemon, viewer).iter().map(|name| &**name));
        let hint = if name.contains('.') { " (an application is named with --app)" } else { "" };
        Refusal::new("unknown_target", format!("there is no target {name:?}{hint}; {advice}"))
    })
}
