use super::api::segment;
use super::{Api, ApiError, wire};
use crate::model::names::{ResourceId, Site};

#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub state: JobState,
    pub percent: u8,
    pub step: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum JobState {
    Running,
    Succeeded,
    Failed(String),
}

impl Api {
    pub async fn job(&self, site: &Site, id: &str) -> Result<Job, ApiError> {
        let job: wire::Job = self.get(site, &format!("/jobs/{}", segment(id))).await?;
        let state = match job.state.as_str() {
            "succeeded" => JobState::Succeeded,
            "failed" => JobState::Failed(self.clean(job.error.as_deref().unwrap_or("the job failed"))),
            "cancelled" => JobState::Failed("the job was cancelled on the server".into()),
            _ => JobState::Running,
        };
        let domain = job.metadata.and_then(|about| about.domain);
        if let Some(domain) = domain.filter(|_| state == JobState::Running && site.node().is_none()) {
            self.client.own_events.keep_expecting(&domain);
        }
        let percent = job.progress.unwrap_or_default().clamp(0.0, 100.0) as u8;
        Ok(Job { state, percent, step: self.clean(&job.current_step.unwrap_or_default()) })
    }

    /// In the server's words.
    pub async fn application_status(&self, application: &ResourceId) -> Result<String, ApiError> {
        let found: wire::Application = self.get(application.site(), &format!("/apps/{}", application.name())).await?;
        Ok(self.clean(&found.status))
    }

    /// The last lines of its log.
    pub async fn job_log(&self, site: &Site, id: &str) -> Result<Vec<String>, ApiError> {
        let log: wire::JobLog = self.get(site, &format!("/jobs/{}/log?tail=500", segment(id))).await?;
        Ok(self.scrub(&log.content).lines().map(str::to_owned).collect())
    }
}
