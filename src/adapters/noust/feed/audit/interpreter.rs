//! What each record of the audit log says that someone else may have changed.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use tokio::time::Instant;

use crate::adapters::noust::api::READ_MARK;
use crate::adapters::noust::feed::meaning;
use crate::adapters::noust::feed::own_events::{OwnRecords, Recorded};
use crate::adapters::noust::resources::access;
use crate::adapters::noust::{Api, ApiError};
use crate::model::names::Site;
use crate::plan::{Invalidation, Topic};

const COMMANDS_KEPT: usize = 64;

/// Only what names a thing. The rest can hold the value of a variable, and is never read into memory of ours.
#[derive(Deserialize)]
pub struct Record {
    pub seq: Option<u64>,
    timestamp: Option<String>,
    pub actor: Option<String>,
    category: Option<String>,
    pub action: String,
    result: String,
    resource: Option<String>,
    correlation_id: Option<String>,
    who: Option<Who>,
    details: Option<Details>,
}

#[derive(Deserialize)]
struct Who {
    kind: Option<String>,
}

#[derive(Deserialize)]
struct Details {
    arguments: Option<Arguments>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Arguments {
    Naming { domain: String },
    Other(serde::de::IgnoredAny),
}

impl Record {
    pub fn at(&self) -> Option<DateTime<Utc>> {
        self.timestamp.as_ref()?.parse().ok()
    }

    fn resource(&self) -> &str {
        self.resource.as_deref().unwrap_or_default()
    }

    fn mark(&self) -> &str {
        self.correlation_id.as_deref().unwrap_or_default()
    }

    fn has_succeeded(&self) -> bool {
        !self.result.starts_with("error")
    }

    /// A refusal changes nothing; a 500 can come after the damage.
    fn is_refusal(&self) -> bool {
        self.result.starts_with("error:4") || self.category.as_deref() == Some("denial")
    }

    fn is_change_by_the_server(&self) -> bool {
        self.who.as_ref().and_then(|who| who.kind.as_deref()) == Some("system")
            && self.category.as_deref() == Some("change")
    }
}

/// Reads the records of one site, oldest first.
pub struct Interpreter<'a> {
    site: &'a Site,
    /// What the log calls our token, if the server has told its name.
    own_actor: Option<String>,
    pub own_records: OwnRecords<'a>,
    /// A command names its application when it starts, and has changed it when it ends.
    commands: VecDeque<(String, String)>,
}

impl<'a> Interpreter<'a> {
    /// For the records that were written since then.
    pub async fn new(api: &'a Api, site: &'a Site, since: Option<Instant>) -> Result<Self, ApiError> {
        let own_actor = access::token_name(api, &Site::HERE).await?.map(|name| format!("token:{name}"));
        let own_records = OwnRecords::new(&api.client.own_events, since);
        Ok(Self { site, own_actor, own_records, commands: VecDeque::new() })
    }

    /// What someone else may have changed by it. `None` if that cannot be told.
    pub fn meaning_of(&mut self, record: &Record) -> Option<Vec<Invalidation>> {
        let nothing = Some(Vec::new());
        match record.action.as_str() {
            "cli.command.start" => {
                if let Some(Details { arguments: Some(Arguments::Naming { domain }) }) = &record.details {
                    self.commands.truncate(COMMANDS_KEPT - 1);
                    self.commands.push_front((record.mark().to_owned(), domain.clone()));
                }
                nothing
            }
            "cli.command" => {
                let started = self.commands.iter().find(|(mark, _)| mark == record.mark());
                meaning::of_command(self.site, record.resource(), started.and_then(|(_, domain)| domain.parse().ok()))
            }
            // Only this tells a write of variables from a dry run.
            "apps.env.update" if self.is_ours(record, "patch", true) => nothing,
            "apps.env.update" => meaning::of_route(self.site, record.resource()),
            "apps.source" if self.is_of_our_new_branch(record) => nothing,
            action if let Some(method) = action.strip_prefix("api.") => self.meaning_of_request(record, method),
            _ if record.is_change_by_the_server() => Some(meaning::of_own_doing(self.site, record.resource())),
            // The details of a call or a command that has a record of its own, or the machine's housekeeping.
            _ => nothing,
        }
    }

    fn meaning_of_request(&mut self, record: &Record, method: &str) -> Option<Vec<Invalidation>> {
        if self.is_ours(record, method, false) || record.is_refusal() {
            return Some(Vec::new());
        }
        // Were a dry run answered with one of ours, two agents would wake each other for ever.
        let may_be_dry_run = method == "patch" && record.has_succeeded();
        match meaning::variables_at(self.site, record.resource()).filter(|_| may_be_dry_run) {
            Some((site, _)) if site == *self.site => Some(Vec::new()),
            // Whether it wrote is in the node's own log, which may be closed to us.
            Some((node, domain)) if record.mark() == READ_MARK => {
                Some(vec![Invalidation::One(node, Topic::Variables(domain))])
            }
            _ => meaning::of_route(self.site, record.resource()),
        }
    }

    fn is_ours(&mut self, record: &Record, method: &str, is_detail: bool) -> bool {
        let (actor, own) = (record.actor.as_deref().unwrap_or_default(), self.own_actor.as_deref());
        let is_our_token =
            own.is_none_or(|own| if self.site.node().is_some() { is_on_behalf_of(actor, own) } else { actor == own });
        is_our_token && self.claim(record, method, record.resource(), is_detail)
    }

    /// The server files that as its own doing, with the mark of the request.
    fn is_of_our_new_branch(&mut self, record: &Record) -> bool {
        let route = record.resource().strip_prefix("app:").map(|domain| format!("/api/apps/{domain}/branch"));
        route.is_some_and(|route| self.claim(record, "patch", &route, true))
    }

    fn claim(&mut self, record: &Record, method: &str, route: &str, is_detail: bool) -> bool {
        let (path, mark) = match self.site.node() {
            None => (route.to_owned(), Some(record.mark())),
            Some(node) => (format!("/api/nodes/{node}{route}"), None),
        };
        let has_succeeded = record.has_succeeded();
        self.own_records.claim(&Recorded { method, path: &path, mark, has_succeeded, is_detail })
    }
}

/// A central tells its node for whom it acts, in at most 64 plain characters.
fn is_on_behalf_of(actor: &str, caller: &str) -> bool {
    let plain = |char: char| if char.is_ascii_alphanumeric() || "._:@+".contains(char) { char } else { '-' };
    actor.rsplit_once(" on behalf of ").is_some_and(|(_, told)| told.chars().eq(caller.chars().take(64).map(plain)))
}
