//! A node clones from GitHub with access that its central lends it, and has none for its first application.

use reqwest::Method;
use serde_json::json;

use super::Answer;
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, Cause, NoustVersion};
use crate::model::names::Site;
use crate::plan::{Change, Rollout, Write};

/// Asks the central for the lease, if the change makes a node clone a repository of its GitHub App.
pub async fn arrange(api: &Api, change: &Change, main: Option<&Call>) -> Answer<()> {
    let source = match &change.write {
        Write::Create(new) => new.source.as_ref().map(|source| source.expose()),
        Write::Revision(Rollout::Source { address, .. }) => Some(address.as_str()),
        _ => None,
    };
    let repository = source.and_then(|source| source.strip_prefix("github:"));
    let (Some(node), Some(repository)) = (change.resource.site().node(), repository) else { return Ok(()) };
    let body = json!({ "nodes": [node], "repositories": [repository] });
    let lease = Call::write(Method::POST, &Site::HERE, "/fleet/sources/leases", body);
    if main.is_some_and(|main| api.has_prepared(&lease, main))
        || !api.is_at_least(&Site::HERE, NoustVersion::WITH_SOURCE_LEASES).await?
    {
        return Ok(());
    }
    match api.send(lease).await {
        // The repository may be public, or the node may have access of its own.
        Err(error) if error.cause == Cause::Forbidden || error.code == "no_github_app" => Ok(()),
        outcome => outcome.map(drop),
    }
}
