//! The settings of a Docker Compose stack. The server passes on only the arguments that it knows.

use std::fmt;

use serde_json::{Value, json};

use super::Keys;
use super::command::{words, words_schema};
use super::forms::{ComposeFile, ComposeName, distinct};
use crate::documents::yaml::{FromYaml, Node, Reader, record};
use crate::model::names::VariableName;

const MAX_ARGUMENTS: usize = 40;

record! {
    pub struct Compose {
        /// The Compose file, from the repository's root.
        file: Option<ComposeFile>,
        /// The profiles that are switched on.
        profiles: Option<Names>,
        /// Arguments of `docker compose build`.
        build_args: Option<Arguments<false>>,
        /// Arguments of `docker compose up`.
        up_args: Option<Arguments<true>>,
        /// The services that are built and started; all by default.
        services: Option<Names>,
    }
}

impl Compose {
    pub(super) fn keys(&self) -> Keys {
        Keys::of(json!({
            "file": self.file, "profiles": self.profiles,
            "build_args": self.build_args.as_ref().map(|arguments| &arguments.0),
            "up_args": self.up_args.as_ref().map(|arguments| &arguments.0),
            "services": self.services,
        }))
    }
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Names(Vec<ComposeName>);

impl FromYaml for Names {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        distinct(node, reader, |text| text.split([',', ' ', '\n']).filter(|name| !name.is_empty()).collect()).map(Self)
    }

    fn schema() -> Value {
        words_schema()
    }
}

/// Of `up`, or else of `build`. A flag and its value are two words.
#[derive(Clone, PartialEq)]
pub struct Arguments<const UP: bool>(Vec<String>);

/// What a flag's value must be, and the test of that.
type Takes = Option<(&'static str, fn(&str) -> bool)>;

const SECONDS: Takes = Some(("1 to 3600 seconds", |value| matches!(value.parse(), Ok(1..=3600_u16))));

const BUILD_FLAGS: &[(&str, Takes)] = &[
    ("--pull", None),
    ("--no-cache", None),
    ("--quiet", None),
    ("-q", None),
    ("--with-dependencies", None),
    ("--build-arg", Some(("NAME=VALUE", is_assignment))),
    ("--progress", Some(("auto, plain, tty or quiet", |value| matches!(value, "auto" | "plain" | "tty" | "quiet")))),
];

const UP_FLAGS: &[(&str, Takes)] = &[
    ("--wait", None),
    ("--force-recreate", None),
    ("--no-deps", None),
    ("--renew-anon-volumes", None),
    ("-V", None),
    ("--always-recreate-deps", None),
    ("--wait-timeout", SECONDS),
    ("--timeout", SECONDS),
    ("-t", SECONDS),
    ("--scale", Some(("SERVICE=N, up to 50", is_scale))),
    ("--pull", Some(("always, missing or never", |value| matches!(value, "always" | "missing" | "never")))),
];

fn is_assignment(value: &str) -> bool {
    value.len() <= 512 && value.split_once('=').is_some_and(|(name, _)| name.parse::<VariableName>().is_ok())
}

fn is_scale(value: &str) -> bool {
    let (service, count) = value.split_once('=').unwrap_or_default();
    service.parse::<ComposeName>().is_ok() && matches!(count.parse(), Ok(0..=50_u8))
}

fn normal_form(words: &[String], flags: &[(&str, Takes)]) -> Result<Vec<String>, String> {
    let unknown = || format!("may hold only {}", flags.iter().map(|(flag, _)| *flag).collect::<Vec<_>>().join(", "));
    let (mut normal, mut rest) = (Vec::new(), words.iter().map(String::as_str));
    while let Some(word) = rest.next() {
        let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
        normal.push(flag.to_owned());
        match flags.iter().find(|(known, _)| *known == flag).ok_or_else(unknown)?.1 {
            None if attached.is_none() => {}
            None => return Err(format!("{flag} takes no value")),
            Some((expected, accepts)) => {
                let value = attached.or_else(|| rest.next()).filter(|value| accepts(value));
                normal.push(value.ok_or_else(|| format!("{flag} takes {expected}"))?.to_owned());
            }
        }
    }
    if normal.len() > MAX_ARGUMENTS {
        return Err(format!("has {} words, and the limit is {MAX_ARGUMENTS}", normal.len()));
    }
    Ok(normal)
}

impl<const UP: bool> FromYaml for Arguments<UP> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match normal_form(&words(node, reader)?, if UP { UP_FLAGS } else { BUILD_FLAGS }) {
            Ok(words) => Some(Self(words)),
            Err(fault) => reader.refuse(node, fault),
        }
    }

    fn schema() -> Value {
        words_schema()
    }
}

/// A build argument may be a password.
impl<const UP: bool> fmt::Debug for Arguments<UP> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Arguments(..)")
    }
}
