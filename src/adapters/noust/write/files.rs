//! Writes an application's files, and then the variables that say where the server put them.

use reqwest::Method;
use serde_json::{Map, json};

use super::Sent;
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, ApiError, Cause};
use crate::model::names::ResourceId;
use crate::plan::Files;

impl Api {
    pub(super) async fn write_files(&self, application: &ResourceId, files: &Files) -> Result<Sent, ApiError> {
        let (site, domain) = (application.site(), application.name());
        for (target, file) in &files.contents {
            let body = json!({ "target": target, "content": file.content.expose(), "mode": file.mode });
            match self.send(Call::write(Method::PUT, site, &format!("/apps/{domain}/mounts"), body)).await? {
                Sent::Done => {}
                other => return Ok(other),
            }
        }
        if files.variables.is_empty() {
            return Ok(Sent::Done);
        }
        let refuse = |message: String| ApiError::new(Cause::Refused, message);
        let mounts = self.mounts(site, &domain).await?.map_err(refuse)?;
        let mut set = Map::new();
        for (name, target) in &files.variables {
            let mount = mounts.files.get(target).ok_or_else(|| refuse(format!("the server does not list {target}")))?;
            set.insert(name.to_string(), mount.path.as_str().into());
        }
        let call = Call::write(Method::PATCH, site, &format!("/apps/{domain}/env"), json!({ "set": set }));
        Ok(match self.send(call).await? {
            Sent::Unchanged if !files.contents.is_empty() => Sent::Done,
            sent => sent,
        })
    }
}
