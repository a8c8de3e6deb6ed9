//! Which variables the server refuses in a declaration. Where this misses a secret's shape, the server still refuses.

use std::collections::BTreeMap;

use crate::documents::manifest;
use crate::model::secret::Secret;

/// Why a declaration cannot hold the variable.
pub fn refusal(name: &str, value: &Secret) -> Option<&'static str> {
    let text = value.expose();
    if manifest::is_reserved(name) {
        Some("Noust sets this variable itself: remove it")
    } else if text.contains(|c: char| c.is_ascii_control()) {
        Some("must be one line without tabs, or Noust refuses the declaration: move it to the manifest's `env`")
    } else if looks_secret(name, text) {
        Some("looks like a secret, which Noust refuses in a declaration: move it to the manifest's `env`")
    } else {
        None
    }
}

pub fn looks_secret(name: &str, text: &str) -> bool {
    names_a_secret(name) || has_a_password(text) || has_a_vendors_mark(text) || looks_random(text)
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let holds = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let is_for_browsers =
        ["NEXT_PUBLIC_", "NUXT_PUBLIC_", "PUBLIC_", "REACT_APP_", "VITE_"].iter().any(|start| name.starts_with(start));
    if (is_for_browsers || name.ends_with("PUBLIC_KEY")) && !holds(&["PASS", "TOKEN", "SECRET_KEY", "PRIVATE_KEY"]) {
        return false;
    }
    let words = ["PASSWD", "KEY", "APIKEY", "CREDENTIAL", "CREDENTIALS", "AUTH", "WEBHOOK"];
    holds(&["PASSWORD", "_PASS", "SECRET", "TOKEN"]) || name.split('_').any(|word| words.contains(&word))
}

fn has_a_password(text: &str) -> bool {
    text.split_whitespace().filter_map(|word| url::Url::parse(word).ok()).any(|url| url.password().is_some())
}

fn has_a_vendors_mark(text: &str) -> bool {
    let marks = ["sk_live_", "sk_test_", "whsec_", "ghp_", "github_pat_", "glpat-", "xoxb-", "noust_tok_"];
    marks.iter().any(|mark| text.starts_with(mark))
}

/// Long, of three kinds of character, and with four bits of surprise in each.
fn looks_random(text: &str) -> bool {
    let is_place = text.contains("://") || ["/", "./", "../", "~/"].iter().any(|start| text.starts_with(start));
    let is_identifier = text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let kinds: [fn(char) -> bool; 4] =
        [char::is_lowercase, char::is_uppercase, char::is_numeric, |c| !c.is_alphanumeric()];
    let length = text.chars().count();
    if length < 24 || is_place || is_identifier || kinds.into_iter().filter(|kind| text.contains(*kind)).count() < 3 {
        return false;
    }
    let mut shares = BTreeMap::<char, f64>::new();
    text.chars().for_each(|c| *shares.entry(c).or_default() += 1.0 / length as f64);
    shares.values().map(|share| -share * share.log2()).sum::<f64>() >= 4.0
}
