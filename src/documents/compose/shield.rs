//! Keeps Jinja away from Noust's own references, which look the same.

use crate::documents::manifest::server_references;
use crate::documents::yaml;

/// Stands for the `{{` of one of them. No value can hold it.
const SHIELD: char = yaml::UNDECODED;

/// The text with Noust's own references hidden from Jinja, unless that leaves nothing to expand.
pub fn shield(text: &str) -> Option<String> {
    let is_jinja = |text: &str| text.contains("{{") || text.contains("{%");
    if !is_jinja(text) {
        return None;
    }
    let (mut shielded, mut done) = (String::new(), 0);
    for reference in server_references(text) {
        shielded.push_str(text.get(done..reference.offset)?);
        shielded.push(SHIELD);
        done = reference.offset + "{{".len();
    }
    shielded.push_str(&text[done..]);
    is_jinja(&shielded).then_some(shielded)
}

pub fn has_expression(text: &str) -> bool {
    shield(text).is_some_and(|shielded| shielded.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}")))
}

/// The text that expands to `text`.
pub fn escape(text: &str) -> String {
    let escape =
        |shielded: String| shielded.replace("{{", "{{ '{{' }}").replace("{%", "{{ '{%' }}").replace(SHIELD, "{{");
    shield(text).map_or_else(|| text.into(), escape)
}

pub fn unshield(text: &str) -> String {
    text.replace(SHIELD, "{{")
}
