//! The files of a new repository.

use std::path::Path;

use serde_json::Value;

use super::NewFile;
use crate::documents::{compose, yaml};
use crate::plan::export::Export;

const SCHEMA: &str = "noust-manifest.schema.json";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Pipeline {
    /// GitHub, Gitea or Forgejo
    Actions,
    /// GitLab
    Gitlab,
    /// No check is written
    None,
}

pub fn files(folder: &Path, export: &Export, pipeline: Pipeline) -> Vec<NewFile> {
    let file = |name: &str, text: String| NewFile { path: folder.join(name), text };
    let mut files = vec![
        file("noust-manifest.yaml", format!("# yaml-language-server: $schema={SCHEMA}\n{}", export.text())),
        file(SCHEMA, format!("{:#}\n", yaml::schema("Noust manifest", compose::schema()))),
    ];
    files.extend(match pipeline {
        Pipeline::Actions => Some(file(".github/workflows/noust.yml", include_str!("actions.yml").into())),
        Pipeline::Gitlab => Some(file(".gitlab-ci.yml", include_str!("gitlab.yml").into())),
        Pipeline::None => None,
    });
    files
}

/// An export refers to secrets that nobody has provided yet, which would fail the target. Omitted, they stay as they are.
pub fn leave_out_secrets(export: &mut Export) {
    export.secrets.clear();
    let applications = export.document.get_mut("applications").and_then(Value::as_array_mut);
    for application in applications.into_iter().flatten().filter_map(Value::as_object_mut) {
        let owner = ["server", "domain"].iter().filter_map(|key| application.get(*key)?.as_str());
        let owner = owner.collect::<Vec<_>>().join(":");
        let Some(Value::Object(variables)) = application.get_mut("env") else { continue };
        for (name, _) in variables.iter().filter(|(_, value)| value.is_object()) {
            export.left_out.insert(format!("the secret {name} of {owner}: it stays as it is until you refer to it"));
        }
        variables.retain(|_, value| !value.is_object());
        if variables.is_empty() {
            application.shift_remove("env");
        }
    }
}
