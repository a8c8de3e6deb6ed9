//! Sends one write, and reads from its reply what became of it.

use serde_json::{Value, json};

use super::api::{Call, segment};
use super::resources::declarations;
use super::{Api, ApiError, Cause};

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
    pub(super) async fn send(&self, mut call: Call) -> Result<Sent, ApiError> {
        let mut reply = self.reply_to(&call).await?;
        // Approved between our look at the requests and the call.
        if reply["fields"]["state"] == "approved" && call.approval.is_none() {
            call.approval = held_as(&reply);
            reply = self.reply_to(&call).await?;
        }
        self.interpret(&reply)
    }

    async fn reply_to(&self, call: &Call) -> Result<Value, ApiError> {
        let reply = self.call(call).await?;
        // No event tells of a call that is held, so none is to be taken for its own.
        if let Some(domain) = call.echoing_application().filter(|_| held_as(&reply).is_some()) {
            self.client.own_events.take_echo(domain);
        }
        Ok(reply)
    }

    /// A status of success proves little: a 202 can be a refusal, and a 200 can say `success: false`.
    pub(super) fn interpret(&self, reply: &Value) -> Result<Sent, ApiError> {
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
