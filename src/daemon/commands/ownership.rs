//! What a target owns: listing it, letting go of it, and deleting an application that git no longer names.

use std::sync::Arc;

use super::{Refusal, action};
use crate::adapters::store::StoreError;
use crate::adapters::tasks;
use crate::daemon::Daemon;
use crate::model::diagnostic::likely_meant;
use crate::model::names::{ConfigName, FieldPath, ResourceId};
use crate::plan::{Invalidation, ManagedFields, OwnedField, Release};
use crate::policy::gates::Attribution;
use crate::policy::target::Trigger;
use crate::reconcile::{Destruction, DestructionError, TargetCell};

impl Daemon {
    pub async fn owned(&self, name: &ConfigName) -> Result<Vec<OwnedField>, Refusal> {
        Ok(self.managed_fields(&*self.cell(name)?).await?.owned().collect())
    }

    async fn managed_fields(&self, cell: &TargetCell) -> Result<ManagedFields, Refusal> {
        Ok(self.services.store.managed_fields(cell.target().server.id.clone(), cell.name.clone()).await?)
    }

    /// `resource` is as plans and `status` write it.
    pub async fn release(
        &self,
        name: &ConfigName,
        resource: &str,
        field: Option<FieldPath>,
        attribution: Attribution,
    ) -> Result<(), Refusal> {
        let cell = self.cell(name)?;
        let managed = self.managed_fields(&cell).await?;
        let unknown = |what: String, typed: &str, choices: Vec<String>| {
            let meant = likely_meant(typed, choices.iter().map(String::as_str));
            let advice = meant.map_or(format!("`noust-agent status {name} --owned` lists what it does"), |meant| {
                format!("did you mean `{meant}`?")
            });
            Refusal::new("unknown_resource", format!("the target {name} does not own {what}; {advice}"))
        };
        let Some(found) = managed.resources().find(|owned| owned.to_string().eq_ignore_ascii_case(resource.trim()))
        else {
            return Err(unknown(
                format!("{resource:?}"),
                resource,
                managed.resources().map(ToString::to_string).collect(),
            ));
        };
        let (release, fields) =
            (Release { resource: found.clone(), field }, managed.of(found).iter().map(|owned| &owned.path));
        if let Some(field) = release.field.as_ref().filter(|_| !fields.clone().any(|path| release.covers(found, path)))
        {
            return Err(unknown(
                format!("{:?} of {found}", &**field),
                field,
                fields.map(ToString::to_string).collect(),
            ));
        }
        let action = action("release", Some(release.to_string()), &attribution);
        self.control(&cell, action, |controls| controls.releases.extend([release])).await
    }

    /// Gives the name of the backup that was taken first.
    pub async fn destroy(
        self: &Arc<Self>,
        name: &ConfigName,
        application: &str,
        attribution: Attribution,
    ) -> Result<String, Refusal> {
        let application =
            ResourceId::application(application).map_err(|reason| Refusal::new("unknown_application", reason))?;
        let (daemon, cell) = (self.clone(), self.cell(name)?);
        // Its own task, so that it is seen through even if the person's terminal goes away.
        let (lease, work) = (cell.tenure().ok_or(StoreError::LeaseLost)?.lease, async move {
            let (services, reason) = (&daemon.services, attribution.reason.clone());
            let destruction = Destruction { cell: &cell, services, application: &application, reason };
            let backup = destruction.carry_out().await.map_err(|error| {
                let code = if matches!(error, DestructionError::NotAllowed(_)) { "not_allowed" } else { "server" };
                Refusal::new(code, format!("{application} was not destroyed: {error}"))
            })?;
            let subject = format!("{application}, after the backup {backup}");
            daemon.note_down(&cell, action("destroy", Some(subject), &attribution)).await;
            cell.stop
                .run_until_cancelled(cell.inbox.ask(|wake| wake.add([Trigger::Command], Invalidation::EVERYTHING)))
                .await;
            Ok(backup)
        });
        let work = tasks::spawn("destroy", async move { lease.cover(work).await });
        work.await.map_err(|error| Refusal::new("stopped", error))?.ok_or(StoreError::LeaseLost)?
    }
}
