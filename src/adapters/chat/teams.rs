//! A notice as an Adaptive Card, for the webhook of a workflow in Microsoft Teams.

use std::time::Duration;

use serde_json::{Value, json};
use url::Url;

use crate::policy::messages::{Notice, NoticeEvent};

/// Teams throttles more than four requests in a second.
pub const BETWEEN_POSTS: Duration = Duration::from_millis(300);

/// These two keep a message well below 28 KB. A workflow answers 202 to a larger one, and then fails to post it.
const BODY_BYTES: usize = 3400;
const MAX_LINES: usize = 32;

/// The first that has rich text. Workflows refuse the newest ones.
const CARD_VERSION: &str = "1.2";

pub fn check_address(url: &Url) -> Result<(), &'static str> {
    match url.host_str() {
        Some(host) if host.ends_with(".webhook.office.com") || host == "outlook.office.com" => {
            Err("its `url` is that of an Office 365 connector, which Microsoft has retired; \
                 make a webhook with the Workflows app of Teams")
        }
        _ => Ok(()),
    }
}

pub fn message(notice: &Notice) -> Value {
    let color = match notice.event {
        NoticeEvent::Failed => "Attention",
        NoticeEvent::Drift | NoticeEvent::Approval => "Warning",
        NoticeEvent::Applied | NoticeEvent::Recovered => "Good",
    };
    let title = json!({ "type": "TextRun", "text": notice.title(), "weight": "Bolder", "color": color });
    let mut blocks = vec![block(title, "None")];
    // A block for each line, since the clients of Teams do not agree on line ends.
    let body = notice.body(BODY_BYTES);
    let lines = body.trim_end().splitn(MAX_LINES, '\n').filter(|line| !line.is_empty());
    blocks.extend(lines.map(|line| block(monospace(&literal(line)), "None")));
    blocks.extend(notice.command.iter().map(|command| block(monospace(command), "Medium")));
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": CARD_VERSION,
        "msteams": { "width": "Full" },
        "body": blocks,
    });
    json!({
        "type": "message",
        "attachments": [{ "contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card }],
    })
}

/// Unlike a `TextBlock`, it is not read as Markdown.
fn block(run: Value, spacing: &str) -> Value {
    json!({ "type": "RichTextBlock", "spacing": spacing, "inlines": [run] })
}

fn monospace(text: &str) -> Value {
    json!({ "type": "TextRun", "text": text, "fontType": "Monospace" })
}

/// Breaks up what is still read without Markdown: `<at>` as a mention, `{{DATE(…)}}` as a date, an address as a link.
fn literal(line: &str) -> String {
    line.replace('\n', " ").replace('<', "‹").replace("{{", "{\u{200b}{\u{200b}").replace("://", ":\u{200b}//")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::messages::NoticedChange;

    #[test]
    fn only_the_address_of_a_retired_connector_is_refused() {
        let check = |url: &str| check_address(&url.parse().unwrap());
        assert!(check("https://acme.webhook.office.com/webhookb2/x").unwrap_err().contains("Workflows"));
        assert_eq!(check("https://acme.environment.api.powerplatform.com/workflows/x?sig=y"), Ok(()));
    }

    #[test]
    fn nothing_is_left_that_teams_would_interpret() {
        let line = literal("<at>Ada</at> {{{DATE(2030-01-01T00:00:00Z)}} https://evil.test");
        assert!(["<", "{{", "://"].iter().all(|markup| !line.contains(markup)), "{line}");
        assert_eq!(line.replace('\u{200b}', ""), "‹at>Ada‹/at> {{{DATE(2030-01-01T00:00:00Z)}} https://evil.test");
    }

    #[test]
    fn no_text_makes_a_message_too_large() {
        let notice = json!({
            "event": "failed", "target": "main", "server": "prod", "at": "2030-01-01T00:00:00Z",
            "changes": [], "more_changes": 0,
        });
        let mut notice: Notice = serde_json::from_value(notice).unwrap();
        for summary in [String::new(), "{".repeat(100), "\"".repeat(400), "<".repeat(100)] {
            let change =
                NoticedChange { kind: "k".into(), resource: "r".into(), node: None, summary, changed_by: vec![] };
            notice.changes = vec![change; 2000];
            let text = message(&notice).to_string();
            assert!(text.len() < 20_000 && text.contains(" more\""), "{} bytes: {text}", text.len());
        }
    }
}
