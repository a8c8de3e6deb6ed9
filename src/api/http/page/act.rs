//! What a person can do from the page: the right that each act takes, its button, and its command.

use askama::Template;
use askama::filters::HtmlSafe;
use serde::Deserialize;

use super::visit::{Visit, query};
use crate::config::Verb;
use crate::daemon::{Command, SyncRequest};
use crate::documents::yaml::keywords;
use crate::model::names::{ConfigName, FieldPath};
use crate::policy::target::Commands;

keywords! {
    pub enum Act {
        Approve = "approve",
        Reject = "reject",
        Sync = "sync",
        Retry = "retry",
        Accept = "accept",
        SkipSoak = "skip-soak",
        RetryToken = "retry-token",
        Suspend = "suspend",
        Resume = "resume",
        Pin = "pin",
        Unpin = "unpin",
        Restart = "restart",
        Redeploy = "redeploy",
        Release = "release",
        Destroy = "destroy",
    }
}

/// The parameters of a button, and the fields of a form. Empty is not given.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Particulars {
    pub application: String,
    pub digest: String,
    pub commit: String,
    pub resource: String,
    pub field: String,
    #[serde(rename = "for")]
    pub span: String,
    /// The application's name once more, typed by whoever destroys it.
    pub confirm: String,
    pub reason: String,
}

/// An act with what it is about.
#[derive(Clone)]
pub struct Offer {
    pub act: Act,
    pub particulars: Particulars,
}

/// It leads to a confirmation, and does nothing by itself.
#[derive(Template)]
#[template(ext = "html", source = r#"<a class="button {{ act }}" href="{{ href }}">{{ act.label() }}…</a>"#)]
pub struct Button {
    act: Act,
    href: String,
}

impl HtmlSafe for Button {}

impl Act {
    pub fn label(self) -> &'static str {
        match self {
            Self::Approve => "Approve",
            Self::Reject => "Reject",
            Self::Sync => "Sync",
            Self::Retry => "Retry",
            Self::Accept => "Accept",
            Self::SkipSoak => "Skip the soak",
            Self::RetryToken => "Retry the token",
            Self::Suspend => "Suspend",
            Self::Resume => "Resume",
            Self::Pin => "Pin",
            Self::Unpin => "Unpin",
            Self::Restart => "Restart",
            Self::Redeploy => "Redeploy",
            Self::Release => "Release",
            Self::Destroy => "Destroy",
        }
    }

    /// Only for what is offered: `control::execute` decides what is done.
    pub fn is_open_to(self, visit: &Visit, target: &ConfigName) -> bool {
        let verbs: &[Verb] = match self {
            Self::Approve => &[Verb::Approve],
            Self::Reject => &[Verb::Reject],
            Self::Sync | Self::Retry => &[Verb::Sync],
            Self::Accept | Self::SkipSoak | Self::RetryToken => &[Verb::Sync, Verb::Override],
            Self::Suspend | Self::Resume => &[Verb::Suspend],
            Self::Pin | Self::Unpin => &[Verb::Pin],
            Self::Restart => &[Verb::Restart],
            Self::Redeploy => &[Verb::Redeploy],
            Self::Release => &[Verb::Release],
            Self::Destroy => &[Verb::Destroy],
        };
        verbs.iter().all(|verb| visit.viewer.may(*verb, target))
    }

    pub fn with(self, particulars: Particulars) -> Offer {
        Offer { act: self, particulars }
    }

    pub fn plain(self) -> Offer {
        self.with(Particulars::default())
    }

    pub fn of_plan(self, digest: &str) -> Offer {
        self.with(Particulars { digest: digest.into(), ..Particulars::default() })
    }

    pub fn of_application(self, application: impl ToString) -> Offer {
        self.with(Particulars { application: application.to_string(), ..Particulars::default() })
    }

    pub fn of_resource(self, resource: impl ToString, field: &str) -> Offer {
        self.with(Particulars { resource: resource.to_string(), field: field.into(), ..Particulars::default() })
    }
}

