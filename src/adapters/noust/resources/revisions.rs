//! Which commit or image an application runs, and the calls that make it run another.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::releases::{self, History};
use super::{Answer, applications, sources, stand_in, standby, without_nulls, write_to};
use crate::adapters::noust::api::{Call, segment};
use crate::adapters::noust::write::Procedure;
use crate::adapters::noust::{Api, ApiError, Cause};
use crate::model::names::{Domain, ResourceId, Revision, Site};
use crate::plan::facts::{AttemptOutcome, Code};
use crate::plan::{Deployment, NewApplication, Rollout, Seed, Switch};

impl Api {
    pub async fn code(&self, application: &ResourceId) -> Answer<Code> {
        code(self, application.site(), &application.name()).await
    }
}

pub async fn code(api: &Api, site: &Site, domain: &str) -> Answer<Code> {
    let found = applications::one(api, site, domain).await?;
    let history = History::read(api, site, domain).await?;
    let has_succeeded = found.last_deployment.is_none_or(|last| last.outcome == AttemptOutcome::Succeeded);
    if found.r#type == "container"
        && let Some(code) = image(api, site, domain, &history, has_succeeded).await?
    {
        return Ok(code);
    }
    // An update in place that fails leaves its files behind, for the next restart.
    let is_known = !found.is_stand_in && (has_succeeded || !history.releases.is_empty());
    let mut live = history.live().commit.filter(|_| is_known).and_then(|commit| commit.parse().ok());
    if let Some(short) = &live {
        live = in_full(api, site, &history, short).await?.or(live);
    }
    let built = history.releases.iter().filter_map(|release| release.commit.as_ref()?.parse().ok());
    Ok(Code { image: None, live: Vec::from_iter(live), built: built.collect() })
}

/// Releases and deployments tell 7 digits. The job of a deployment tells as many as it was asked for.
async fn in_full(api: &Api, site: &Site, history: &History, short: &Revision) -> Answer<Option<Revision>> {
    let mut deployments = history.succeeded.iter().filter(|one| one.git_commit.as_deref() == Some(short));
    let Some(job) = deployments.find_map(|one| one.job_id.as_ref()) else { return Ok(None) };
    let job: Value = match api.get(site, &format!("/jobs/{}", segment(job))).await {
        Err(error) if matches!(error.cause, Cause::NotFound | Cause::Forbidden) => return Ok(None),
        job => job?,
    };
    let commit = job["result"]["commit"].as_str().and_then(|commit| commit.parse::<Revision>().ok());
    Ok(commit.filter(|commit| commit.is_same_commit(short)))
}

/// `None` for a container that is built from a repository.
async fn image(api: &Api, site: &Site, domain: &str, history: &History, has_succeeded: bool) -> Answer<Option<Code>> {
    #[derive(Deserialize)]
    struct Reply {
        method: String,
        image: Option<String>,
        digest: Option<String>,
    }
    let Reply { method, image, digest } = api.get(site, &format!("/apps/{domain}/container")).await?;
    let Some(reference) = image.filter(|_| method == "image") else { return Ok(None) };
    // The reference is only a setting, and the digest that of the last pull. Going back changes neither.
    let newest = history.releases.iter().find(|release| release.status != "failed");
    let is_deployed = has_succeeded
        && newest.is_some_and(|release| release.active)
        && !releases::pending(api, site, domain).await?.rebuild.contains("container.image");
    let (name, named) = Revision::split_image(&reference);
    let names = named.into_iter().chain(digest.and_then(|digest| digest.parse().ok()));
    Ok(Some(Code { image: Some(name.into()), live: names.filter(|_| is_deployed).collect(), built: Vec::new() }))
}

pub async fn deploys_itself(api: &Api, site: &Site, domain: &Domain) -> Answer<bool> {
    #[derive(Deserialize)]
    struct Triggers {
        automatic: Vec<String>,
    }
    #[derive(Deserialize)]
    struct Schedule {
        scheduled: bool,
        enabled: bool,
    }
    let Triggers { automatic } = api.get(site, &format!("/apps/{domain}/rollout")).await?;
    let Schedule { scheduled, enabled } = api.get(site, &format!("/apps/{domain}/update-schedule")).await?;
    Ok(!automatic.is_empty() || (scheduled && enabled))
}

pub(in crate::adapters::noust) fn procedure<'a>(application: &ResourceId, rollout: &Rollout) -> Procedure<'a> {
    Procedure::Single(match rollout {
        Rollout::Deploy(deployment) => return deploy(application, deployment),
        Rollout::TrialBuild(commit) => {
            write_to(application, Method::POST, "releases/stage", json!({ "commit": commit }))
        }
        Rollout::Pause(reason) => standby::flip(application, &Switch::Pause(reason.clone())),
        Rollout::Resume => standby::flip(application, &Switch::Resume),
        // The check finds the default branch, and would refuse a tag, which a creation takes.
        Rollout::Source { address, branch } => {
            let body = json!({ "source": address, "branch": branch, "check": branch.is_none() });
            write_to(application, Method::PUT, "source", without_nulls(body))
        }
    })
}

fn deploy<'a>(application: &ResourceId, deployment: &Deployment) -> Procedure<'a> {
    let Deployment { revision, image, passes_pause: force, builds_anew, .. } = deployment;
    let (preparation, body) = match image {
        None => (None, json!({ "commit": revision, "force": force, "no_cache": builds_anew })),
        Some(_) if !revision.is_digest() => (None, json!({ "image_tag": revision, "force": force })),
        // Unlike `force`, `no_cache` gets past "nothing new" and not past a pause.
        Some(name) => (
            Some(write_to(application, Method::PUT, "container", json!({ "image": revision.of_image(name) }))),
            json!({ "force": force, "no_cache": true }),
        ),
    };
    Procedure::Deployment {
        preparation,
        main: Call { recurs: true, ..write_to(application, Method::POST, "deploy", body) },
    }
}

/// The call that creates the application, once its seed is ready.
pub(in crate::adapters::noust) async fn creation(
    api: &Api,
    application: &ResourceId,
    new: &NewApplication,
) -> Answer<Call> {
    let site = application.site();
    match (&new.seed, &new.source) {
        (Seed::StandIn, _) => {
            let source = Some(stand_in::upload(api, site, new).await?);
            return Ok(applications::create(application, &NewApplication { source, branch: None, ..new.clone() }));
        }
        (Seed::Head(commit), Some(source)) => {
            let head = sources::head(api, site, None, source, new.branch.as_deref()).await?;
            if !head.is_some_and(|head| head.is_same_commit(commit)) {
                return Err(ApiError::new(Cause::Refused, format!("its branch is no longer at {commit}: plan again")));
            }
        }
        _ => {}
    }
    Ok(applications::create(application, new))
}
