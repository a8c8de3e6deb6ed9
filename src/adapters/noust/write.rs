//! Sends a change as the call that the console would make.

mod declarations;
mod files;

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Call, segment};
use super::{Api, ApiError, Cause};
use crate::model::names::VariableName;
use crate::model::secret::Secret;
use crate::plan::facts::Kept;
use crate::plan::{Activation, Change, NewApplication, NewDatabase, Way, Write};

/// What became of a call that the server took.
#[derive(Debug, Clone, PartialEq)]
pub enum Sent {
    Done,
    /// The server had it so already.
    Unchanged,
    Job(String),
    /// Done, and a job of no further consequence to the plan has started, such as for a certificate.
    DoneWithJob(String),
    /// Done, and this is why no certificate covers the new names.
    DoneWithoutCertificate(String),
    /// Nothing was done: a second person has to approve this request first.
    Held(u64),
    /// Nothing was done, and nobody was asked again.
    Rejected {
        request: u64,
        comment: Option<String>,
    },
}

impl Api {
    /// `approval` is the request that was approved for this very call.
    pub async fn write(&self, change: &Change, approval: Option<u64>) -> Result<Sent, ApiError> {
        if let Write::Files(files) = &change.write {
            return self.write_files(&change.resource, files).await;
        }
        // First, so that a reader's token never sees one.
        if let Write::Variables(_, secrets) = &change.write
            && !secrets.is_empty()
        {
            let marks: Value = secrets.iter().map(|name| (name.to_string(), Value::Bool(true))).collect();
            let route = format!("/apps/{}/env/marks", change.resource.name());
            self.send(Call::write(Method::PUT, change.resource.site(), &route, json!({ "marks": marks }))).await?;
        }
        let sent = self.send(Call { approval, ..call_for(change) }).await;
        let may_be_written = sent.as_ref().map_or_else(ApiError::may_have_happened, |sent| *sent == Sent::Done);
        if may_be_written && matches!(&change.write, Write::Cron(job) if !job.enabled) {
            let switch_off = Change { write: Write::CronEnabled(false), ..change.clone() };
            if let Some(error) =
                self.send(call_for(&switch_off)).await.err().filter(|error| error.cause != Cause::NotFound)
            {
                let remedy = format!("switch it off with `noust cron disable {}`", change.resource.name());
                return Err(ApiError {
                    message: format!("writing the job switches it on: {remedy}\n{error}"),
                    ..error
                });
            }
        }
        sent
    }

    async fn send(&self, mut call: Call) -> Result<Sent, ApiError> {
        let mut reply: Value = self.call(&call).await?;
        // Approved between our look at the requests and the call.
        if reply["fields"]["state"] == "approved" && call.approval.is_none() {
            call.approval = held_as(&reply);
            reply = self.call(&call).await?;
        }
        self.interpret(&reply)
    }

    pub async fn activate(&self, Activation { resource, way, .. }: &Activation) -> Result<Sent, ApiError> {
        // Without `force`, the server may say from its cache that the former branch has nothing new.
        let (verb, body) = match way {
            Way::Restart => ("restart", json!({})),
            Way::Rebuild(commit) => ("deploy", json!({ "force": true, "commit": commit })),
            Way::Deploy => ("deploy", json!({ "force": true })),
        };
        let reply: Value = self
            .call(&Call::write(Method::POST, resource.site(), &format!("/apps/{}/{verb}", resource.name()), body))
            .await?;
        match reply["results"].get(0) {
            Some(result) if result["job_id"].is_null() => Err(ApiError::new(
                Cause::Refused,
                self.clean(&format!("the server queued no deployment: {} {}", result["status"], result["detail"])),
            )),
            result => self.interpret(result.unwrap_or(&reply)),
        }
    }

    /// A status of success proves little: a 202 can be a refusal, and a 200 can say `success: false`.
    fn interpret(&self, reply: &Value) -> Result<Sent, ApiError> {
        if let Some(request) = held_as(reply) {
            return Ok(Sent::Held(request));
        }
        if reply["error"].is_string() || reply["success"] == false {
            let words =
                reply["detail"].as_str().or(reply["message"].as_str()).unwrap_or("the server says that it failed");
            return Err(ApiError::new(Cause::Refused, self.clean(words)));
        }
        if reply["plan"].is_object() {
            return declarations::interpret(reply, |text| self.clean(text));
        }
        Ok(match (reply["job_id"].as_str(), reply["certificate_job_id"].as_str()) {
            (Some(job), _) => Sent::Job(segment(job)),
            (None, Some(job)) => Sent::DoneWithJob(segment(job)),
            (None, None) if reply["changed"] == json!([]) => Sent::Unchanged,
            (None, None) => Sent::Done,
        })
    }
}

fn held_as(reply: &Value) -> Option<u64> {
    let id = &reply["fields"]["approval"];
    id.as_u64().or_else(|| id.as_str()?.parse().ok()).filter(|_| reply["error"] == "approval_required")
}

