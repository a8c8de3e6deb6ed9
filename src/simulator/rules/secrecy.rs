//! Which variables are masked. An approximation that agrees with Noust on ordinary names and values.

use std::collections::BTreeSet;

use serde::Serialize;

pub const MASK: &str = "***";

const FRAGMENTS: [&str; 4] = ["PASSWORD", "_PASS", "SECRET", "TOKEN"];
const WORDS: [&str; 6] = ["KEY", "APIKEY", "AUTH", "PASSWD", "CREDENTIAL", "CREDENTIALS"];
const BROWSER_PREFIXES: [&str; 5] = ["NEXT_PUBLIC_", "NUXT_PUBLIC_", "PUBLIC_", "REACT_APP_", "VITE_"];
const VENDOR_MARKS: [&str; 9] =
    ["sk_live_", "sk_test_", "whsec_", "ghp_", "github_pat_", "glpat-", "xoxb-", "noust_tok_", "PRIVATE KEY-----"];

#[derive(Serialize)]
pub struct Secrecy {
    pub secret: bool,
    reason: &'static str,
    marked: bool,
}

impl Secrecy {
    /// A mark is a decision of the operator or of Noust itself, and outranks the look of the name and the value.
    pub fn of(name: &str, value: &str, mark: Option<bool>) -> Self {
        let (secret, reason) = match mark {
            Some(true) => (true, "marked secret"),
            Some(false) => (false, "marked not secret"),
            None if has_url_password(value) => (true, "url credentials"),
            None if VENDOR_MARKS.iter().any(|mark| value.contains(mark)) => (true, "value: known format"),
            None if looks_random(value) => (true, "value: high entropy"),
            None if is_secret_name(name) && !is_meant_for_browsers(name) => (true, "name"),
            None => (false, "plain"),
        };
        Self { secret, reason, marked: mark.is_some() }
    }

    pub fn show<'a>(&self, value: &'a str, unmasked: bool) -> &'a str {
        if self.secret && !unmasked { MASK } else { value }
    }
}

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    FRAGMENTS.iter().any(|fragment| name.contains(fragment)) || name.split('_').any(|word| WORDS.contains(&word))
}

/// `None` unless it is a web address with a user.
pub fn mask_url_user(value: &str) -> Option<String> {
    let (scheme, rest) = value.split_once("://").filter(|(scheme, _)| ["http", "https"].contains(scheme))?;
    let (_, place) = rest.split_once('@').filter(|(user, _)| !user.contains('/'))?;
    Some(format!("{scheme}://{MASK}@{place}"))
}

fn is_meant_for_browsers(name: &str) -> bool {
    BROWSER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        && !["PASS", "TOKEN", "SECRET_KEY", "PRIVATE_KEY"].iter().any(|word| name.contains(word))
}

fn has_url_password(value: &str) -> bool {
    let mut authorities = value.split("://").skip(1).filter_map(|rest| rest.split(['/', '?', '#', ' ']).next());
    authorities.any(|authority| authority.split_once('@').is_some_and(|(user, _)| user.contains(':')))
}

fn looks_random(value: &str) -> bool {
    let is_prose_or_place = value.contains(char::is_whitespace) || value.contains("://") || value.starts_with('/');
    let classes: BTreeSet<_> = value.chars().map(|c| (c.is_lowercase(), c.is_uppercase(), c.is_numeric())).collect();
    value.len() >= 24 && !is_prose_or_place && classes.len() >= 3 && bits_per_character(value) >= 4.0
}

fn bits_per_character(value: &str) -> f64 {
    let length = value.chars().count() as f64;
    let shares = value.chars().collect::<BTreeSet<_>>().into_iter().map(|c| value.matches(c).count() as f64 / length);
    shares.map(|share| -share * share.log2()).sum()
}
