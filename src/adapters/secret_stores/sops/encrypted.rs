//! What can be told of a sops file without opening it.

use crate::adapters::secret_stores::SecretError;
use crate::adapters::secret_stores::document::{self, AS_A_NUMBER, Keys};
use crate::documents::yaml::{Entry, Node, Reader};

const NOT_SOPS: &str = "is not in a YAML or JSON file that sops encrypted: \
    make one with `sops encrypt --age RECIPIENT --output-type yaml FILE`";
const SEVERAL_DOCUMENTS: &str =
    "is in a file with several YAML documents: remove the `---` between them with `sops edit`, or give each a file";
const OTHER_RECIPIENTS: &str =
    "is in a file with recipients other than age, which is never opened: see `sops updatekeys`";
const AS_A_TIME: &str = "is stored as a time, which sops spells in its own way: store it in quotes";

/// A file whose recipients are all age.
pub struct Encrypted(Node);

impl Encrypted {
    pub fn parse(text: &str) -> Result<Self, SecretError> {
        let invalid = |reason: &str| SecretError::Invalid(reason.into());
        // Readers of YAML disagree on whether these end a line, and so on what the file says.
        if text.contains(['\u{85}', '\u{2028}', '\u{2029}', '\0']) {
            return Err(invalid(NOT_SOPS));
        }
        let mut reader = Reader::new();
        let tree = reader.open("", text.as_bytes());
        let (tree, _) = reader.finish(tree).map_err(|_| {
            // sops gives each document its own copy of this section.
            let documents = text.lines().filter(|line| *line == "sops:").count();
            invalid(if documents > 1 { SEVERAL_DOCUMENTS } else { NOT_SOPS })
        })?;
        // Go reads the keys of JSON in any case.
        let mut sections = tree.entries().iter().filter(|entry| entry.key.to_uppercase() == "SOPS");
        match (sections.next(), sections.next()) {
            (Some(metadata), None) if is_for_age_alone(&metadata.value) => Ok(Self(tree)),
            (Some(_), None) => Err(SecretError::Denied(OTHER_RECIPIENTS.into())),
            _ => Err(invalid(NOT_SOPS)),
        }
    }

    /// sops keeps a number or a time of YAML by its meaning: `1.0` comes back as `1`. Only its mark of the type tells.
    pub fn refuse_respelled(&self, keys: &mut Keys) {
        refuse_respelled(&self.0, keys);
    }
}

fn refuse_respelled(mapping: &Node, keys: &mut Keys) {
    for Entry { key, value, .. } in mapping.entries() {
        let kind = value.text().and_then(|text| text.strip_prefix("ENC[")?.rsplit_once(",type:")).map(|(_, kind)| kind);
        match (keys.entry_mut(key), kind) {
            (Some(document::Entry::Nested(below)), _) => refuse_respelled(value, below),
            (Some(entry), Some("float]")) => *entry = document::Entry::Unusable(AS_A_NUMBER),
            (Some(entry), Some("time]")) => *entry = document::Entry::Unusable(AS_A_TIME),
            _ => {}
        }
    }
}

fn is_for_age_alone(metadata: &Node) -> bool {
    const HARMLESS: [&str; 5] = ["age", "lastmodified", "mac", "mac_only_encrypted", "version"];
    let groups = metadata.get("key_groups").map_or(&[][..], Node::items);
    let is_harmless = |Entry { key, value, .. }: &Entry| {
        let is_selection = key.ends_with("_suffix") || key.ends_with("_regex") || &**key == "shamir_threshold";
        HARMLESS.contains(&&**key) || (is_selection && value.text().is_some()) || value.is_empty_section()
    };
    let own = metadata.entries().iter().filter(|entry| &*entry.key != "key_groups");
    own.chain(groups.iter().flat_map(Node::entries)).all(is_harmless)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_recipients(text: &str) -> Result<(), String> {
        Encrypted::parse(text).map(drop).map_err(|error| error.to_string())
    }

    #[test]
    fn only_a_file_whose_recipients_are_all_age_is_opened() {
        let age = "age: [{recipient: age1x, enc: x}], mac: x, unencrypted_suffix: _x";
        for harmless in ["kms: [], pgp: null", "key_groups: [{age: [{recipient: age1y}], hc_vault: []}]"] {
            assert_eq!(check_recipients(&format!("sops: {{{age}, {harmless}}}")), Ok(()));
        }
        let vault = "hc_vault: [{vault_address: 'http://127.0.0.1:1'}]";
        for other in [vault, "a_new_service: [{}]", &format!("key_groups: [{{{vault}}}]"), &format!("<<: {{{vault}}}")]
        {
            assert!(check_recipients(&format!("sops: {{{age}, {other}}}")).unwrap_err().contains("other than age"));
        }
        for second in ["SOPS: {}", "ſopſ: {}", "sops: {}", "---\nsops: {}", "# \u{85}x: y"] {
            assert!(check_recipients(&format!("sops: {{{age}}}\n{second}")).is_err(), "{second}");
        }
        assert!(check_recipients("plain: text").is_err());
    }
}
