//! Whether each server answers, is of a known version, and takes its token.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::report::{Area, Finding, Report};
use super::{abilities, refusals};
use crate::adapters::noust::{Api, ApiError, Cause, Client, NoustVersion};
use crate::daemon::ResolvedConfig;
use crate::model::names::{ConfigName, Site};
use crate::plan::{Query, Topic};

const NEW_TOKEN: &str = "make a new one with `noust token create`, and put it where the configuration says";

/// One address and one token, which several names may share.
struct Access<'a> {
    client: &'a Arc<Client>,
    names: BTreeSet<ConfigName>,
    applies: bool,
}

/// Gives the servers that can be read.
pub async fn examine_all(resolved: &ResolvedConfig, retry_token: bool, report: &mut Report) -> BTreeSet<ConfigName> {
    let mut readable = BTreeSet::new();
    let mut have_refused = Vec::new();
    for Access { client, names, applies } in accesses(resolved) {
        let subject = names.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let (endpoint, daemon_gave_up) = (&client.endpoint, client.is_token_refused());
        if !retry_token && (daemon_gave_up || refusals::is_noted(endpoint)) {
            let remedy = format!("{NEW_TOKEN}; if this one is good again, add --retry-token");
            report.add(
                Area::Token,
                subject,
                Finding::failed("it was refused before, so it was not sent again", &remedy),
            );
            continue;
        }
        if have_refused.contains(&&endpoint.url) {
            let reason = "its server has just refused another token, and five refusals lock this host out";
            report.add(Area::Token, subject, Finding::skipped(reason));
            continue;
        }
        client.set_token_refused(false);
        let api = Api::reading(client.clone());
        match greet(&api).await {
            Ok(version) => {
                refusals::forget(endpoint);
                report.add(Area::Server, &subject, judge_version(version.as_deref()));
                if daemon_gave_up {
                    let message = "it is good again, but the agent still remembers its refusal";
                    report.add(Area::Token, &subject, Finding::failed(message, "run `noust-agent sync --retry-token`"));
                }
                abilities::examine(&api, applies, &subject, report).await;
                readable.extend(names);
            }
            Err(error) if error.cause == Cause::TokenRefused => {
                have_refused.push(&endpoint.url);
                let remedy = match refusals::note(endpoint) {
                    Ok(()) => NEW_TOKEN.into(),
                    Err(error) => {
                        format!("{NEW_TOKEN}, before you run this again: the refusal was not noted ({error})")
                    }
                };
                report.add(Area::Token, subject, Finding::failed(error, &remedy));
            }
            Err(error) => report.add(Area::Server, subject, Finding::failed(&error, remedy_for(&error))),
        }
    }
    let is_used = |name: &&ConfigName| resolved.targets.values().any(|target| target.identity.server == **name);
    for name in resolved.config.servers.keys().filter(|name| !is_used(name)) {
        report.add(Area::Server, name, Finding::skipped("no target uses it"));
    }
    readable
}

fn accesses(resolved: &ResolvedConfig) -> Vec<Access<'_>> {
    let mut accesses: Vec<Access> = Vec::new();
    for target in resolved.targets.values() {
        let (name, applies) = (target.identity.server.clone(), target.config.applies());
        match accesses.iter_mut().find(|access| Arc::ptr_eq(access.client, &target.client)) {
            Some(access) => {
                access.names.insert(name);
                access.applies |= applies;
            }
            None => accesses.push(Access { client: &target.client, names: [name].into(), applies }),
        }
    }
    accesses
}

/// One call at a time, so that a bad token is refused once.
async fn greet(api: &Api) -> Result<Option<String>, ApiError> {
    api.read(&Query { site: Site::HERE, topic: Topic::Permissions }).await?;
    api.version().await
}

fn judge_version(version: Option<&str>) -> Finding {
    const TESTED: NoustVersion = NoustVersion::TESTED;
    const NEWEST: NoustVersion = NoustVersion::NEWEST_KNOWN;
    let found = format!("Noust {}", version.unwrap_or("of an unknown version"));
    match version.and_then(NoustVersion::parse) {
        Some(TESTED) => Finding::ok(found),
        Some(older) if older < TESTED => Finding::failed(found, &format!("upgrade the server to Noust {TESTED}")),
        Some(known) if known <= NEWEST => Finding::ok(format!("{found}, which this agent knows from its notes alone")),
        _ => Finding::warning(
            format!("{found}, where this agent knows Noust {TESTED} to {NEWEST}"),
            "upgrade noust-agent, or keep to `apply: never` or `approve`",
        ),
    }
}

pub fn remedy_for(error: &ApiError) -> &'static str {
    match error.cause {
        Cause::TokenRefused => NEW_TOKEN,
        Cause::Busy => "wait for the rate limit or the lock-out to end; a lock-out lasts 15 minutes",
        Cause::Forbidden => "let this host's address and this token in, in Noust's settings and in any proxy before it",
        Cause::Unreachable => {
            "check `url`, the network, and that the console runs; name a private authority in `ca_file`"
        }
        Cause::Interrupted | Cause::NotFound | Cause::Refused => "check that `url` is the address of a Noust console",
        Cause::Held { .. } | Cause::Rejected { .. } => "see `noust approval list` on the server",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_server_fails_and_a_newer_or_unknown_one_warns() {
        let known = [(Some("4.0.0"), "ok"), (Some("4.4.2rc1"), "ok"), (Some("3.9.1"), "failed")];
        let newer = [Some("4.5.0"), Some("4.10"), Some("10.0"), None].map(|version| (version, "warning"));
        for (version, status) in known.into_iter().chain(newer) {
            assert_eq!(serde_json::json!(judge_version(version))["status"], status, "{version:?}");
        }
    }
}
