//! What an application has beyond its settings: its mounted files, and its declaration.

use serde::Deserialize;

use super::Answer;
use crate::adapters::noust::api::segment;
use crate::adapters::noust::{Api, ApiError, Cause};
use crate::documents::declaration::Exported;
use crate::model::names::{Domain, Site};
use crate::model::secret::Secret;
use crate::plan::facts::{Mount, Mounts, Stamp};

const DEFAULT_MODE: u16 = 600;

#[derive(Deserialize)]
struct MountList {
    mounts: Vec<MountEntry>,
    container: bool,
}

#[derive(Deserialize)]
struct MountEntry {
    kind: String,
    target: String,
    mode: String,
    path: String,
    size: Option<u64>,
    modified: Option<String>,
    updated_at: Option<String>,
}

impl Api {
    /// Or the server's reason why the application takes none.
    pub(in crate::adapters::noust) async fn mounts(&self, site: &Site, domain: &str) -> Answer<Result<Mounts, String>> {
        let MountList { mounts, container } = match self.get(site, &format!("/apps/{domain}/mounts")).await {
            Err(error) if is_refusal(&error) => return Ok(Err(error.message)),
            list => list?,
        };
        let mount = |MountEntry { kind, target, mode, path, size, modified, updated_at }| {
            let mount = Mount {
                is_file: kind == "file",
                path: if container { target.clone() } else { path },
                mode: mode.parse().unwrap_or(DEFAULT_MODE),
                stamp: size.map(|size| Stamp { size, modified, updated_at }),
            };
            (target, mount)
        };
        Ok(Ok(Mounts { in_container: container, files: mounts.into_iter().map(mount).collect() }))
    }

    /// `None` for a file that is no longer text.
    pub(super) async fn file_content(&self, site: &Site, domain: &Domain, target: &str) -> Answer<Option<Secret>> {
        #[derive(Deserialize)]
        struct Reply {
            content: Secret,
        }
        match self.get::<Reply>(site, &format!("/apps/{domain}/mounts/content?target={}", segment(target))).await {
            Err(error) if is_refusal(&error) => Ok(None),
            reply => Ok(Some(reply?.content)),
        }
    }

    pub(super) async fn declaration(&self, site: &Site, domain: &Domain) -> Answer<Exported> {
        #[derive(Deserialize)]
        struct Reply {
            declaration: Secret,
        }
        Ok(Exported::new(self.get::<Reply>(site, &format!("/apps/{domain}/declaration")).await?.declaration))
    }
}

fn is_refusal(error: &ApiError) -> bool {
    error.cause == Cause::Refused && error.code == "validationerror"
}
