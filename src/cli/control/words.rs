//! What a command for the daemon says of its reply.

use std::collections::BTreeSet;

use crate::api::control::{self, Reply};
use crate::cli::render;

pub fn text(command: &control::Command, reply: &Reply) -> String {
    use control::Command::*;
    let alone = reply.targets.iter().filter(|target| target.identity.group.is_none() || reply.groups.is_empty());
    let names = alone.map(|target| &*target.identity.name).chain(reply.groups.iter().map(|group| &*group.name));
    let names = names.collect::<Vec<_>>().join(", ");
    let status = render::status(&reply.targets, &reply.groups);
    let subject = |application: &Option<String>| {
        application.as_ref().map_or_else(|| names.clone(), |application| format!("{application} of {names}"))
    };
    let pin = reply.targets.iter().find_map(|target| Some((target, target.pin.as_ref()?.commit.id.short())));
    let still_held = || {
        let suspended = reply.targets.iter().flat_map(|target| &target.suspensions);
        let suspended = suspended.map(|left| format!("\nStill suspended: {}.", subject(&left.application)));
        BTreeSet::from_iter(suspended)
            .into_iter()
            .chain(pin.map(|(_, commit)| format!("\nStill pinned to {commit}: `unpin` ends that.")))
            .collect::<String>()
    };
    match command {
        Status if let Some(cluster) = reply.cluster.as_ref().filter(|cluster| cluster.is_connected()) => {
            format!("{status}\n\n{}", render::agents(cluster))
        }
        Status | WriteBack(_) => status,
        History { .. } => render::history(&reply.history),
        Sync(sync) if sync.wait.is_none() && sync.skip_soak => {
            format!("{status}\n\nThe commit skips its soak on {names}. Every other gate still applies.")
        }
        Sync(sync) if sync.wait.is_none() => format!("Asked for a sync of {names}. `--wait` waits for it."),
        Sync(_) if reply.live => format!("{status}\n\nThe commit is live."),
        Sync(_) if reply.unverified => {
            format!("{status}\n\nNothing is known to differ from the commit. The token may not compare its secrets.")
        }
        Sync(_) => {
            let at_pin =
                pin.filter(|(target, _)| target.live).map(|(_, commit)| format!("the target is at its pin, {commit}"));
            let obstacle = || {
                reply.targets.iter().find_map(|target| Some(target.not_live.as_ref()?.reason.lines().next()?.into()))
            };
            let soak = || {
                let deferring = reply.targets.iter().find(|target| target.soaking.is_some() && target.live)?;
                Some(deferring.waiting.last()?.message.lines().next()?.into())
            };
            let rollout = || reply.groups.iter().find_map(|group| Some(group.reason.as_ref()?.lines().next()?.into()));
            let reason = at_pin
                .or_else(rollout)
                .or_else(soak)
                .or_else(obstacle)
                .unwrap_or_else(|| "it has not been fetched".into());
            format!("{status}\n\nThe commit is not live: {}.", reason.trim_end_matches('.'))
        }
        Values => format!("{status}\n\n{}", reply.values.as_ref().map(render::values).unwrap_or_default()),
        Reject | RejectPlan { .. } if reply.was_idle => {
            format!("{names} has no approval to withdraw, and no plan that waits for one.")
        }
        Reject | RejectPlan { .. } if !reply.groups.is_empty() => {
            format!("{status}\n\nRejected: {names} begins no further server, and has no approval.")
        }
        Approve { .. } if !reply.groups.is_empty() => {
            format!(
                "Approved. Each server applies its plan in its turn: `noust-agent sync {names} --wait` waits for all."
            )
        }
        Reject | RejectPlan { .. } if reply.targets.iter().any(|target| target.rejected.is_some()) => {
            format!("Rejected the plan of {names}. It is not applied, unless someone approves it after all.")
        }
        Reject | RejectPlan { .. } => {
            format!("Withdrew the approval of {names}. What is left of its plan waits for another.")
        }
        Approve { .. } if reply.outcomes.is_empty() && reply.targets.iter().any(|target| target.approved.is_some()) => {
            format!("{status}\n\nThe approval is kept until nothing else holds the plan.")
        }
        Approve { .. } | Restart { .. } | Redeploy { .. } => {
            reply.outcomes.iter().map(|outcome| render::outcome(outcome) + "\n").collect::<String>() + "\n" + &status
        }
        Suspend { application, span } => {
            let end =
                span.map_or("until it is resumed".into(), |span| format!("for {}", humantime::format_duration(span)));
            format!(
                "Suspended {} {end}. Drift is still reported, and nothing is written. What is changed by hand meanwhile may be undone once it is resumed: commit what is to stay.",
                subject(application)
            )
        }
        Resume { application } if reply.was_idle => {
            format!("{} was not suspended.{}", subject(application), still_held())
        }
        Resume { application } => format!("Resumed {}.{}", subject(application), still_held()),
        Unpin if reply.was_idle => format!("{names} was not pinned.{}", still_held()),
        Pin { commit } => format!(
            "Pinned {names} to {commit}. What later commits added goes as its `prune` says: by default it stays."
        ),
        Owned => format!("{status}\n\n{}", render::owned(&reply.owned)),
        Release { resource, field } => {
            let field = field.as_ref().map(|field| format!("{field} of ")).unwrap_or_default();
            format!("Released {field}{resource}: it stays on the server when git no longer names it.")
        }
        Destroy { application } => format!(
            "Destroyed {application}, after the backup {}. Its databases and backups stay, and its cron jobs are off.",
            reply.backup.as_deref().unwrap_or_default()
        ),
        Unpin => format!("Unpinned {names}: it follows its reference again.{}", still_held()),
    }
}
