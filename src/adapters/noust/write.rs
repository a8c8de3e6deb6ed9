//! Which resource gives the calls for each change, and the order in which they are sent.

use super::api::Call;
use super::resources::{
    applications, backups, cron, databases, declarations, domains, files, fleet, places, revisions, settings,
    source_leases, standby, variables,
};
use super::{Api, ApiError, Cause, Sent};
use crate::model::names::ResourceId;
use crate::plan::{Change, Files, NewApplication, Seed, Write};

/// The calls that the console would make for a change.
pub(super) enum Procedure<'a> {
    Single(Call),
    Prepared {
        preparation: Call,
        main: Call,
    },
    /// The main call does more than is wanted. Whenever it may have happened, the correction takes that back.
    Corrected {
        main: Call,
        correction: Call,
        /// What a person is told if the correction fails.
        remedy: String,
    },
    /// Its last call depends on what the earlier ones did.
    Files(&'a Files),
    /// What it is created from has to be put on the server, or looked at, first.
    Seeded(&'a NewApplication),
    Deployment {
        preparation: Option<Call>,
        main: Call,
    },
}

impl<'a> Procedure<'a> {
    pub fn of(Change { resource, write, .. }: &'a Change) -> Self {
        use Procedure::Single;
        match write {
            Write::Create(new) if matches!(new.seed, Seed::StandIn | Seed::Head(_)) => Self::Seeded(new),
            Write::Create(new) => Single(applications::create(resource, new)),
            Write::Revision(rollout) => revisions::procedure(resource, rollout),
            Write::Backups(schedule) => Single(backups::set(resource, schedule)),
            Write::Cron(job) => cron::set(resource, job),
            Write::CronEnabled(enabled) => Single(cron::switch(resource, *enabled)),
            Write::RemoveTask => Single(cron::remove(resource)),
            Write::CreateDatabase(new) => Single(databases::create(resource, new)),
            Write::LinkDatabase { engine, name, variable, extra_variables } => {
                Single(databases::link(resource, engine, name, variable, *extra_variables))
            }
            Write::Declare(kind, document) => Single(declarations::apply(resource, *kind, document)),
            Write::AddAlias(alias) => Single(domains::add_alias(resource, alias)),
            Write::EnableAlias(alias) => Single(domains::switch_alias(resource, alias, true)),
            Write::DisableAlias(alias) => Single(domains::switch_alias(resource, alias, false)),
            Write::RemoveDomain(domain) | Write::RemoveAlias(domain) => Single(domains::remove(resource, domain)),
            Write::Files(files) => Self::Files(files),
            Write::NodeTeam(team) => Single(fleet::set_team(resource, team)),
            Write::NodeLabels(labels) => Single(fleet::set_labels(resource, labels)),
            Write::Placement(placement) => Single(fleet::set_placement(resource, placement)),
            Write::Project { team, project, name } => Single(places::create_project(resource, team, project, name)),
            Write::Environment(place) => Single(places::create_environment(resource, place)),
            Write::Move(place) => Single(places::move_application(resource, place)),
            Write::Branch(branch) => Single(settings::set_branch(resource, branch)),
            Write::Limits(limits) => Single(settings::set_limits(resource, limits)),
            Write::Health(gate, kept) => Single(settings::set_health(resource, gate, kept)),
            Write::UnsetVariable(name) => Single(variables::unset(resource, name)),
            Write::RemoveFile(target) => Single(files::remove(resource, target)),
            Write::UnlinkDatabase { engine, name } => Single(databases::unlink(resource, engine, name)),
            Write::RemoveBackups => Single(backups::remove(resource)),
            Write::RemoveCron(name) => Single(cron::remove(&ResourceId::Cron(resource.site().clone(), name.clone()))),
            Write::RemovePlacement => Single(fleet::remove_placement(resource)),
            Write::Retire(switch) | Write::Revive(switch) => Single(standby::flip(resource, switch)),
            Write::Variables(values, secrets) => variables::set(resource, values, secrets),
        }
    }

    /// The call that makes the change, if that is known beforehand.
    fn main(&self) -> Option<&Call> {
        match self {
            Self::Single(main)
            | Self::Prepared { main, .. }
            | Self::Corrected { main, .. }
            | Self::Deployment { main, .. } => Some(main),
            Self::Files(_) | Self::Seeded(_) => None,
        }
    }
}

impl Api {
    pub async fn write(&self, change: &Change) -> Result<Sent, ApiError> {
        let procedure = Procedure::of(change);
        source_leases::arrange(self, change, procedure.main()).await?;
        match procedure {
            Procedure::Single(main) => self.send(main).await,
            Procedure::Prepared { preparation, main } => {
                self.prepare(preparation, &main).await?;
                self.send(main).await
            }
            Procedure::Corrected { main, correction, remedy } => {
                let sent = self.send(main).await;
                if sent.as_ref().map_or_else(ApiError::may_have_happened, |sent| *sent == Sent::Done)
                    && let Err(error) = self.send(correction).await.map_err(ApiError::after_a_part)
                    && error.cause != Cause::NotFound
                {
                    return Err(ApiError { message: format!("{remedy}\n{error}"), ..error });
                }
                sent
            }
            Procedure::Seeded(new) => self.send(revisions::creation(self, &change.resource, new).await?).await,
            Procedure::Deployment { preparation, main } => {
                if let Some(preparation) = preparation {
                    self.prepare(preparation, &main).await?;
                }
                self.start_anew(&main).await
            }
            Procedure::Files(wanted) => files::write(self, &change.resource, wanted).await,
        }
    }

    async fn prepare(&self, preparation: Call, main: &Call) -> Result<(), ApiError> {
        if !self.has_prepared(&preparation, main) {
            self.send(preparation).await?;
        }
        Ok(())
    }
}
