//! The blocks that only a declaration can say, in one form for the file and for the server's export of it.

use std::fmt;

use serde_json::{Map, Value, json};

use super::Declaration;
use super::command::{Command, words_schema};
use super::forms::{ComposeName, Folder, Lfs, Runtime, WatchPath, WorkingFolder, distinct};
use crate::documents::yaml::{FromYaml, Int, List, Located, Node, Reader, record};

const DEFAULT_HOOK_SECONDS: u32 = 600;
const MAX_WATCH_PATHS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Block {
    Source,
    Compose,
    Build,
    Hooks,
}

impl Block {
    pub const ALL: [Self; 4] = [Self::Source, Self::Compose, Self::Build, Self::Hooks];

    /// Whether a key that is left out is removed from the server, rather than left alone.
    pub fn is_replaced_whole(self) -> bool {
        matches!(self, Self::Build | Self::Hooks)
    }

    /// What an export means by leaving a key out.
    pub fn defaults(self) -> Keys {
        Keys::of(match self {
            Self::Source => {
                json!({ "submodules": true, "lfs": "auto", "shallow": true, "watch_paths": [], "skip_markers": true })
            }
            Self::Compose => json!({ "file": "", "profiles": [], "build_args": [], "up_args": [], "services": [] }),
            Self::Build | Self::Hooks => Value::Null,
        })
    }
}

/// Every key of a block in its normal form, and null for one that is not set.
#[derive(Clone, Default, PartialEq)]
pub struct Keys(pub Map<String, Value>);

impl Keys {
    pub(super) fn of(mapping: Value) -> Self {
        if let Value::Object(keys) = mapping { Self(keys) } else { Self::default() }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub fn without_nulls(mut self) -> Value {
        self.0.retain(|_, value| !value.is_null());
        self.0.into()
    }
}

/// Commands are among them.
impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keys(..)")
    }
}

impl Declaration {
    pub fn block(&self, block: Block) -> Option<Keys> {
        match block {
            Block::Source => self.source.as_ref().map(SourceOptions::keys),
            Block::Compose => self.compose.as_ref().map(|compose| compose.keys()),
            Block::Build => self.build.as_ref().map(|build| build.keys()),
            Block::Hooks => self.hooks.as_ref().map(|hooks| hooks.keys()),
        }
    }
}

record! {
    pub struct SourceOptions {
        /// Whether submodules are fetched.
        submodules: Option<bool>,
        /// Whether Git LFS files are fetched: auto, on or off.
        lfs: Option<Lfs>,
        /// Whether only the newest commit is fetched.
        shallow: Option<bool>,
        /// Globs: only a push that touches one of them deploys. A leading ! excludes.
        watch_paths: Option<WatchPaths>,
        /// Whether a commit's message can ask not to be deployed.
        skip_markers: Option<bool>,
    }
}

impl SourceOptions {
    pub(super) fn keys(&self) -> Keys {
        Keys::of(json!({
            "submodules": self.submodules, "lfs": self.lfs, "shallow": self.shallow,
            "watch_paths": self.watch_paths, "skip_markers": self.skip_markers,
        }))
    }
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct WatchPaths(Vec<WatchPath>);

impl FromYaml for WatchPaths {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let paths = distinct(node, reader, |text| {
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
        })?;
        if paths.len() > MAX_WATCH_PATHS {
            return reader.refuse(node, format!("has {} entries, and the limit is {MAX_WATCH_PATHS}", paths.len()));
        }
        Some(Self(paths))
    }

    fn schema() -> Value {
        words_schema()
    }
}

record! {
    pub struct Build {
        /// The folder of the repository that the project lives in.
        base_directory: Option<Folder>,
        /// The command that installs its dependencies: a line, or a list of words.
        install: Option<Command>,
        /// The command that builds it.
        build: Option<Command>,
        /// The command that starts it.
        start: Option<Command>,
        /// For a static site, the folder that is served.
        publish_directory: Option<Located<Folder>>,
        /// The language and its version, such as node@22.
        runtime: Option<Runtime>,
        /// Whether builds share a cache.
        cache: Option<bool>,
        /// Seconds after which a build is stopped.
        timeout: Option<Int<60, 86_400>>,
    }
}

impl Build {
    pub(super) fn keys(&self) -> Keys {
        let folder = |folder: Option<&Folder>| folder.filter(|folder| !folder.0.is_empty()).cloned();
        let command = |command: &Option<Command>| command.as_ref().map(Command::normal_form);
        Keys::of(json!({
            "base_directory": folder(self.base_directory.as_ref()),
            "install": command(&self.install), "build": command(&self.build), "start": command(&self.start),
            "publish_directory": folder(self.publish_directory.as_deref()),
            "runtime": self.runtime, "cache": self.cache, "timeout": self.timeout.as_ref().map(Int::get),
        }))
    }
}

record! {
    pub struct Hooks {
        /// Run before a release is served.
        pre_deploy: List<Located<Hook>>,
        /// Run once a release is served.
        post_deploy: List<Located<Hook>>,
        /// Run once a preview is created.
        preview_post_create: List<Located<Hook>>,
        /// Run before a preview is removed.
        preview_pre_destroy: List<Located<Hook>>,
    }
}

record! {
    pub struct Hook {
        /// The command: a line, or a list of words.
        run: Command,
        /// The Compose service to run it in.
        service: Option<ComposeName>,
        /// Where it runs: relative to the repository's root, unless it runs in a service.
        workdir: Option<Located<WorkingFolder>>,
        /// Seconds after which it is stopped; 600 by default.
        timeout: Option<Int<1, 3600>>,
        /// Whether it changes the database's schema.
        migrates: Option<bool>,
    }
}

impl Hooks {
    pub(super) fn of_previews(&self) -> impl Iterator<Item = &Located<Hook>> {
        self.preview_post_create.iter().chain(self.preview_pre_destroy.iter())
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Located<Hook>> {
        self.pre_deploy.iter().chain(self.post_deploy.iter()).chain(self.of_previews())
    }

    pub(super) fn keys(&self) -> Keys {
        let phase = |hooks: &[Located<Hook>]| {
            (!hooks.is_empty()).then(|| hooks.iter().map(|hook| hook.normal_form()).collect::<Value>())
        };
        Keys::of(json!({
            "pre_deploy": phase(&self.pre_deploy), "post_deploy": phase(&self.post_deploy),
            "preview_post_create": phase(&self.preview_post_create),
            "preview_pre_destroy": phase(&self.preview_pre_destroy),
        }))
    }
}

impl Hook {
    fn normal_form(&self) -> Value {
        let timeout = self.timeout.as_ref().map(Int::get).filter(|seconds| *seconds != DEFAULT_HOOK_SECONDS);
        let keys = Keys::of(json!({
            "run": self.run.normal_form(), "service": self.service, "workdir": self.workdir.as_deref(),
            "timeout": timeout, "migrates": self.migrates.filter(|migrates| *migrates),
        }));
        keys.without_nulls()
    }
}
