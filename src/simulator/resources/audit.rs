//! The audit log.

use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use crate::simulator::clock::Instant;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] =
    &[Route::new("GET /audit", "audit.read", list), Route::new("GET /audit/status", "audit.read", status)];

const BYTES_PER_RECORD: usize = 512;
/// Reads of the log that follow each other this closely leave one record.
const READS_MERGE_WITHIN: Duration = Duration::from_secs(60);

#[derive(Serialize)]
struct Record {
    seq: usize,
    timestamp: Instant,
    action: String,
    result: String,
    actor: String,
    who: Who,
    resource: String,
    category: &'static str,
    correlation_id: String,
    detail: Option<String>,
}

#[derive(Serialize)]
struct Who {
    kind: &'static str,
}

#[derive(Default)]
pub struct Audit {
    records: Vec<Record>,
    next_recorded_read: Instant,
}

impl Audit {
    pub fn record_change(&mut self, call: &Call, action: &str, resource: &str) {
        self.push(call, action, resource, "change");
    }

    /// Some details of a call name no caller, and only its mark ties them to it.
    pub fn record_as_own_doing(&mut self, call: &Call, action: &str, resource: &str) {
        let record = self.push(call, action, resource, "change");
        (record.actor, record.who) = ("system".into(), Who { kind: "system" });
    }

    pub fn record_read(&mut self, call: &Call, action: &str, resource: &str) {
        self.push(call, action, resource, "read");
    }

    /// Every call but a GET is filed as a change, with nothing to tell a dry run from a write.
    pub fn record_outcome(&mut self, call: &Call, action: &str, outcome: &Outcome) {
        let record = self.push(call, action, &call.path, "change");
        if let Err(Refusal { status: status @ 400.., .. }) = outcome {
            record.result = format!("error:{status}");
        }
    }

    fn push(&mut self, call: &Call, action: &str, resource: &str, category: &'static str) -> &mut Record {
        // Pages are cut by time, so no two records may share one.
        let earliest = self.records.last().map(|last| last.timestamp.plus(Duration::from_micros(1)));
        let (kind, actor) = match call.caller.actor() {
            caller if call.caller.is_central => ("fleet", format!("fleet-central on behalf of {caller}")),
            caller => ("token", caller),
        };
        self.records.push_mut(Record {
            seq: self.records.len() + 1,
            timestamp: Instant::now().max(earliest.unwrap_or_default()),
            action: action.to_owned(),
            result: "ok".to_owned(),
            actor,
            who: Who { kind },
            resource: resource.to_owned(),
            category,
            correlation_id: call.request_id().map_or_else(|| format!("{:016x}", fastrand::u64(..)), str::to_owned),
            detail: None,
        })
    }
}

/// Newest first. The next page is asked for with `before`, which is a time and not a `seq`.
fn list(server: &mut Server, call: &Call) -> Outcome {
    let audit = &mut server.audit;
    if audit.next_recorded_read.has_passed() {
        audit.next_recorded_read = Instant::now().plus(READS_MERGE_WITHIN);
        audit.record_read(call, "audit.read", "audit log");
    }
    let limit = call.query("limit")?.unwrap_or(50);
    if !(1..=200).contains(&limit) {
        return Err(Refusal::unprocessable("A page holds 1 to 200 records").blaming("limit"));
    }
    let before = call.query::<String>("before")?.and_then(|text| Instant::parse(&text));
    let lets_through = |filter: &str, value: &str| match call.query::<String>(filter) {
        Ok(Some(wanted)) => wanted == value,
        _ => true,
    };
    let items: Vec<_> = (audit.records.iter().rev())
        .filter(|record| before.is_none_or(|before| record.timestamp < before))
        .filter(|record| lets_through("correlation_id", &record.correlation_id) && lets_through("actor", &record.actor))
        .filter(|record| lets_through("action", &record.action) && lets_through("category", record.category))
        .take(limit)
        .collect();
    Reply::ok(json!({ "items": items, "next_before": items.get(limit - 1).map(|last| last.timestamp) }))
}

fn status(server: &mut Server, _: &Call) -> Outcome {
    let total_bytes = server.audit.records.len() * BYTES_PER_RECORD;
    Reply::ok(json!({ "status": "ok", "problems": [], "total_bytes": total_bytes, "failing": false }))
}