pub(super) fn call_for(change: &Change) -> Call {
    let name = change.resource.name();
    let (method, route, body) = match &change.write {
        Write::NodeTeam(team) => (Method::PUT, format!("/nodes/{name}/team"), json!({ "team": team })),
        Write::NodeLabels(labels) => {
            (Method::PUT, format!("/fleet/servers/{name}/labels"), json!({ "labels": labels }))
        }
        Write::Project { team, project, name } => {
            (Method::POST, format!("/teams/{team}/projects"), json!({ "slug": project, "name": name }))
        }
        Write::Environment(place) => {
            let route = format!("/teams/{}/projects/{}/environments", place.team, place.project);
            (Method::POST, route, json!({ "slug": place.environment, "name": place.environment }))
        }
        Write::Create(new) => (Method::POST, "/apps".into(), creation(&name, new)),
        Write::Move(place) => (
            Method::POST,
            format!("/apps/{name}/move"),
            json!({ "team": place.team, "project": place.project, "environment": place.environment }),
        ),
        Write::Branch(branch) => (Method::PATCH, format!("/apps/{name}/branch"), json!({ "branch": branch })),
        Write::Limits(limits) => {
            let body = json!({
                "memory_max_mb": limits.memory_max_mb, "cpu_quota_percent": limits.cpu_quota_percent, "tasks_max": limits.tasks_max,
                "restart": false,
            });
            (Method::PATCH, format!("/apps/{name}/limits"), body)
        }
        Write::Health(gate, kept) => (
            Method::PATCH,
            format!("/apps/{name}/health"),
            with(kept, json!({ "path": gate.path, "expect": gate.expect, "timeout": gate.timeout })),
        ),
        Write::AddAlias(alias) => {
            (Method::POST, format!("/apps/{name}/domains"), json!({ "domain": alias, "kind": "alias" }))
        }
        Write::EnableAlias(alias) => {
            (Method::PUT, format!("/apps/{name}/domains/{alias}/enabled"), json!({ "enabled": true }))
        }
        Write::CreateDatabase(new) => {
            let mut body = database(new);
            body["restart"] = false.into();
            (Method::POST, format!("/apps/{name}/databases"), body)
        }
        Write::LinkDatabase { engine, name: database, variable, extra_variables } => {
            let body = json!({ "engine": engine, "database": database, "env_var": variable, "extra_vars": extra_variables, "restart": false });
            (Method::POST, format!("/apps/{name}/databases/link"), body)
        }
        Write::Variables(variables, _) => {
            (Method::PATCH, format!("/apps/{name}/env"), json!({ "set": exposed(variables) }))
        }
        Write::Files(_) => unreachable!("files take several calls, and none of them an approval"),
        Write::Declare(kind, document) => {
            let body = json!({ "declaration": document.expose(), "confirm": kind.spec().needs_consent });
            (Method::POST, format!("/apps/{name}/apply"), body)
        }
        Write::RemoveDomain(domain) => (Method::DELETE, format!("/apps/{name}/domains/{domain}"), json!({})),
        Write::RemoveTask => (Method::DELETE, format!("/cron/{name}"), json!({})),
        Write::Backups(schedule) => {
            let body = json!({
                "domain": name, "schedule": schedule.calendar, "timezone": schedule.timezone, "retention_count": schedule.retention_count,
                "retention_days": schedule.retention_days, "include_databases": schedule.include_databases,
            });
            (Method::POST, "/backup-schedules".into(), with(&schedule.kept, body))
        }
        Write::Cron(job) => {
            let body = json!({
                "name": name, "command": job.command.expose(), "schedule": job.calendar, "user": job.user,
                "working_directory": job.working_directory, "app_domain": job.app, "timeout": job.timeout, "service": job.service,
            });
            (Method::POST, "/cron".into(), without_nulls(body))
        }
        Write::CronEnabled(enabled) => {
            (Method::POST, format!("/cron/{name}/{}", if *enabled { "enable" } else { "disable" }), json!({}))
        }
        Write::Placement(placement) => {
            let body = json!({
                "nodes": placement.nodes, "labels": placement.labels, "serial": placement.serial, "max_failures": placement.max_failures,
                "canary": placement.canary, "rollback_on_failure": placement.rollback_on_failure,
            });
            (Method::PUT, format!("/fleet/placements/{name}"), body)
        }
    };
    // A job that is meant to be off must not be left on for one lost reply.
    Call {
        repeatable: change.write == Write::CronEnabled(false),
        ..Call::write(method, change.resource.site(), &route, body)
    }
}

fn creation(domain: &str, new: &NewApplication) -> Value {
    without_nulls(json!({
        "domain": domain, "source": new.source.as_ref().map(Secret::expose), "recipe": new.recipe, "app_type": new.r#type,
        "branch": new.branch, "port": new.port, "ssl": new.ssl,
        "team": new.place.team, "project": new.place.project, "environment": new.place.environment,
        "env_vars": exposed(&new.variables), "database": new.database.as_ref().map(database),
        "memory_max_mb": new.limits.memory_max_mb, "cpu_quota_percent": new.limits.cpu_quota_percent, "tasks_max": new.limits.tasks_max,
        "health_path": new.gate.path, "health_expect": new.gate.expect, "health_timeout": new.gate.timeout,
    }))
}

fn database(new: &NewDatabase) -> Value {
    without_nulls(json!({ "engine": new.engine, "name": new.name, "env_var": new.variable }))
}

pub(super) fn exposed(variables: &BTreeMap<VariableName, Secret>) -> Value {
    variables.iter().map(|(name, value)| (name.to_string(), Value::from(value.expose()))).collect()
}

fn with(kept: &Kept, mut body: Value) -> Value {
    kept.0.iter().for_each(|(field, value)| body[field] = value.clone());
    body
}

fn without_nulls(mut body: Value) -> Value {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    body
}
