//! Deleting an application, and the backup that comes first. No plan leads here.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, cron};
use crate::adapters::noust::api::{Call, segment};
use crate::adapters::noust::{Api, ApiError, Cause, Sent};
use crate::model::names::ResourceId;

#[derive(Deserialize)]
struct Database {
    engine: String,
    name: String,
    /// Only in the preview of a deletion.
    #[serde(default)]
    owned: bool,
}

impl Api {
    /// With its databases and volumes, which the server leaves out unless it is told.
    pub async fn back_up(&self, application: &ResourceId) -> Answer<Sent> {
        let body = json!({
            "domain": application.name(),
            "description": "Before noust-agent destroy",
            "include_database": true,
            "include_docker_volumes": true,
        });
        self.send(Call::write(Method::POST, application.site(), "/backups", body)).await
    }

    /// Gives the name of the job's backup, if that can be read and holds each of the application's own databases.
    pub async fn verify_backup(&self, application: &ResourceId, job: &str) -> Answer<String> {
        #[derive(Deserialize)]
        struct Job {
            result: Made,
        }
        #[derive(Deserialize)]
        struct Made {
            backup_id: String,
        }
        #[derive(Deserialize)]
        struct Verdict {
            valid: bool,
            errors: Vec<String>,
        }
        #[derive(Deserialize)]
        struct Contents {
            #[serde(alias = "database_backups")]
            databases: Vec<Database>,
        }
        let site = application.site();
        let name = self.get::<Job>(site, &format!("/jobs/{}", segment(job))).await?.result.backup_id;
        let route = format!("/backups/{}", segment(&name));
        let refuse =
            |fault: String| Err(ApiError::new(Cause::Refused, self.clean(&format!("the backup {name} {fault}"))));

        let Verdict { valid, errors } =
            self.call(&Call::write(Method::POST, site, &format!("{route}/verify"), json!({}))).await?;
        if !valid {
            return refuse(format!("is damaged: {}", errors.join("; ")));
        }
        let dumped = self.get::<Contents>(site, &route).await?.databases;
        let linked = self.get::<Contents>(site, &format!("/apps/{}/deletion", application.name())).await?.databases;
        // The server dumps no single slot of Redis.
        let mut own = linked.iter().filter(|linked| linked.owned && !linked.engine.starts_with("redis"));
        match own.find(|own| !dumped.iter().any(|dump| (&dump.engine, &dump.name) == (&own.engine, &own.name))) {
            Some(lacking) => refuse(format!("lacks the {} database {}", lacking.engine, lacking.name)),
            None => Ok(self.clean(&name)),
        }
    }

    /// Its databases, volumes, certificate and backups stay. So do its cron jobs, which would fail from then on.
    ///
    /// Its files go, or the server would refuse to create the domain again.
    pub async fn delete(&self, application: &ResourceId, jobs_on: &[ResourceId]) -> Answer<Sent> {
        for job in jobs_on {
            self.send(cron::switch(job, false)).await?;
        }
        let flags = "remove_files=true&remove_ssl=false&remove_volumes=false&remove_databases=false";
        let route = format!("/apps/{}?{flags}", application.name());
        self.send(Call::write(Method::DELETE, application.site(), &route, json!({}))).await
    }
}
