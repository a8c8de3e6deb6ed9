//! What was checked, and what came of it.

use std::fmt::Display;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use serde_json::json;

use crate::cli::console::{BAD, CAUTION, FAINT, GOOD, STRONG, counted, paint, say, say_json};
use crate::cli::{Error, Exit};
use crate::documents::yaml::keywords;
use crate::model::secret::printable;

/// As the alert `NoustTokenExpiring`.
const EXPIRY_WARNING: TimeDelta = TimeDelta::days(14);

keywords! {
    pub enum Area {
        Configuration = "configuration",
        State = "state",
        Credentials = "credentials",
        SecretStore = "secret_store",
        Repository = "repository",
        Forge = "forge",
        Server = "server",
        Token = "token",
        Commit = "commit",
        Signature = "signature",
        Manifest = "manifest",
        Secrets = "secrets",
        Plan = "plan",
    }
}

keywords! {
    pub enum CheckResult {
        Ok = "ok",
        Warning = "warning",
        Failed = "failed",
        Skipped = "skipped",
    }
}

/// There is no way to make a failure or a warning without its remedy.
#[derive(Serialize)]
pub struct Finding {
    status: CheckResult,
    message: String,
    remedy: Option<String>,
}

impl Finding {
    pub fn ok(message: impl Display) -> Self {
        Self::new(CheckResult::Ok, message, None)
    }

    pub fn skipped(reason: impl Display) -> Self {
        Self::new(CheckResult::Skipped, reason, None)
    }

    pub fn warning(message: impl Display, remedy: &str) -> Self {
        Self::new(CheckResult::Warning, message, Some(remedy))
    }

    pub fn failed(message: impl Display, remedy: &str) -> Self {
        Self::new(CheckResult::Failed, message, Some(remedy))
    }

    /// Of a token.
    pub fn expiry(end: DateTime<Utc>) -> Self {
        let message = format!("it expires at {}", end.format("%Y-%m-%d %H:%M UTC"));
        match end - Utc::now() < EXPIRY_WARNING {
            true => Self::warning(message, "replace it with a new one before then"),
            false => Self::ok(message),
        }
    }

    fn new(status: CheckResult, message: impl Display, remedy: Option<&str>) -> Self {
        Self { status, message: printable(&message.to_string()), remedy: remedy.map(printable) }
    }
}

#[derive(Serialize)]
struct Check {
    check: Area,
    subject: String,
    #[serde(flatten)]
    finding: Finding,
}

pub struct Report {
    as_json: bool,
    checks: Vec<Check>,
}

impl Report {
    pub fn new(as_json: bool) -> Self {
        Self { as_json, checks: Vec::new() }
    }

    /// Shown at once, because the next check may wait for a host that does not answer.
    pub fn add(&mut self, area: Area, subject: impl Display, finding: Finding) {
        let check = Check { check: area, subject: printable(&subject.to_string()), finding };
        if !self.as_json {
            // An output that cannot be written fails the conclusion.
            let _ = say(check.text());
        }
        self.checks.push(check);
    }

    pub fn conclude(self) -> Result<Exit, Error> {
        let count = |result| self.checks.iter().filter(|check| check.finding.status == result).count();
        let (failures, warnings) = (count(CheckResult::Failed), count(CheckResult::Warning));
        if self.as_json {
            say_json(&json!({ "ok": failures == 0, "checks": self.checks }))
        } else {
            say(format_args!("\n{}, {}.", counted(failures, "failure"), counted(warnings, "warning")))
        }?;
        Ok(if failures == 0 { Exit::Done } else { Exit::Failed })
    }
}

impl Check {
    fn text(&self) -> String {
        const NEXT_LINE: &str = "\n         ";
        let Finding { status, message, remedy } = &self.finding;
        let style = match status {
            CheckResult::Ok => GOOD,
            CheckResult::Warning => CAUTION,
            CheckResult::Failed => BAD,
            CheckResult::Skipped => FAINT,
        };
        let about = paint(STRONG, format_args!("{} {}:", self.check, self.subject));
        let remedy = remedy.as_ref().map(|remedy| format!("\n{} {remedy}", paint(style, "remedy:")));
        let text = format!("{}  {about} {message}{}", paint(style, format!("{status:7}")), remedy.unwrap_or_default());
        text.replace('\n', NEXT_LINE)
    }
}
