//! One suite for both kinds of store. `tests/real` runs the half that needs PostgreSQL.

/// Runs each of the named functions against a new store of each kind.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $test() {
                super::$test(&super::Bench::sqlite());
            })+
        }

        mod postgres {
            $(#[test]
            #[ignore = "run by tests/real"]
            fn $test() {
                super::$test(&super::Bench::postgres());
            })+
        }
    };
}

mod archive;
mod backend;
mod connection;
mod reading;
#[path = "../../../tests/agent/rig/postgres.rs"]
#[allow(dead_code, reason = "the scenarios use the rest")]
mod rig;

use std::collections::BTreeMap;
use std::net::{TcpListener, TcpStream};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use chrono::{DateTime, TimeDelta, Utc};
use tempfile::TempDir;

use super::*;
use crate::model::names::{ConfigName, ResourceId, ServerId, ServerUrl};
use crate::model::secret::Secret;
use crate::plan::{Acquisition, FieldFingerprint, Kind, ManagedField, ManagedFields, Provenance, SourceMark};
use crate::policy::gates::{Approval, Attribution, Controls};
use crate::policy::target::{Action, Drift, Entry, Event, HistoryFilter, LastPlan, TargetState};

/// What one database or the other could stumble over.
const AWKWARD: &str = "nul \0, \u{1}0, \\u0000, '\"target\":\"x\", é 🙂";

struct Bench {
    folder: TempDir,
    postgres: Option<rig::Postgres>,
}

impl Bench {
    fn sqlite() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), postgres: None }
    }

    fn postgres() -> Self {
        // Below the ports that the kernel hands out, and those of the scenarios.
        static NEXT: AtomicU16 = AtomicU16::new(20_000);
        let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
        let port = ports.find(|port| TcpStream::connect(("127.0.0.1", *port)).is_err()).unwrap();
        Self { postgres: Some(rig::Postgres::on(port)), ..Self::sqlite() }
    }

    fn state_dir(&self) -> StateDir {
        StateDir(self.folder.path().join("state"))
    }

    fn location(&self) -> Location {
        match &self.postgres {
            Some(postgres) => Location::Shared(shared(&postgres.url())),
            None => Location::Folder(self.state_dir()),
        }
    }

    /// As an agent opens it, but without the lock, and on this thread.
    fn open(&self) -> (Box<dyn Backend>, Identity) {
        match self.location() {
            Location::Shared(shared) => {
                let (backend, identity) = Postgres::open(&shared).unwrap();
                (Box::new(backend), identity)
            }
            Location::Folder(folder) => {
                drop(folder.lock().unwrap());
                let backend = Sqlite::open(&folder.database(), !folder.has_key()).unwrap();
                (Box::new(backend), Identity { key: folder.key().unwrap(), incarnation: folder.incarnation().unwrap() })
            }
        }
    }

    fn backend(&self) -> Box<dyn Backend> {
        self.open().0
    }

    fn store(&self) -> Store {
        match self.location() {
            Location::Shared(shared) => Store::open_shared(&self.state_dir(), &shared).unwrap(),
            Location::Folder(folder) => Store::open(&folder).unwrap(),
        }
    }

    fn sql(&self, statements: &str) {
        match &self.postgres {
            Some(postgres) => drop(postgres.sql(statements)),
            None => rusqlite::Connection::open(self.state_dir().database()).unwrap().execute_batch(statements).unwrap(),
        }
    }
}

fn shared(url: &str) -> SharedStore {
    SharedStore { database: Database::new(&Secret::new(url), None, "/".as_ref()).unwrap(), key: None }
}

pub fn name(text: &str) -> ConfigName {
    text.parse().unwrap()
}

pub fn server(host: &str) -> ServerId {
    (&host.parse::<ServerUrl>().unwrap()).into()
}

fn resource(domain: &str) -> ResourceId {
    ResourceId::from_key(&format!("application:{domain}")).unwrap()
}

fn moment(second: i64) -> DateTime<Utc> {
    "2026-01-01T00:00:00Z".parse::<DateTime<Utc>>().unwrap() + TimeDelta::seconds(second)
}

fn command(target: &str, second: i64) -> Entry {
    let reason = Some(AWKWARD.into());
    let action = Action { command: "sync".into(), subject: None, by: "test".into(), reason, until: None };
    Entry { target: name(target), at: moment(second), event: Event::Command(action) }
}

