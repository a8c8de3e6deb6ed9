//! A command on the name of a group is for the group's writer, or is the same command on each member.

use std::sync::Arc;

use futures_util::future::join_all;

use super::server::{Answer, carry_out};
use super::{Command, Reply};
use crate::daemon::{Daemon, Order, Refusal};
use crate::model::names::ConfigName;
use crate::policy::gates::Attribution;
use crate::reconcile::RolloutCell;

/// Passes on what is not for a group.
pub async fn answer(
    target: Option<&str>,
    command: Command,
    attribution: Attribution,
    daemon: &Arc<Daemon>,
) -> Result<Answer, Refusal> {
    let named = daemon.group(target);
    let groups = if target.is_none() { daemon.services.registry.rollouts() } else { Vec::from_iter(named.clone()) };
    if matches!(&command, Command::Sync(request) if request.retry) {
        for group in &groups {
            direct(group, &command, &attribution, daemon).await?;
        }
    }
    let is_history = matches!(command, Command::History { .. });
    let answer = match named {
        Some(group) => for_group(&group, command, attribution, daemon).await?,
        None => carry_out(target, command, attribution, daemon).await?,
    };
    Ok(Answer { groups: groups.iter().filter(|_| !is_history).map(|group| group.status()).collect(), ..answer })
}

async fn for_group(
    group: &RolloutCell,
    command: Command,
    attribution: Attribution,
    daemon: &Arc<Daemon>,
) -> Result<Answer, Refusal> {
    let members = group.group().members.clone();
    let on = async |members: &[ConfigName], command: Command| on_each(members, command, &attribution, daemon).await;
    let reply = match command {
        Command::History { limit, before } => {
            let names = members.into_iter().chain([group.name.clone()]).collect();
            let page = daemon.services.store.history_of(names, before, limit as usize).await?;
            return Ok(Answer { history: Some(page), ..Answer::default() });
        }
        Command::Status => Reply::default(),
        Command::Approve { .. } => {
            direct(group, &command, &attribution, daemon).await?;
            Reply::default()
        }
        Command::Reject => {
            let had_effect = direct(group, &command, &attribution, daemon).await?;
            let of_members = on(&members, Command::Reject).await?;
            Reply { was_idle: of_members.was_idle && !had_effect, ..of_members }
        }
        Command::WriteBack(request) => on(&[daemon.scribe(group, &request)?], Command::WriteBack(request)).await?,
        command => on(&members, command).await?,
    };
    let reply =
        Reply { refused_configuration: daemon.refused_configuration(), cluster: daemon.cluster_view(), ..reply };
    Ok(Answer { reply, statuses: group.members(), ..Answer::default() })
}

/// Says whether it had an effect on the rollout.
async fn direct(
    group: &RolloutCell,
    command: &Command,
    attribution: &Attribution,
    daemon: &Arc<Daemon>,
) -> Result<bool, Refusal> {
    let order = Order { target: group.name.clone(), command: command.clone(), attribution: attribution.clone() };
    daemon.carry_out(order).await.map(|effect| !effect.was_idle)
}

/// One member's refusal keeps the command from no other.
async fn on_each(
    members: &[ConfigName],
    command: Command,
    attribution: &Attribution,
    daemon: &Arc<Daemon>,
) -> Result<Reply, Refusal> {
    let ask = |member| carry_out(Some(member), command.clone(), attribution.clone(), daemon);
    let answers = join_all(members.iter().map(|member| ask(member))).await;
    let replies = Refusal::of_members(members.iter().zip(answers))?.into_iter().map(|answer| answer.reply);
    Ok(replies.reduce(merge).unwrap_or_default())
}

fn merge(mut all: Reply, one: Reply) -> Reply {
    let is_nothing_amiss = (all.live || all.unverified) && (one.live || one.unverified);
    all.live &= one.live;
    all.unverified = is_nothing_amiss && !all.live;
    all.was_idle &= one.was_idle;
    all.backup = all.backup.into_iter().chain(one.backup).reduce(|earlier, next| format!("{earlier}, {next}"));
    if all.owned != one.owned {
        let new: Vec<_> = one.owned.into_iter().filter(|field| !all.owned.contains(field)).collect();
        all.owned.extend(new);
    }
    all
}
