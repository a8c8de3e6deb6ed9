//! Which names are well formed.

use crate::simulator::wire::Refusal;

/// A domain in lower case.
pub fn domain(text: &str) -> Result<String, Refusal> {
    let domain = text.trim().to_lowercase();
    if domain.len() <= 253 && domain.split('.').all(|label| is_word(label, 63, "-")) {
        return Ok(domain);
    }
    Err(Refusal::new(400, "domainerror", format!("'{text}' is not a domain name")))
}

/// The slug that was given, or else one made from the name.
pub fn slug(given: Option<String>, name: &str) -> Result<String, Refusal> {
    let slug = given.unwrap_or_else(|| name.trim().replace(' ', "-")).to_lowercase();
    if is_word(&slug, 40, "-") { Ok(slug) } else { Err(Refusal::invalid("That is not a slug").blaming("slug")) }
}

/// An application's name in units, directories and accounts.
pub fn unit(domain: &str) -> String {
    domain.replace('.', "-")
}

pub fn is_label_key(text: &str) -> bool {
    is_word(text, 63, "._-")
}

pub fn is_cron_job(text: &str) -> bool {
    text.len() <= 63 && is_word(text.trim_end_matches(['.', '_', '-']), 63, "._-")
}

pub fn is_variable(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Lower-case letters and digits, with `inner` punctuation allowed between them.
fn is_word(text: &str, longest: usize, inner: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= longest
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || inner.contains(c))
}
