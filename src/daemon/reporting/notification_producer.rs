//! Turns the end of a pass into notices, and queues them.

use crate::daemon::Daemon;
use crate::policy::messages::{PassFindings, Told};
use crate::policy::target::{Commands, TargetState};
use crate::reconcile::{PassReport, ResolvedTarget};

/// Of one target.
#[derive(Default)]
pub struct NotificationProducer {
    /// `None` until it is read from the store. Kept here too, so that a full disk repeats nothing.
    told: Option<Told>,
}

impl NotificationProducer {
    /// It calls nobody, and writes to the store only when something changed.
    pub fn after_pass(&mut self, target: &ResolvedTarget, before: &TargetState, report: &PassReport, daemon: &Daemon) {
        let (resolved, store, identity) = (daemon.resolved(), &daemon.services.store, &target.identity);
        let recipients = &resolved.reporting.recipients;
        let Some(status) = daemon.services.registry.get(&identity.name).filter(|_| !recipients.is_empty()) else {
            return;
        };
        let series = format!("told of {}", identity.name);
        let told = self.told.get_or_insert_with(|| store.post(&series, "").ok().flatten().unwrap_or_default());
        let earlier = told.clone();
        let notices = told.news(&PassFindings {
            identity,
            commands: Commands { target: &identity.name, state_dir: &daemon.state_dir.0 },
            before,
            after: &status.record,
            found: &report.found,
            outcomes: &report.outcomes,
            ended_at: chrono::Utc::now(),
        });
        for notice in notices {
            let interested = recipients.values().filter(|recipient| recipient.settings.wants(&notice));
            interested.for_each(|recipient| recipient.queue.push(notice.clone()));
        }
        // Last, so that a crash repeats a notice rather than loses it.
        if *told != earlier
            && let Err(error) = store.save_post(&series, "", told)
        {
            tracing::warn!(%error, "could not store what people were told");
        }
    }
}
