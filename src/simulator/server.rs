//! Everything that one server knows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::simulator::Request;
use crate::simulator::access::{Throttle, Tokens};
use crate::simulator::events::Events;
use crate::simulator::faults::Faults;
use crate::simulator::repositories::Repositories;
use crate::simulator::resources::applications::{Application, Deployment};
use crate::simulator::resources::approval_policy::ApprovalPolicy;
use crate::simulator::resources::approvals::Approvals;
use crate::simulator::resources::archives::Archives;
use crate::simulator::resources::audit::Audit;
use crate::simulator::resources::backups::Schedule;
use crate::simulator::resources::cron::CronJob;
use crate::simulator::resources::databases::Databases;
use crate::simulator::resources::fleet::Fleet;
use crate::simulator::resources::freezes::Freeze;
use crate::simulator::resources::jobs::Jobs;
use crate::simulator::resources::machine::Machine;
use crate::simulator::resources::placements::Placement;
use crate::simulator::resources::shared_variables::SharedVariables;
use crate::simulator::resources::teams::Teams;
use crate::simulator::resources::uploads::Upload;
use crate::simulator::wire::Refusal;

#[derive(Default)]
pub struct Server {
    pub machine: Machine,
    pub tokens: Tokens,
    pub throttle: Throttle,
    pub approvals: Approvals,
    pub approval_policy: ApprovalPolicy,
    pub audit: Audit,
    pub events: Events,
    pub jobs: Jobs,

    pub teams: Teams,
    pub shared_variables: SharedVariables,
    pub applications: BTreeMap<String, Application>,
    /// Domains whose application was deleted without its files, which blocks creating it again.
    pub abandoned_directories: BTreeSet<String>,
    pub deployments: Vec<Deployment>,
    pub uploads: BTreeMap<String, Upload>,
    pub databases: Databases,
    pub backups: BTreeMap<String, Schedule>,
    pub archives: Archives,
    pub cron: BTreeMap<String, CronJob>,
    pub freezes: Vec<Freeze>,
    pub fleet: Fleet,
    pub placements: BTreeMap<String, Placement>,

    pub repositories: Repositories,
    pub faults: Faults,
    pub requests: Vec<Request>,
    last_locked: Option<Instant>,
}

impl Server {
    /// For the applications' processes alone.
    pub fn pass_time(&mut self, time: Duration) {
        self.applications.values_mut().for_each(|application| application.pass_time(time));
    }

    pub fn application(&self, domain: &str) -> Result<&Application, Refusal> {
        self.applications.get(domain).ok_or_else(|| Refusal::missing("application", domain))
    }

    pub fn application_mut(&mut self, domain: &str) -> Result<&mut Application, Refusal> {
        self.applications.get_mut(domain).ok_or_else(|| Refusal::missing("application", domain))
    }

    /// The application, for a change that cannot be made while it is being deployed.
    pub fn idle_application(&mut self, domain: &str) -> Result<&mut Application, Refusal> {
        if self.jobs.is_deploying(domain) {
            return Err(Refusal::new(409, "app_busy", format!("A deployment of {domain} is under way")));
        }
        self.application_mut(domain)
    }

    /// The team that owns `domain`, if it is an application's.
    pub fn team_of(&self, domain: &str) -> Option<&str> {
        self.applications.get(domain).map(|application| application.place.team.as_str())
    }
}

#[derive(Clone, Default)]
pub struct SharedServer(Arc<Mutex<Server>>);

impl SharedServer {
    /// Ignores poisoning, so that a failed test reports its own panic and not a second one.
    ///
    /// The processes catch up with the clock here, so they need no timers.
    pub fn lock(&self) -> MutexGuard<'_, Server> {
        let mut server = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        if let Some(then) = server.last_locked.replace(now) {
            server.pass_time(now - then);
        }
        server
    }
}
