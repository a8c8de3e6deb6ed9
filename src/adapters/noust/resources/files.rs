//! The files that are mounted into an application.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, json};

use super::{Answer, variables, write_to};
use crate::adapters::noust::api::{Call, segment};
use crate::adapters::noust::{Api, ApiError, Cause, Sent};
use crate::model::names::{Domain, ResourceId, Site};
use crate::model::secret::Secret;
use crate::plan::Files;
use crate::plan::facts::{Mount, Mounts, Stamp};

const DEFAULT_MODE: u16 = 600;

/// Or the server's reason why the application takes none.
pub async fn mounts(api: &Api, site: &Site, domain: &str) -> Answer<Result<Mounts, String>> {
    #[derive(Deserialize)]
    struct Reply {
        mounts: Vec<Entry>,
        container: bool,
    }
    #[derive(Deserialize)]
    struct Entry {
        kind: String,
        target: String,
        mode: String,
        path: String,
        size: Option<u64>,
        modified: Option<String>,
        updated_at: Option<String>,
    }
    let Reply { mounts, container } = match api.get(site, &format!("/apps/{domain}/mounts")).await {
        Err(error) if is_refusal(&error) => return Ok(Err(error.message)),
        reply => reply?,
    };
    let mount = |Entry { kind, target, mode, path, size, modified, updated_at }| {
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
pub async fn content(api: &Api, site: &Site, domain: &Domain, target: &str) -> Answer<Option<Secret>> {
    #[derive(Deserialize)]
    struct Reply {
        content: Secret,
    }
    match api.get::<Reply>(site, &format!("/apps/{domain}/mounts/content?target={}", segment(target))).await {
        Err(error) if is_refusal(&error) => Ok(None),
        reply => Ok(Some(reply?.content)),
    }
}

fn is_refusal(error: &ApiError) -> bool {
    error.cause == Cause::Refused && error.code == "validationerror"
}

/// Writes the files, and then the variables that say where the server put them.
pub async fn write(api: &Api, application: &ResourceId, files: &Files) -> Answer<Sent> {
    let after = |written: usize| move |error: ApiError| if written > 0 { error.after_a_part() } else { error };
    for (written, (target, file)) in files.contents.iter().enumerate() {
        let body = json!({ "target": target, "content": file.content.expose(), "mode": file.mode });
        match api.send(write_to(application, Method::PUT, "mounts", body)).await.map_err(after(written))? {
            Sent::Done => {}
            other => return Ok(other),
        }
    }
    if files.variables.is_empty() {
        return Ok(Sent::Done);
    }
    let refuse = |message: String| ApiError::new(Cause::Refused, message);
    let mounts = mounts(api, application.site(), &application.name()).await?.map_err(refuse)?;
    let mut paths = Map::new();
    for (name, target) in &files.variables {
        let mount = mounts.files.get(target).ok_or_else(|| refuse(format!("the server does not list {target}")))?;
        paths.insert(name.to_string(), mount.path.as_str().into());
    }
    Ok(match api.send(variables::merge(application, paths.into())).await.map_err(after(files.contents.len()))? {
        Sent::Unchanged if !files.contents.is_empty() => Sent::Done,
        sent => sent,
    })
}

pub fn remove(application: &ResourceId, target: &str) -> Call {
    write_to(application, Method::DELETE, &format!("mounts?target={}", segment(target)), json!({}))
}
