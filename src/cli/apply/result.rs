//! `--result`: the applications' outputs, written for whatever comes next. They may hold passwords.

use std::path::Path;

use serde_json::{Map, Value};

use crate::cli::{Error, export};
use crate::documents::manifest::{Output, Template};
use crate::documents::yaml;
use crate::model::names::{CommitId, Site};
use crate::reconcile::Session;

pub struct ResultFile<'a> {
    pub path: &'a Path,
    pub commit: Option<CommitId>,
}

impl ResultFile<'_> {
    /// Finds before the first write what would keep it from being written after the last.
    pub fn check(&self, session: &Session) -> Result<(), Error> {
        let inputs = session.desired.manifest.applications.iter().flat_map(|application| application.outputs.values());
        let templates: Vec<&Template> = inputs.filter_map(|input| input.template()).collect();
        let permissions = session.observation.lookup().permissions(&Site::HERE).known();
        if templates.iter().any(|template| template.is_secret())
            && !permissions.is_some_and(|held| held.contains("secrets.reveal"))
        {
            return Err(Error::new(
                "token_lacks",
                "nothing was changed, because the token lacks the permission secrets.reveal (for `outputs`)",
            ));
        }
        if self.commit.is_none()
            && templates.iter().flat_map(|template| template.outputs()).any(|output| *output == Output::Commit)
        {
            return Err(Error::new(
                "usage",
                "`${context.commit}` is not known: the manifest is not in a git work tree with a commit",
            ));
        }
        match self.path.metadata() {
            Ok(found) if found.is_dir() => Err(self.unwritable("it is a folder")),
            Ok(found) if !found.is_file() => Ok(()),
            _ => tempfile::tempfile_in(Path::new(".").join(self.path).with_file_name(""))
                .map(drop)
                .map_err(|error| self.unwritable(error)),
        }
    }

    pub async fn write(&self, session: &Session) -> Result<(), Error> {
        let mut document = Map::new();
        for (application, outputs) in session.outputs(self.commit.as_ref()).await? {
            let known = |(name, value): (String, Option<crate::model::secret::Secret>)| match value {
                Some(value) => Ok((name, Value::from(value.expose()))),
                None => Err(self.unwritable(format_args!(
                    "all is applied, but the output {name} of {application} could not be read"
                ))),
            };
            let outputs = outputs.into_iter().map(known).collect::<Result<_, _>>()?;
            document.insert(application, outputs);
        }
        let document = Value::Object(document);
        let is_json =
            self.path.extension().is_some_and(|extension| extension == "json") || document == serde_json::json!({});
        let text = if is_json { format!("{document:#}\n") } else { yaml::emit(&document) };
        export::replace(self.path, &text).map_err(|error| self.unwritable(error))
    }

    fn unwritable(&self, reason: impl std::fmt::Display) -> Error {
        Error::new("io", format!("cannot write {}: {reason}", self.path.display()))
    }
}
