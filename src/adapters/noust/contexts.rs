//! The file in which `noust context` keeps the servers that a person works with.

use std::collections::BTreeMap;
use std::env;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::Deserialize;

use crate::model::diagnostic::suggest;

#[derive(Deserialize)]
struct Contexts {
    current: Option<String>,
    #[serde(default)]
    contexts: BTreeMap<String, Context>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Context {
    pub url: String,
    pub token_file: Option<String>,
    pub token_env: Option<String>,
    pub ca_file: Option<PathBuf>,
}

impl Context {
    /// The named context, or else the current one if there is any.
    pub fn find(name: Option<&str>) -> Result<Option<Self>, String> {
        let folder = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let path =
            folder.or_else(|| Some(env::home_dir()?.join(".config"))).unwrap_or_default().join("noust/contexts.json");
        let file = path.display();
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && name.is_none() => return Ok(None),
            text => text.map_err(|error| format!("cannot read {file}: {error}; `noust context add` writes it"))?,
        };
        let Contexts { current, contexts } =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
                format!(
                    "{file}:{}:{}: is not a contexts file as `noust context` writes it",
                    error.line(),
                    error.column()
                )
            })?;
        let Some(name) = name.or(current.as_deref()) else { return Ok(None) };
        let missing =
            || format!("{file} has no context {name}; {}", suggest(name, contexts.keys().map(String::as_str)));
        contexts.get(name).cloned().map(Some).ok_or_else(missing)
    }
}
