//! Names that are valid once built, so that no later step checks or escapes them again.

mod aws;
mod engine;
mod field;
mod git;
mod resource;
mod revision;
mod server;
mod server_url;
mod version_range;

pub use aws::{AwsName, AwsParameterName, AwsRegion, AwsRoleArn, AwsSecretName};
pub use engine::Engine;
pub use field::FieldPath;
pub use git::*;
pub use resource::{Place, ResourceId, Site};
pub use revision::Revision;
pub use server::ServerId;
pub use server_url::ServerUrl;
pub use version_range::VersionRange;

/// Text with a fixed form.
pub trait Name: std::str::FromStr<Err = String> {
    /// The form as a regular expression, for JSON Schemas.
    const PATTERN: &str;
    /// Whether a key left blank may stand for an omitted one.
    const MAY_BE_BLANK: bool = true;
}

macro_rules! name {
    ($(#[$doc:meta])* $type:ident: $expected:literal, $pattern:literal, $case:path, $valid:expr $(, $blank:literal)?) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[derive(borsh::BorshSerialize, borsh::BorshDeserialize)]
        #[serde(try_from = "String")]
        pub struct $type(std::sync::Arc<str>);

        impl Name for $type {
            const PATTERN: &str = $pattern;
            $(const MAY_BE_BLANK: bool = $blank;)?
        }

        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let text: String = $case(text.trim());
                let valid: fn(&str) -> bool = $valid;
                if valid(&text) { Ok(Self(text.into())) } else { Err(concat!("must be ", $expected).into()) }
            }
        }

        impl TryFrom<String> for $type {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl std::ops::Deref for $type {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $type {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}
use name;

name! {
    Domain: "a domain such as shop.example.com, without a scheme, port or path (international names in their xn-- form)",
    "^[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?$", str::to_ascii_lowercase,
    |text| text.len() <= 253 && text.split('.').all(|label| enclosed(label, 63, "-"))
}

name! {
    /// A team, a project or an environment.
    Slug: "1 to 40 letters, digits and inner hyphens",
    "^[A-Za-z0-9]([A-Za-z0-9-]{0,38}[A-Za-z0-9])?$", str::to_ascii_lowercase, |text| enclosed(text, 40, "-")
}

name! {
    NodeName: "the name of a server as `noust node list` shows it: up to 64 letters, digits, '.', '_' and '-'",
    "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$", str::to_owned, |text| led(text, 64, "._-")
}

name! {
    CronName: "up to 63 letters, digits, '.', '_' and '-', starting with a letter or digit",
    "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$", str::to_ascii_lowercase, |text| led(text, 63, "._-")
}

name! {
    VariableName: "a variable's name: letters, digits and '_', not starting with a digit",
    "^[A-Za-z_][A-Za-z0-9_]*$", str::to_owned,
    |text| !text.is_empty() && !text.starts_with(|c: char| c.is_ascii_digit()) && made_of(text, 1024, "_")
}

name! {
    /// Only its alphabet is checked here: the server says what it means.
    Calendar: "hourly, daily, weekly, monthly or a systemd calendar such as \"Mon..Fri 03:30\"",
    "^[A-Za-z0-9 :*,/.-]{1,100}$", str::to_owned, |text| !text.is_empty() && made_of(text, 100, " :*,/.-"), false
}

name! {
    LabelKey: "1 to 63 lower-case letters, digits and inner '.', '_' and '-'",
    "^[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?$", str::to_owned,
    |text| enclosed(text, 63, "._-") && !text.contains(|c: char| c.is_ascii_uppercase())
}

name! {
    LabelValue: "up to 63 letters, digits, '.', '_' and '-'",
    "^[A-Za-z0-9._-]{0,63}$", str::to_owned, |text| made_of(text, 63, "._-")
}

name! {
    /// A repository, server or target of the configuration. It becomes a label, a route and a folder.
    ConfigName: "up to 63 letters, digits, '.', '_' and '-', starting with a letter or digit",
    "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$", str::to_owned, |text| led(text, 63, "._-")
}

name! {
    /// What placeholders call an application or a database. It means nothing to the server.
    Id: "up to 63 letters, digits, '_' and '-', starting with a letter or digit", "^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$",
    str::to_owned, |text| led(text, 63, "_-")
}

name! {
    /// A file in a folder that someone else chooses.
    FileName: "a name of up to 100 letters, digits, '.', '_' and '-', starting with a letter or digit",
    "^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$", str::to_owned, |text| led(text, 100, "._-")
}

name! {
    /// Where an application finds a file: below its own folder, or anywhere in its container.
    FilePath: "a path such as config/app.json, with no empty, `.` or `..` part, `:` or `,`, and not a .env file", "^[^:,]+$",
    str::to_owned,
    |text| {
        let name = text.rsplit('/').next().unwrap_or_default();
        is_straight(text.strip_prefix('/').unwrap_or(text)) && !text.contains([':', ',']) && name != ".env" && !name.starts_with(".env.")
    }
}

name! {
    /// No part of it can step out of a granted prefix.
    VaultPath: "a path such as shop/production, with no empty, `.` or `..` part", "^.+$", without_outer_slashes,
    is_straight
}

name! {
    EngineVersion: "a version such as 17 or 8.0", r"^[0-9]+(\.[0-9]+)*$", str::to_owned,
    |text| text.len() <= 16 && text.split('.').all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
}

impl VaultPath {
    /// Where Vault mounts its store of keys and values.
    pub fn default_mount() -> Self {
        Self("secret".into())
    }
}

impl EngineVersion {
    /// 15 admits 15.4, and not 150.
    pub fn admits(&self, running: &str) -> bool {
        running.strip_prefix(&**self).is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
    }
}

impl Slug {
    /// The team and the project of an application that names none.
    pub fn default_owner() -> Self {
        Self("default".into())
    }

    /// The environment that every project starts with.
    pub fn production() -> Self {
        Self("production".into())
    }
}

impl Calendar {
    pub const NORMAL_DAILY: &str = "*-*-* 02:00:00";

    /// The server's own words, and what they stand for.
    pub const ALIASES: [(&str, &str); 4] = [
        ("hourly", "*-*-* *:00:00"),
        ("daily", Self::NORMAL_DAILY),
        ("weekly", "Mon *-*-* 02:00:00"),
        ("monthly", "*-*-01 02:00:00"),
    ];

    pub fn daily() -> Self {
        Self("daily".into())
    }
}

impl ConfigName {
    /// What everything is called when the daemon is set up by flags alone.
    pub fn unnamed() -> Self {
        Self("default".into())
    }
}

/// `*` in a pattern stands for any text, and case does not count.
pub fn matches_any(patterns: &[impl std::ops::Deref<Target = str>], name: &str) -> bool {
    patterns.iter().any(|pattern| wildmatch::WildMatch::new_case_insensitive(pattern).matches(name))
}

/// A relative path that goes nowhere but down.
fn is_straight(path: &str) -> bool {
    path.len() <= 1024
        && !path.contains(char::is_control)
        && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

fn without_outer_slashes(text: &str) -> String {
    text.trim_matches('/').to_owned()
}

fn made_of(text: &str, max: usize, punctuation: &str) -> bool {
    text.len() <= max && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Starts with a letter or a digit.
fn led(text: &str, max: usize, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && made_of(text, max, punctuation)
}

/// Starts and ends with a letter or a digit.
fn enclosed(text: &str, max: usize, punctuation: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_alphanumeric()) && led(text, max, punctuation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn domains_are_lower_cased_and_trimmed() {
        assert_eq!(&*" Shop.Example.COM ".parse::<Domain>().unwrap(), "shop.example.com");
    }

    #[test]
    fn no_name_can_leave_its_segment_of_a_url() {
        for text in ["", ".", "..", "a/b", "a?b", "a#b", "a b", "-a", "a%2f", "é"] {
            assert!(text.parse::<Domain>().is_err(), "{text:?}");
            assert!(text.parse::<Slug>().is_err(), "{text:?}");
            assert!(text.parse::<NodeName>().is_err(), "{text:?}");
            assert!(text.parse::<CronName>().is_err(), "{text:?}");
            assert!(text.parse::<ConfigName>().is_err(), "{text:?}");
        }
    }
}
