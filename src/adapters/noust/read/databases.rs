//! An application's links to its databases.

use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, given};
use crate::adapters::noust::api::{Call, segment};
use crate::adapters::noust::{Api, ApiError, Cause, wire};
use crate::model::names::{Domain, Site};
use crate::model::secret::Secret;
use crate::plan::facts::{DatabaseAddress, DatabaseLink};

impl Api {
    pub(super) async fn links(&self, site: &Site, domain: &Domain) -> Answer<Vec<DatabaseLink>> {
        let link = |link: wire::Link| {
            let unknown = || format!("the server could not ask {} whether {} exists", link.engine, link.database);
            Ok(DatabaseLink {
                exists: link.exists.ok_or_else(|| ApiError::new(Cause::Interrupted, unknown()))?,
                engine: link.engine,
                name: link.database,
                variable: given(link.env_var),
                extra_variables: link.extra_vars,
                address: link.url.and_then(address),
            })
        };
        self.list(site, &format!("/apps/{domain}/databases"), link).await?
    }

    pub(super) async fn database_address(
        &self,
        site: &Site,
        domain: &Domain,
        engine: &str,
        name: &str,
    ) -> Answer<DatabaseAddress> {
        #[derive(Deserialize)]
        struct Reply {
            url: Secret,
        }
        let route = format!("/apps/{domain}/databases/{}/{}/url", segment(engine), segment(name));
        let Reply { url } = self.call(&Call::question(Method::POST, site, &route, json!({}))).await?;
        let found =
            address(url).ok_or_else(|| ApiError::new(Cause::Refused, format!("the server gave no URL for {name}")))?;
        self.client.revealed.lock().hide(&found.password);
        Ok(found)
    }
}

fn address(url: Secret) -> Option<DatabaseAddress> {
    let parsed = url::Url::parse(url.expose()).ok()?;
    let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
    Some(DatabaseAddress {
        host: parsed.host_str()?.into(),
        port: parsed.port()?.to_string(),
        user: decoded(parsed.username()),
        password: Secret::new(decoded(parsed.password().unwrap_or_default())),
        url,
    })
}
