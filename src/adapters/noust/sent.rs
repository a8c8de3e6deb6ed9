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
}

impl Api {
    pub(super) async fn send(&self, call: Call) -> Result<Sent, ApiError> {
        self.interpret(&self.call(&call).await?)
    }

    /// A status of success proves little: a 200 can say `success: false`.
    pub(super) fn interpret(&self, reply: &Value) -> Result<Sent, ApiError> {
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
