//! What only a database on the network, with several agents, has to get right.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use super::*;
use crate::adapters::store::backend::Move;

impl Bench {
    fn database(&self) -> &rig::Postgres {
        self.postgres.as_ref().unwrap()
    }
}

/// Stands between an agent and the database's Unix socket, where it can read what passes.
#[derive(Default)]
struct Relay {
    connections: AtomicUsize,
    /// It takes all that is sent, and passes nothing on.
    is_deaf: AtomicBool,
    loses_the_next_commits_answer: AtomicBool,
}

impl Relay {
    fn before(postgres: &rig::Postgres) -> (Arc<Self>, Postgres) {
        let (relay, listener) = (Arc::new(Self::default()), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("postgres://agent@{}/noust", listener.local_addr().unwrap());
        let (socket, this) = (postgres.path(&format!(".s.PGSQL.{}", postgres.port)), relay.clone());
        thread::spawn(move || {
            for agent in listener.incoming().flatten() {
                this.connections.fetch_add(1, Ordering::SeqCst);
                let (this, database) = (this.clone(), UnixStream::connect(&socket).unwrap());
                thread::spawn(move || this.pass_on(&agent, &database));
            }
        });
        (relay, Postgres::open(&shared(&url)).unwrap().0)
    }

    fn pass_on(&self, mut agent: &TcpStream, mut database: &UnixStream) -> io::Result<()> {
        let (mut from, mut to) = (database.try_clone()?, agent.try_clone()?);
        let answers = thread::spawn(move || io::copy(&mut from, &mut to));
        let mut buffer = [0; 65536];
        while let count @ 1.. = agent.read(&mut buffer)? {
            let is_commit = buffer[..count].ends_with(b"COMMIT\0");
            if is_commit && self.loses_the_next_commits_answer.swap(false, Ordering::SeqCst) {
                agent.shutdown(Shutdown::Write)?;
                database.write_all(&buffer[..count])?;
                return answers.join().unwrap().map(drop);
            }
            if !self.is_deaf.load(Ordering::SeqCst) {
                database.write_all(&buffer[..count])?;
            }
        }
        database.shutdown(Shutdown::Both)
    }
}

/// A call fails at once for a while after the database was found to be down.
fn eventually<T>(mut call: impl FnMut() -> Option<T>) -> T {
    let pause = || thread::sleep(std::time::Duration::from_millis(20));
    (0..3000)
        .find_map(|_| {
            call().or_else(|| {
                pause();
                None
            })
        })
        .expect("gave up waiting")
}

#[test]
#[ignore = "run by tests/real"]
fn agents_that_start_at_once_agree_and_page_through_what_they_all_write() {
    let bench = Bench::postgres();
    let identities = thread::scope(|scope| {
        let agents = ["a", "b", "c"].map(|target| {
            let bench = &bench;
            scope.spawn(move || {
                let (mut db, identity) = bench.open();
                for second in 0..60 {
                    db.update(&recording([command(target, second)])).unwrap();
                    db.set_post("shared", &(second % 3).to_string(), Some(target)).unwrap();
                    let own = history(&mut *db, None).into_iter().filter(|entry| *entry.target == *target);
                    assert!(own.map(|entry| entry.at).eq((0..=second).map(moment)));
                }
                identity
            })
        });
        agents.map(|agent| agent.join().unwrap())
    });
    assert!(identities.iter().all(|one| one.key == identities[0].key && one.incarnation == identities[0].incarnation));
}

#[test]
#[ignore = "run by tests/real"]
fn a_restart_of_the_database_costs_no_call_and_a_restore_is_noticed() {
    let bench = Bench::postgres();
    let ((mut db, identity), database) = (bench.open(), bench.database());
    db.update(&everything("a")).unwrap();

    database.restart();
    db.update(&everything("b")).unwrap();
    database.sql("VACUUM (FULL, FREEZE)");
    database.restart();
    assert_has_everything(&mut *db, "b");
    database.stop();
    assert!(matches!(db.names(), Err(StoreError::Unreachable { .. })));
    database.start();
    assert_eq!(eventually(|| db.names().ok()).len(), 2);

    database.restore(&database.dump());
    assert!(matches!(db.update(&everything("c")), Err(StoreError::Replaced(_))));
    let (mut db, restored) = bench.open();
    assert!(restored.key == identity.key && restored.incarnation != identity.incarnation);
    assert_has_everything(&mut *db, "a");
    assert_has_nothing(&mut *db, "c");
}

#[test]
#[ignore = "run by tests/real"]
fn what_is_sent_again_after_a_lost_answer_counts_once() {
    let bench = Bench::postgres();
    let (relay, mut db) = Relay::before(bench.database());
    db.update(&recording([drift("a", "one.test", 1, None)])).unwrap();
    let mut entries = vec![command("a", 2), drift("a", "one.test", 1, Some(3)), drift("a", "one.test", 4, None)];

    relay.loses_the_next_commits_answer.store(true, Ordering::SeqCst);
    assert!(matches!(db.update(&recording(entries.clone())), Err(StoreError::Unreachable { .. })));
    eventually(|| (history(&mut db, None).len() == 3).then_some(()));
    entries.push(command("a", 5));
    db.update(&recording(entries.clone())).unwrap();

    entries.swap(0, 1);
    assert_eq!(history(&mut db, None), entries);
    db.update(&everything("old")).unwrap();
    for _ in 0..2 {
        db.reorganise(&[Move::Rename { from: name("old"), to: name("new") }]).unwrap();
        assert_has_everything(&mut db, "new");
    }
}

#[test]
#[ignore = "run by tests/real"]
fn a_queue_of_calls_waits_once_for_a_database_that_is_silent() {
    let bench = Bench::postgres();
    let (relay, mut db) = Relay::before(bench.database());

    relay.is_deaf.store(true, Ordering::SeqCst);
    for _ in 0..300 {
        assert!(db.names().unwrap_err().to_string().contains("no answer within"));
    }

    assert!(relay.connections.load(Ordering::SeqCst) < 5);
    relay.is_deaf.store(false, Ordering::SeqCst);
    eventually(|| db.names().ok());
}

#[test]
#[ignore = "run by tests/real"]
fn an_agent_that_freezes_in_a_transaction_holds_nobody_up_for_long() {
    let bench = Bench::postgres();
    let mut db = bench.backend();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _frozen = runtime.block_on(async {
        let (client, connection) = shared(&bench.database().url()).database.connect().await.unwrap();
        tasks::spawn("frozen", connection);
        client.batch_execute("BEGIN; LOCK targets").await.unwrap();
        client
    });

    db.update(&everything("a")).unwrap();

    assert!(bench.database().log().contains("idle-in-transaction timeout"));
}