impl Particulars {
    /// Those that a button chooses, and a form passes on.
    pub fn chosen(&self) -> [(&'static str, &str); 5] {
        [
            ("application", &self.application),
            ("digest", &self.digest),
            ("commit", &self.commit),
            ("resource", &self.resource),
            ("field", &self.field),
        ]
    }
}

impl Offer {
    /// `None` for a viewer who may not do it.
    pub fn button(&self, visit: &Visit, target: &ConfigName) -> Option<Button> {
        let href = || format!("{}/{}{}", visit.link(target), self.act, query(self.particulars.chosen()));
        self.act.is_open_to(visit, target).then(|| Button { act: self.act, href: href() })
    }

    /// Whether it has all that a button gives.
    pub fn is_complete(&self) -> bool {
        match self.act {
            Act::Restart | Act::Redeploy | Act::Destroy => !self.particulars.application.is_empty(),
            Act::Accept | Act::SkipSoak => !self.particulars.commit.is_empty(),
            Act::Release => !self.particulars.resource.is_empty(),
            _ => true,
        }
    }

    /// The error says what is wrong with the form.
    pub fn command(&self) -> Result<Command, String> {
        let Particulars { application, digest, commit, resource, field, span, confirm, .. } = self.particulars.clone();
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        Ok(match self.act {
            Act::Approve => Command::Approve { digest },
            Act::Reject => given(digest).map_or(Command::Reject, |digest| Command::RejectPlan { digest }),
            Act::Sync => Command::Sync(SyncRequest::default()),
            Act::Retry => Command::Sync(SyncRequest { retry: true, ..SyncRequest::default() }),
            Act::Accept => Command::Sync(SyncRequest { accept: Some(commit), ..SyncRequest::default() }),
            Act::SkipSoak => {
                Command::Sync(SyncRequest { skip_soak: true, commit: Some(commit), ..SyncRequest::default() })
            }
            Act::RetryToken => Command::Sync(SyncRequest { retry_token: true, ..SyncRequest::default() }),
            Act::Suspend => {
                let span = given(span).map(|span| humantime::parse_duration(&span)).transpose();
                let span = span.map_err(|_| "write the length of time like `30m` or `2h`, or leave it empty")?;
                Command::Suspend { application: given(application), span }
            }
            Act::Resume => Command::Resume { application: given(application) },
            Act::Pin => Command::Pin { commit: commit.trim().into() },
            Act::Unpin => Command::Unpin,
            Act::Restart => Command::Restart { application },
            Act::Redeploy => Command::Redeploy { application },
            Act::Release => Command::Release { resource, field: given(field).as_deref().map(FieldPath::from) },
            Act::Destroy if confirm.trim() == application => Command::Destroy { application },
            Act::Destroy => return Err(format!("nothing was destroyed: type `{application}` to confirm")),
        })
    }

    /// The same act in a shell on the agent's host. `None` for one that is offered only as a button.
    pub fn command_line(&self, commands: &Commands) -> Option<String> {
        let Particulars { application, digest, commit, .. } = &self.particulars;
        Some(match self.act {
            Act::Approve => commands.line("approve", &[digest]),
            Act::Retry => commands.line("sync", &["--retry"]),
            Act::Accept => commands.line("sync", &["--accept", commit]),
            Act::RetryToken => commands.line("sync", &["--retry-token"]),
            Act::Resume if !application.is_empty() => commands.line("resume", &["--app", application]),
            Act::Reject | Act::Sync | Act::Resume | Act::Unpin => commands.line(self.act.as_str(), &[]),
            Act::Restart | Act::Redeploy => commands.line(self.act.as_str(), &[application]),
            Act::SkipSoak | Act::Suspend | Act::Pin | Act::Release | Act::Destroy => return None,
        })
    }
}

pub fn buttons(visit: &Visit, target: &ConfigName, offers: impl IntoIterator<Item = Offer>) -> Vec<Button> {
    offers.into_iter().filter_map(|offer| offer.button(visit, target)).collect()
}
