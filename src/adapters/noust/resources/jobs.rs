//! The server's jobs: those that are under way, and how one of ours goes.

use serde::Deserialize;

use super::Answer;
use crate::adapters::noust::Api;
use crate::adapters::noust::api::segment;
use crate::model::names::Site;
use crate::plan::facts::ActiveJob;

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

#[derive(Deserialize)]
struct Entry {
    id: String,
    r#type: String,
    state: String,
    progress: Option<f64>,
    current_step: Option<String>,
    error: Option<String>,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    domain: Option<String>,
}

pub async fn active(api: &Api, site: &Site) -> Answer<Vec<ActiveJob>> {
    #[derive(Deserialize)]
    struct Reply {
        jobs: Vec<Entry>,
    }
    let Reply { jobs } = api.get(site, "/jobs/active").await?;
    let job = |job: Entry| ActiveJob {
        id: job.id,
        domain: job.metadata.and_then(|about| about.domain),
        creates: job.r#type == "deploy",
    };
    Ok(jobs.into_iter().map(job).collect())
}

impl Api {
    pub async fn job(&self, site: &Site, id: &str) -> Answer<Job> {
        let job: Entry = self.get(site, &format!("/jobs/{}", segment(id))).await?;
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

    /// The last lines of its log.
    pub async fn job_log(&self, site: &Site, id: &str) -> Answer<Vec<String>> {
        #[derive(Deserialize)]
        struct Reply {
            content: String,
        }
        let Reply { content } = self.get(site, &format!("/jobs/{}/log?tail=500", segment(id))).await?;
        Ok(self.scrub(&content).lines().map(str::to_owned).collect())
    }
}
