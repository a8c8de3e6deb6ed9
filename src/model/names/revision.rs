//! One exact version of an application's code.

use std::fmt;
use std::str::FromStr;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use super::{Name, made_of};

const DIGEST: &str = "sha256:";
/// The server tells no more of a release's commit.
const SHORTEST_COMMIT: usize = 7;

/// A commit, or the tag or digest of an image. Only the application tells which: a tag may look like a commit.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[serde(try_from = "String")]
pub struct Revision(Box<str>);

impl Revision {
    /// Whether it can name a commit, in full or abbreviated.
    pub fn is_commit(&self) -> bool {
        (SHORTEST_COMMIT..=64).contains(&self.len()) && self.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    pub fn is_digest(&self) -> bool {
        self.starts_with(DIGEST)
    }

    /// Whether both name one commit, as far as the shorter goes.
    pub fn is_same_commit(&self, other: &Self) -> bool {
        let mut digits = self.bytes().zip(other.bytes());
        self.is_commit() && other.is_commit() && digits.all(|(ours, theirs)| ours.eq_ignore_ascii_case(&theirs))
    }

    /// The reference to this revision of an image.
    pub fn of_image(&self, name: &str) -> String {
        format!("{name}{}{self}", if self.is_digest() { '@' } else { ':' })
    }

    /// Takes `name[:tag][@digest]` apart. A digest outweighs a tag.
    pub fn split_image(reference: &str) -> (&str, Option<Self>) {
        let (tagged, digest) = reference.split_once('@').unzip();
        let tagged = tagged.unwrap_or(reference);
        // A colon before the last slash is that of a registry's port.
        let (name, tag) = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unzip();
        (name.unwrap_or(tagged), digest.or(tag).and_then(|text| text.parse().ok()))
    }
}

impl Name for Revision {
    const PATTERN: &str = "^([A-Za-z0-9_][A-Za-z0-9_.-]{0,127}|sha256:[0-9a-f]{64})$";
    /// A value that went missing must not hand the code back to a branch.
    const MAY_BE_BLANK: bool = false;
}

impl FromStr for Revision {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_valid = match text.strip_prefix(DIGEST) {
            Some(hash) => hash.len() == 64 && hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')),
            None => !text.is_empty() && !text.starts_with(['.', '-']) && made_of(text, 128, "_.-"),
        };
        match is_valid {
            true => Ok(Self(text.into())),
            false => Err("must be the id of a commit, or an image's tag or `sha256:` digest".into()),
        }
    }
}

impl TryFrom<String> for Revision {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl std::ops::Deref for Revision {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn revision(text: &str) -> Revision {
        text.parse().unwrap()
    }

    #[test]
    fn a_commit_is_the_same_as_its_abbreviation_and_nothing_shorter() {
        let full = revision("4f2c9e0d6a51b7c38e9f10a2b4c6d8e0f1a3b5c7");
        for (text, is_same) in [("4f2c9e0", true), ("4F2C9E0D", true), ("4f2c9e", false), ("4f2c9e0e", false)] {
            assert_eq!([full.is_same_commit(&revision(text)), revision(text).is_same_commit(&full)], [is_same; 2]);
        }
    }

    #[test]
    fn a_reference_comes_apart_and_together() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (name, text) in [("shop", "1.2"), ("registry.test:5000/acme/shop", "v1"), ("acme/shop", &digest)] {
            assert_eq!(Revision::split_image(&revision(text).of_image(name)), (name, Some(revision(text))));
        }
        assert_eq!(Revision::split_image("registry.test:5000/shop"), ("registry.test:5000/shop", None));
        assert_eq!(Revision::split_image(&format!("shop:1@{digest}")), ("shop", Some(revision(&digest))));
    }

    #[test]
    fn refuses_what_is_neither() {
        for text in ["", "-a", ".a", "a/b", "a b", "HEAD~1", "sha256:abc", "a:b", &"a".repeat(129)] {
            assert!(text.parse::<Revision>().is_err(), "{text:?}");
        }
    }
}
