//! A restart or a redeployment that a person asks for. It is made at once or refused, and never remembered for later.

use super::facts::Application;
use super::planner::Planner;
use super::resources::application::Subject;
use super::{Activation, Kind, NoteKind, Way};
use crate::model::names::ResourceId;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request {
    pub application: ResourceId,
    pub kind: RequestKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequestKind {
    Restart,
    Redeploy,
}

impl RequestKind {
    pub fn command(self) -> &'static str {
        match self {
            Self::Restart => "restart",
            Self::Redeploy => "redeploy",
        }
    }

    fn permission(self) -> &'static str {
        match self {
            Self::Restart => "apps.operate",
            Self::Redeploy => "apps.deploy",
        }
    }
}

impl Planner<'_> {
    /// Or why there can be none. While facts are missing, neither counts.
    pub fn requested(&mut self, request: &Request) -> Result<Activation, String> {
        self.activation_for(request).unwrap_or_else(|| {
            let note = self.plan.notes_of(NoteKind::Unread).chain(self.plan.notes_of(NoteKind::Blocked)).next();
            Err(note.map_or_else(|| "the server cannot be read".into(), ToString::to_string))
        })
    }

    /// `None` if the server could not tell.
    fn activation_for(&mut self, Request { application, kind }: &Request) -> Option<Result<Activation, String>> {
        let (site, refuse) = (application.site(), |why: String| Some(Err(why)));
        let Some(wanted) = self.desired.application(application) else {
            return refuse("the manifest does not name it".into());
        };
        if !self.reach(site) {
            return None;
        }
        let jobs = self.need(site, |facts| facts.active_jobs(site))?;
        let Some(found) = self.need(site, |facts| facts.applications(site))?.get(&*wanted.domain) else {
            return refuse("it is not on the server".into());
        };
        if let Some(job) = jobs.iter().find(|job| job.domain.as_deref() == Some(&wanted.domain)) {
            return refuse(format!("job {0} is running on it: wait for that with `noust jobs wait {0}`", job.id));
        }
        if !self.permits(site, kind.permission()) {
            return refuse(format!("the token lacks the permission {}", kind.permission()));
        }

        let subject = Subject { wanted, found: Some(found), site: site.clone(), resource: application.clone() };
        self.revival(&subject, found);
        let way = match kind {
            _ if self.has_unread_of(application) => return None,
            _ if self.is_planned(Kind::AppRevive, application) => {
                Err("it is retired, and comes back only with the plan that revives it".into())
            }
            RequestKind::Restart if found.is_static() => Err("it is a static site, and has no process".into()),
            RequestKind::Restart => Ok(Way::Restart),
            RequestKind::Redeploy => self.commit_to_rebuild(&subject, found)?.map(Way::Rebuild),
        };
        let (last_deployment, freeze) = (found.last_deployment.map_or(0, |last| last.id), self.freeze_on(application));
        let resource = subject.resource;
        Some(way.map(|way| Activation { resource, way, last_deployment, failure: None, freeze, is_requested: true }))
    }

    fn has_unread_of(&self, application: &ResourceId) -> bool {
        self.plan.notes_of(NoteKind::Unread).any(|note| note.about.is(application))
    }

    /// The live one, even where git names another: that one has the gates to pass.
    fn commit_to_rebuild(&mut self, subject: &Subject, found: &Application) -> Option<Result<String, String>> {
        // Any deployment that succeeds would be taken for that one.
        let awaited = self.options.pending.get(&subject.resource);
        if awaited.is_some_and(|awaited| awaited.branch || awaited.release.is_some()) {
            return Some(Err("a deployment of other code is due, and comes first".into()));
        }
        if let Some(pause) = self.pause_of_others(subject)? {
            return Some(Err(format!("its deploys are {pause}")));
        }
        let commit = self.release(subject)?.commit.clone().filter(|_| !found.is_stand_in);
        let unknown = "it is not known to run a commit, and a deployment could ship other code: deploy it in Noust";
        Some(commit.ok_or_else(|| unknown.into()))
    }
}
