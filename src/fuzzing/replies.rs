//! Reads a server on loopback whose replies are the input: a line of `ROUTE BODY` for each.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};
use std::thread;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use super::Parts;
use crate::adapters::noust::{Api, Client, Endpoint};
use crate::documents::compose::{self, Choices, InProcess};
use crate::documents::manifest::Values;
use crate::model::names::Site;
use crate::model::secret::Secret;
use crate::plan::{Desired, Observation};
use crate::reconcile::{PlanOptions, Session, observe};

const MANIFEST: &str = "version: 1
vars: {}
applications:
  - {domain: a.test, source: 'git://x/a', branch: main, team: t, project: p, domains: [w.test], limits: {tasks_max: 20},
     health: {path: /up}, backups: {schedule: daily}, databases: [{engine: pg, id: db, params: {version: 15}}],
     env: {A: a, KEY: '${resources.db.outputs.url}'}, files: [{name: f, content: x, variable: F}], declaration: '1'}
  - {domain: b.test, source: 'git://x/b', env: {A: '${applications.a.test.outputs.url}'}}
cron: [{name: job, command: x y, schedule: daily, app: a.test}]
servers: [{name: n, labels: {a: b}}]
placements: [{domain: a.test, servers: [n]}]\x0c{app: {keep_releases: 3}, build: {start: x}, env: {B: b}, domains: {}, tasks: []}";

static INPUT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

pub fn replies(input: &[u8]) {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime"));
    static CLIENT: LazyLock<Arc<Client>> = LazyLock::new(start_server);
    static DESIRED: LazyLock<Arc<Desired>> = LazyLock::new(|| {
        let composed = compose::from_repository(&Parts::of(MANIFEST.as_bytes()), "0", &Choices::default(), &InProcess);
        Arc::new(Desired::new(Values::default(), composed.expect("it is valid")))
    });
    *INPUT.lock() = input.into();
    CLIENT.set_token_refused(false);
    let api = Api::reading(CLIENT.clone());
    let mut session =
        Session::new(api.clone(), DESIRED.clone(), PlanOptions { live: true, prune: true, ..PlanOptions::default() });
    RUNTIME.block_on(async {
        if let Ok(plan) = session.plan().await {
            let shown = json_of(&plan.view(plan.digest(&session.digest_key())));
            assert!(!shown.contains("\\u001b"), "a reply can steer a terminal: {shown}");
        }
        drop(observe(&api, &mut Observation::default(), crate::plan::export::draft).await.map(|export| export.text()));
        drop((api.job(&Site::HERE, "1").await, api.job_log(&Site::HERE, "1").await));
        drop(api.audit_changes(&Site::HERE, DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC).await);
    });
}

fn json_of(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).to_string()
}

fn start_server() -> Arc<Client> {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let url = format!("http://{}", listener.local_addr().expect("its address")).parse().expect("loopback");
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(thread::spawn(move || answer(&stream))))
    });
    Arc::new(
        Client::new(Endpoint { url, token: Secret::new("token"), authorities: None }, |_, _| ()).expect("a client"),
    )
}

fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let mut requests = BufReader::new(stream);
    loop {
        let head: Vec<_> =
            requests.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(route) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { return Ok(()) };
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        io::copy(&mut requests.by_ref().take(length.unwrap_or(0)), &mut io::sink())?;
        let input = INPUT.lock().clone();
        let body =
            input.split(|byte| *byte == b'\n').find_map(|line| line.strip_prefix(route.as_bytes())?.strip_prefix(b" "));
        let (status, body) =
            body.map_or((403, &b""[..]), |body| (if body.starts_with(b"{\"error") { 422 } else { 200 }, body));
        let head =
            format!("HTTP/1.1 {status} \r\nx-ratelimit-limit: 999999999\r\ncontent-length: {}\r\n\r\n", body.len());
        stream.write_all(&[head.as_bytes(), body].concat())?;
    }
}
