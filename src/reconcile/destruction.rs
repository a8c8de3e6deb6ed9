//! `destroy`: the one deletion of an application, at a person's word and after a backup that has been verified.

use std::collections::BTreeSet;

use chrono::Utc;

use super::job::{self, Ending};
use super::neighbours::Neighbours;
use super::{Services, TargetCell, observe};
use crate::adapters::noust::{Api, ApiError, Sent};
use crate::model::names::{ConfigName, ResourceId};
use crate::plan::{Observation, Query, Reading};

/// What the audit log shows beside its writes.
const MARK: &str = "noust-agent-destroy";

pub struct Destruction<'a> {
    pub cell: &'a TargetCell,
    pub services: &'a Services,
    pub application: &'a ResourceId,
    pub reason: Option<String>,
}

/// Why nothing was deleted, unless it says otherwise.
#[derive(Debug, thiserror::Error)]
pub enum DestructionError {
    #[error("{0}")]
    NotAllowed(String),
    #[error("{0}")]
    Server(String),
}

/// What the server has of the application.
struct Remains {
    exists: bool,
    freeze: Option<String>,
    jobs_on: Vec<ResourceId>,
}

impl From<ApiError> for DestructionError {
    fn from(error: ApiError) -> Self {
        Self::Server(error.message)
    }
}

impl Destruction<'_> {
    /// Gives the name of the backup.
    pub async fn carry_out(&self) -> Result<String, DestructionError> {
        let (target, application) = (self.cell.target(), self.application);
        let api = Api::marked(target.client.clone(), MARK.into()).because(self.reason.clone());
        self.cell.fetch_then_pass(|_| ()).await;
        self.check(&api).await?;
        let job = self.see_through(&api, api.back_up(application).await?, "its backup").await?;
        let backup = api.verify_backup(application, &job).await?;

        // A backup takes long enough for a revert.
        self.cell.fetch_then_pass(|_| ()).await;
        let _writing = target.server.lock().await;
        let jobs_on = self.check(&api).await?;
        self.see_through(&api, api.delete(application, &jobs_on).await?, "its deletion").await?;
        match self.remains(&api).await?.exists {
            true => {
                Err(DestructionError::Server(format!("the server still lists {application}: see the job in Noust")))
            }
            false => Ok(backup),
        }
    }

    /// Gives the application's cron jobs that are on.
    async fn check(&self, api: &Api) -> Result<Vec<ResourceId>, DestructionError> {
        let neighbours = Neighbours::of(&self.cell.target(), self.services);
        if let Some(late) = neighbours.catch_up().await {
            return Err(DestructionError::NotAllowed(may_name_it(&late)));
        }
        let Remains { freeze, jobs_on, .. } = self.remains(api).await?;
        let obstacle = self.obstacle(&neighbours).or(freeze.map(|reason| format!("its deploys are frozen: {reason}")));
        obstacle.map_or(Ok(jobs_on), |why| Err(DestructionError::NotAllowed(why)))
    }

    fn obstacle(&self, neighbours: &Neighbours) -> Option<String> {
        let (application, status) = (self.application, self.cell.status());
        if !self.cell.target().config.applies() {
            return Some(format!("the target {} only reports", self.cell.name));
        }
        for cell in neighbours.cells().map(|cell| &**cell).chain([self.cell]) {
            let is_in_scope = cell.target().config.scope.as_ref().is_none_or(|scope| scope.covers(application));
            match cell.manifest() {
                (Some(manifest), _) if manifest.describes(application) => {
                    return Some(format!("the target {} names it: remove it from the manifest first", cell.name));
                }
                (_, false) if is_in_scope => {
                    return Some(may_name_it(&cell.name));
                }
                _ => {}
            }
        }
        let is_released = status.controls.releases.iter().any(|release| release.resource == *application);
        if status.state.current_plan().is_none() {
            Some(format!("the target has no current plan: see `noust-agent status {}`", self.cell.name))
        } else if !status.state.has_dropped(application) || is_released {
            Some(format!("the target {} owns no such application", self.cell.name))
        } else {
            status.controls.suspension_of(application, &[], Utc::now()).map(|hold| hold.message)
        }
    }

    async fn remains(&self, api: &Api) -> Result<Remains, DestructionError> {
        let read = |known: &Observation| Remains::of(self.application, known);
        observe(api, &mut Observation::default(), read).await?.map_err(DestructionError::Server)
    }

    /// Gives the job's id once it has succeeded.
    async fn see_through(&self, api: &Api, sent: Sent, what: &str) -> Result<String, DestructionError> {
        let fail = |words: &str| Err(DestructionError::Server(format!("{what} {words}")));
        let Sent::Job(id) = sent else { return fail("was not started by the server") };
        let (site, wait) = (self.application.site(), self.cell.target().config.timeout());
        match job::follow(api, site, &id, wait, &self.cell.stop, false, |_| ()).await {
            Ending::Succeeded => Ok(id),
            Ending::Failed(_) => fail(&format!("failed: see `noust jobs log {id}`")),
            Ending::LeftRunning | Ending::Unseen(_) => {
                fail(&format!("was not seen to end: see `noust jobs wait {id}`"))
            }
        }
    }
}

fn may_name_it(target: &ConfigName) -> String {
    format!("the target {target} is not at its newest commit, which may name it")
}

impl Remains {
    /// The inner error is why the server could not tell.
    fn of(application: &ResourceId, known: &Observation) -> Result<Result<Self, String>, BTreeSet<Query>> {
        let (mut facts, site, domain) = (known.lookup(), application.site(), application.name());
        // A token that is bound to a team may not list cron jobs.
        let jobs = facts.cron_jobs(site).known().into_iter().flatten();
        let jobs = jobs.filter(|(_, job)| job.enabled && job.app.as_ref() == Some(&domain));
        let jobs_on = jobs.filter_map(|(name, _)| Some(ResourceId::Cron(site.clone(), name.parse().ok()?))).collect();
        match (facts.applications(site), facts.freezes(site)) {
            _ if !facts.missing.is_empty() => Err(facts.missing),
            (Reading::Known(applications), Reading::Known(freezes)) => {
                let freeze =
                    freezes.iter().find(|freeze| freeze.domain.as_ref().is_none_or(|frozen| *frozen == domain));
                let freeze = freeze.map(|freeze| freeze.reason.clone());
                Ok(Ok(Self { exists: applications.contains_key(&domain), freeze, jobs_on }))
            }
            _ => Ok(Err(format!("the applications or the freezes of {site} cannot be read"))),
        }
    }
}
