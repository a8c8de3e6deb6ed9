//! Turns the end of a pass into notices, and queues them.

use crate::daemon::Daemon;
use crate::policy::messages::{PassFindings, Told};
use crate::policy::target::{Commands, TargetState};
use crate::reconcile::{PassReport, TargetCell};

/// Of one target.
#[derive(Default)]
pub struct NotificationProducer {
    /// `None` until it is read from the store. Kept here too, so that a full disk repeats nothing.
    told: Option<Told>,
}

impl NotificationProducer {
    /// It calls nobody, and writes to the store only when something changed.
    pub async fn after_pass(&mut self, cell: &TargetCell, before: &TargetState, report: &PassReport, daemon: &Daemon) {
        let (resolved, store, status) = (daemon.resolved(), &daemon.services.store, cell.status());
        let (recipients, identity) = (&resolved.reporting.recipients, &status.identity);
        if recipients.is_empty() || cell.is_retired() {
            return;
        }
        let series = format!("told of {}", identity.name);
        if self.told.is_none() {
            self.told = store.post(&series, "").await.ok().flatten();
        }
        let told = self.told.get_or_insert_default();
        let earlier = told.clone();
        let notices = told.news(&PassFindings {
            identity,
            commands: Commands { target: &identity.name, state_dir: &daemon.state_dir.0 },
            before,
            after: &status.state,
            found: &report.found,
            outcomes: &report.outcomes,
            ended_at: chrono::Utc::now(),
        });
        for notice in notices {
            let interested =
                recipients.values().filter(|recipient| recipient.settings.wants(&notice, &resolved.config));
            interested.for_each(|recipient| recipient.queue.push(notice.clone()));
        }
        // Last, so that a crash repeats a notice rather than loses it.
        if *told != earlier {
            store.save_post(&series, "", told);
        }
    }
}
