//! `--previous`: the command line remembers nothing, so it is told what the manifest used to name.

use std::path::PathBuf;
use std::sync::Arc;

use super::Error;
use super::manifest_file::ManifestFile;
use crate::adapters::secret_stores::{self, Host};
use crate::documents::manifest::Values;
use crate::plan::Desired;
use crate::reconcile::Session;

#[derive(clap::Args)]
pub struct Previous {
    /// The manifest as it was. What it names and FILE does not is removed, and such an application is retired
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
}

impl Previous {
    /// Has the session own all that the previous manifest names, composed as `file` is.
    pub async fn recall(&self, file: &ManifestFile, session: &mut Session) -> Result<(), Error> {
        let Some(path) = &self.previous else { return Ok(()) };
        let earlier = file.at(path);
        if earlier.is_standard_input() && file.is_standard_input() {
            return Err(Error::new("usage", "the manifest and the previous one cannot both come from standard input"));
        }
        let composed = earlier.open()?.compose()?;
        // A secret that has gone with its variable only leaves that removal in doubt.
        let sources =
            composed.manifest.applications.iter().flat_map(|named| named.inputs()).filter_map(|input| input.source());
        let mut values = Values::default();
        for (source, value) in secret_stores::read_all(sources, &Host::by_environment(&path.with_file_name(""))) {
            value.into_iter().for_each(|value| values.insert(source.clone(), value));
        }
        Ok(session.recall(Arc::new(Desired::new(values, composed))).await?)
    }
}
