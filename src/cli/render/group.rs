//! A group as one thing: members that stand alike share a row, and plans that read alike a table.

use std::collections::BTreeMap;

use super::status::{commit, style_of};
use super::table::{Cell, table};
use super::{changes, indented, labelled};
use crate::cli::console::{BAD, BUSY, FAINT, PLAIN, STRONG, counted, paint};
use crate::model::names::ConfigName;
use crate::policy::rollout::{GroupView, MemberView, Phase, some_of};
use crate::policy::target::TargetView;

/// `targets` has its members, and may have others.
pub fn group(view: &GroupView, targets: &[TargetView]) -> String {
    let mut sections = vec![summary(view, targets), members(&view.members)];
    for plan in &view.plans.plans {
        let remark = if plan.awaits_approval { ", waiting for approval" } else { "" };
        sections.push(format!("On {}{remark}:\n{}", some_of(&plan.members), changes(&plan.actions)));
    }
    if let Some(digest) = &view.plans.digest {
        let command = paint(STRONG, format_args!("noust-agent approve {} {digest}", view.name));
        sections.push(format!("To apply all that waits: {command}"));
    }
    let state = paint(style_of(view.state), view.state.as_str().replace('_', " "));
    format!("{}: {state}\n{}", paint(STRONG, &view.name), indented(&sections.join("\n\n")))
}

fn summary(view: &GroupView, targets: &[TargetView]) -> String {
    let GroupView { name, reference, repository, apply, .. } = view;
    let servers = counted(view.members.len(), "server");
    let mut lines =
        vec![labelled(FAINT, "follows", &format!("{reference} of {repository}, on {servers} (apply: {apply})"))];
    let mut line = |style, label, text: Option<String>| lines.extend(text.map(|text| labelled(style, label, &text)));
    line(FAINT, "fetched", view.fetched.as_ref().map(commit));
    line(
        FAINT,
        "rollout",
        view.rollout.as_ref().map(|rollout| format!("{} ({})", commit(&rollout.commit), rollout.phase)),
    );
    if view.rollout.as_ref().is_some_and(|rollout| rollout.phase == Phase::Stopped) {
        let next = format!("It waits for a new commit, or `noust-agent sync {name} --retry`.");
        line(BAD, "stopped", view.reason.as_ref().map(|reason| format!("{reason}\n{next}")));
    } else {
        line(style_of(view.state), "because", view.reason.clone());
    }
    line(
        BUSY,
        "approved",
        view.approved.as_ref().map(|by| format!("{by}\n`noust-agent reject {name}` withdraws that.")),
    );
    let those = |is_held: fn(&TargetView) -> bool| {
        let held = targets.iter().filter(|target| target.identity.group.as_ref() == Some(name) && is_held(target));
        Some(some_of(held.map(|target| &target.identity.name))).filter(|names| !names.is_empty())
    };
    line(BUSY, "suspended", those(|target| !target.suspensions.is_empty()));
    line(BUSY, "pinned", those(|target| target.pin.is_some()));
    lines.join("\n")
}

fn members(members: &[MemberView]) -> String {
    let mut alike = BTreeMap::<_, Vec<&ConfigName>>::new();
    for MemberView { name, state, wave, progress, reason } in members {
        let reason = reason.as_deref().and_then(|reason| reason.lines().next());
        alike.entry((wave.is_none(), *wave, *progress, *state, reason)).or_default().push(name);
    }
    let rows = alike.into_iter().map(|((_, wave, progress, state, reason), names)| {
        vec![
            Cell::new(PLAIN, wave.map_or("-".into(), |wave| wave.to_string())),
            Cell::new(STRONG, some_of(names)),
            Cell::new(PLAIN, progress.map_or("-".into(), |progress| progress.as_str().replace('_', " "))),
            Cell::new(style_of(state), state.as_str().replace('_', " ")),
            Cell::new(FAINT, reason.unwrap_or_default()),
        ]
    });
    table(&["Wave", "Servers", "Rollout", "State", "Because"], rows.collect())
}
