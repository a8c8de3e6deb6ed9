//! A notice as each kind of receiver takes it. In a chat that reads Markdown, all foreign text is in one code block.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use serde_json::json;
use sha2::Sha256;
use url::Url;

use super::teams;
use crate::model::secret::Secret;
use crate::policy::messages::{Notice, NoticeEvent, ReceiverKind};

/// Leaves room for the title and the command in Discord's 2,000 characters.
const SHORT_BODY_BYTES: usize = 1600;
/// Slack splits a message at 4,000 characters, and ntfy makes an attachment of one over 4,096 bytes.
const LONG_BODY_BYTES: usize = 3400;
const DISCORD_SUPPRESS_EMBEDS: u32 = 1 << 2;

pub enum Format {
    Slack,
    Discord,
    Teams,
    Ntfy,
    Json(Box<Hmac<Sha256>>),
}

impl Format {
    pub fn new(kind: ReceiverKind, secret: Option<&Secret>) -> Result<Self, String> {
        Ok(match kind {
            ReceiverKind::Slack => Self::Slack,
            ReceiverKind::Discord => Self::Discord,
            ReceiverKind::Teams => Self::Teams,
            ReceiverKind::Ntfy => Self::Ntfy,
            ReceiverKind::Json => Self::Json(Box::new(signing_key(secret.ok_or("it has no `secret` to sign with")?)?)),
        })
    }

    /// Where to post, given the address that the receiver handed out.
    pub fn address(&self, mut url: Url) -> Result<Url, String> {
        match self {
            Self::Discord => {
                // Without it, Discord answers before it has saved the message, and never tells of a failure.
                let others: Vec<_> = url.query_pairs().into_owned().filter(|(key, _)| key != "wait").collect();
                url.query_pairs_mut().clear().extend_pairs(others).append_pair("wait", "true");
            }
            Self::Teams => teams::check_address(&url)?,
            Self::Slack | Self::Ntfy | Self::Json(_) => {}
        }
        Ok(url)
    }

    pub fn between_posts(&self) -> Duration {
        match self {
            Self::Teams => teams::BETWEEN_POSTS,
            Self::Slack | Self::Discord | Self::Ntfy | Self::Json(_) => Duration::ZERO,
        }
    }

    pub fn fill(&self, request: RequestBuilder, id: &str, notice: &Notice, now: DateTime<Utc>) -> RequestBuilder {
        match self {
            Self::Slack => {
                let body = slack_body(notice);
                request.json(&json!({ "text": chat(notice, "*", &body), "unfurl_links": false, "unfurl_media": false }))
            }
            Self::Discord => request.json(&json!({
                "content": chat(notice, "**", &notice.body(SHORT_BODY_BYTES)),
                "allowed_mentions": { "parse": [] },
                "flags": DISCORD_SUPPRESS_EMBEDS,
            })),
            Self::Teams => request.json(&teams::message(notice)),
            Self::Ntfy => {
                let (priority, tag) = match notice.event {
                    NoticeEvent::Failed => ("high", "rotating_light"),
                    NoticeEvent::Drift => ("default", "warning"),
                    NoticeEvent::Approval => ("default", "hourglass"),
                    NoticeEvent::Applied | NoticeEvent::Recovered => ("low", "white_check_mark"),
                };
                let body = notice.body(LONG_BODY_BYTES) + notice.command.as_deref().unwrap_or_default();
                let request = request.header("title", notice.title()).header("priority", priority).header("tags", tag);
                request.header(CONTENT_TYPE, "text/plain; charset=utf-8").body(body)
            }
            Self::Json(key) => {
                let body = json!(notice).to_string();
                request
                    .header(CONTENT_TYPE, "application/json")
                    .header("webhook-id", id)
                    .header("webhook-timestamp", now.timestamp())
                    .header("webhook-signature", sign(key, id, now, &body))
                    .body(body)
            }
        }
    }
}

/// Slack and Mattermost read `<…>` as a mention or a link even in code, where only Slack would undo an escape.
fn slack_body(notice: &Notice) -> String {
    notice.body(LONG_BODY_BYTES).replace('<', "‹")
}

fn chat(notice: &Notice, bold: &str, body: &str) -> String {
    let mut text = format!("{bold}{}{bold}", notice.title());
    if !body.is_empty() {
        text += &format!("\n```\n{body}```");
    }
    if let Some(command) = &notice.command {
        text += &format!("\n`{command}`");
    }
    text
}

/// As Standard Webhooks writes a key, or else the text itself.
fn signing_key(secret: &Secret) -> Result<Hmac<Sha256>, String> {
    let key = match secret.expose().strip_prefix("whsec_") {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok().filter(|key| !key.is_empty()),
        None => Some(secret.expose().into()),
    };
    let key = key.ok_or("its `secret` starts with whsec_, so the rest must be base64")?;
    Hmac::new_from_slice(&key).map_err(|error| error.to_string())
}

fn sign(key: &Hmac<Sha256>, id: &str, now: DateTime<Utc>, body: &str) -> String {
    let mac = key.clone().chain_update(format!("{id}.{}.{body}", now.timestamp())).finalize();
    format!("v1,{}", BASE64_STANDARD.encode(mac.into_bytes()))
}
