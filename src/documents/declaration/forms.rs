//! Single values, each kept as the server stores it, so that equal values compare equal.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::documents::yaml::{Content, FromYaml, Node, Reader};
use crate::model::secret::Secret;

/// A section that says something even when it is empty: `tasks: []` is "none", not "leave them alone".
#[derive(Debug, Clone, PartialEq)]
pub struct Stated<T>(T);

impl<T> Deref for Stated<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: FromYaml> FromYaml for Stated<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        T::read(node, reader).map(Self)
    }

    fn schema() -> Value {
        T::schema()
    }
}

/// A block that the server accepts in a declaration and neither checks nor applies.
#[derive(Debug, Clone, PartialEq)]
pub struct Unjudged;

impl FromYaml for Unjudged {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match node.content {
            Content::Map(_) => Some(Self),
            _ => reader.refuse(node, "must be a mapping of `key: value` lines"),
        }
    }

    fn schema() -> Value {
        json!({ "type": "object" })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct VariableValue(pub Secret);

impl FromYaml for VariableValue {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| Ok(Self(Secret::new(text))))
    }

    fn schema() -> Value {
        json!({ "type": ["string", "number", "boolean"] })
    }
}

/// Declares text that a function checks and brings into its normal form.
macro_rules! form {
    ($(#[$doc:meta])* $type:ident: $expected:literal, $normal:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, serde::Serialize)]
        pub struct $type(pub String);

        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let normal: fn(&str) -> Option<String> = $normal;
                normal(text.trim()).map(Self).ok_or_else(|| concat!("must be ", $expected).into())
            }
        }

        impl FromYaml for $type {
            fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
                reader.parse(node, str::parse)
            }

            fn schema() -> Value {
                json!({ "type": "string" })
            }
        }
    };
}

form! {
    HealthPath: "a path such as /healthz, with one leading slash and only visible ASCII characters",
    |text| {
        let is_local = text.starts_with('/') && !text.starts_with("//");
        (is_local && text.len() <= 1024 && text.chars().all(|c| c.is_ascii_graphic())).then(|| text.into())
    }
}

form! {
    /// Empty for the repository's root.
    Folder: "a folder inside the repository, without `..`, named with letters, digits and . _ - @ + ~ =",
    |text| {
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-@+~=".contains(c));
        inside(text).filter(|path| is_plain && !text.starts_with('~') && path.len() <= 200)
    }
}

form! {
    /// Empty for the one that Compose finds by itself.
    ComposeFile: "a path inside the repository, without `..` or a leading slash", inside
}

form! {
    WorkingFolder: "a folder, named without `..`",
    |text| (!text.is_empty() && !climbs(text)).then(|| text.into())
}

form! {
    Runtime: "node, python or php with a version, lts or latest, such as node@22",
    |text| {
        let text = text.to_ascii_lowercase();
        let (language, version) = text.split_once('@')?;
        let (language, version) = (language.trim().replace("nodejs", "node"), version.trim());
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let is_pin = matches!(version, "lts" | "latest") || version.splitn(3, '.').all(is_number);
        (is_pin && matches!(&*language, "node" | "python" | "php")).then(|| format!("{language}@{version}"))
    }
}

form! {
    Lfs: "auto, on or off",
    |text| match &*text.to_ascii_lowercase() {
        "auto" => Some("auto".into()),
        "on" | "true" | "yes" => Some("on".into()),
        "off" | "false" | "no" => Some("off".into()),
        _ => None,
    }
}

form! {
    /// Of a Compose service or profile.
    ComposeName: "a name of letters, digits, '.', '_' and '-', starting with a letter or digit",
    |text| {
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        (is_plain && text.len() <= 128 && text.starts_with(char::is_alphanumeric)).then(|| text.into())
    }
}

form! {
    WatchPath: "a glob of up to 300 characters inside the repository, such as apps/web/** or !docs/**",
    |text| {
        let (sign, glob) = text.strip_prefix('!').map_or(("", text), |glob| ("!", glob.trim()));
        let glob = glob.trim_start_matches('/');
        let is_plain = !glob.contains(|c: char| c == '\\' || c.is_control()) && !climbs(glob);
        (is_plain && (1..=300).contains(&glob.chars().count())).then(|| format!("{sign}{glob}"))
    }
}

/// Reads a list, or one text that `split` takes apart, and drops repeats.
pub fn distinct<T: std::str::FromStr<Err = String> + PartialEq>(
    node: &Node,
    reader: &mut Reader,
    split: fn(&str) -> Vec<&str>,
) -> Option<Vec<T>> {
    let items = match &node.content {
        Content::List(items) => items,
        _ => std::slice::from_ref(node),
    };
    let mut distinct = Vec::new();
    for item in items {
        let values: Vec<T> = reader.parse(item, |text| split(text).into_iter().map(str::parse).collect())?;
        for value in values {
            if !distinct.contains(&value) {
                distinct.push(value);
            }
        }
    }
    Some(distinct)
}

fn climbs(path: &str) -> bool {
    path.split('/').any(|part| part == "..")
}

fn inside(path: &str) -> Option<String> {
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    (!path.starts_with('/') && !climbs(path) && !path.contains(char::is_control)).then(|| parts.join("/"))
}