fn drift(target: &str, resource: &str, since: i64, until: Option<i64>) -> Entry {
    let (kind, ended_at): (Kind, _) = ("app.env".parse().unwrap(), until.map(moment));
    let drift = Drift {
        kind,
        resource: resource.into(),
        summary: AWKWARD.into(),
        ended_at,
        healed: false,
        changed_by: Vec::new(),
        applications: Default::default(),
    };
    Entry { target: name(target), at: moment(since), event: Event::Drift(drift) }
}

fn recording(entries: impl IntoIterator<Item = Entry>) -> Update {
    let history = Vec::from_iter(entries);
    Update { history: history.clone(), ..Update::of(history[0].target.clone()) }
}

/// Oldest first.
fn history(db: &mut dyn Backend, target: Option<&str>) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut take = |_, text: String| {
        entries.push(serde_json::from_str(&text).unwrap());
        true
    };
    db.history(target.map(name).as_ref(), None, &mut take).unwrap();
    entries.reverse();
    entries
}

/// Two fields of each application, on `a.test`.
fn managing(domains: &[&str]) -> ManagedEdit {
    let commit = "a".repeat(40).parse().unwrap();
    let acquisition = Arc::new(Acquisition { provenance: Provenance::Changed, commit, previous: Some(AWKWARD.into()) });
    let field = |path: &str, fulfilled: Option<NonZeroU64>| ManagedField {
        path: path.into(),
        fulfilled: fulfilled.map(FieldFingerprint),
        left_as: Some(FieldFingerprint(NonZeroU64::MIN)),
        source: SourceMark(u64::MAX),
        acquisition: acquisition.clone(),
    };
    let both = [field("env.A", Some(NonZeroU64::MAX)), field(AWKWARD, None)];
    let fields = domains.iter().flat_map(|domain| both.clone().map(|field| (resource(domain), field)));
    let fields = ManagedFields::restore(fields, BTreeMap::new()).into();
    ManagedEdit { server: server("a.test"), fields, edited: domains.iter().copied().map(resource).collect() }
}

fn state(second: i64) -> TargetState {
    TargetState { checked_at: Some(moment(second)), ..TargetState::default() }
}

/// Something of every part.
fn everything(target: &str) -> Update {
    let view = serde_json::json!({
        "empty": true, "in_sync": true, "digest": AWKWARD, "actions": [], "warnings": [], "unmanaged": [], "counts": {}, "notes": [],
    });
    let plan = serde_json::json!({ "view": view, "counts": {}, "due": [], "token_expires_at": null });
    let last_plan: Option<Arc<LastPlan>> = serde_json::from_value(plan).unwrap();
    let attribution = Attribution { by: "test".into(), at: moment(0), reason: Some(AWKWARD.into()) };
    Update {
        post: None,
        target: name(target),
        state: Some(TargetState { last_plan: last_plan.clone(), ..state(1) }.into()),
        last_plan: Some(last_plan),
        controls: Some(Controls {
            approval: Some(Approval { attribution, digest: "f00d".into() }),
            ..Controls::default()
        }),
        managed: Some(managing(&["one.test", "two.test"])),
        history: vec![command(target, 2), drift(target, "one.test", 1, None)],
    }
}

#[track_caller]
fn assert_has_everything(db: &mut dyn Backend, target: &str) {
    let (expected, stored) = (everything(target), db.target(&name(target)).unwrap());
    assert_eq!((Some(stored.state.into()), Some(stored.controls)), (expected.state, expected.controls));
    assert_eq!(stored.open_drifts, expected.history[1..]);
    assert_eq!(history(db, Some(target)), expected.history);
    assert_eq!(db.managed_fields(&server("a.test"), &name(target)).unwrap(), *expected.managed.unwrap().fields);
}

#[track_caller]
fn assert_has_nothing(db: &mut dyn Backend, target: &str) {
    let stored = db.target(&name(target)).unwrap();
    assert_eq!((stored.state, stored.controls, stored.open_drifts), Default::default());
    assert_eq!(history(db, Some(target)), []);
    assert_eq!(db.managed_fields(&server("a.test"), &name(target)).unwrap(), ManagedFields::default());
}
