//! Stands between the agent and a server, real or simulated, and spoils chosen requests.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use super::until;

#[derive(Debug, Clone, Copy)]
pub enum Mischief {
    None,
    Status(u16),
    DropRequest,
    /// The server acts on it, and the agent never hears.
    DropReply,
    /// The request gets no further, and its connection stays open.
    HoldRequest,
    /// As `DropReply`, and the connection stays open.
    HoldReply,
    /// It is held until [`Proxy::let_replies_through`].
    DelayReply,
}

#[derive(Default)]
struct Plans {
    reads: VecDeque<Mischief>,
    writes: VecDeque<Mischief>,
    /// While it is `Some`, writes wait here, and it counts them.
    stalled: Option<usize>,
    is_holding: bool,
    pardons: usize,
}

pub struct Proxy {
    pub url: String,
    plans: Arc<Mutex<Plans>>,
}

impl Proxy {
    pub fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), plans: Arc::default() };
        let (server, plans) = (url.trim_start_matches("http://").to_owned(), proxy.plans.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, plans) = (TcpStream::connect(&server), plans.clone());
                thread::spawn(move || relay(client, server?, &plans));
            }
        });
        proxy
    }

    /// For the next reads and the next writes, one each.
    pub fn spoil(&self, reads: Vec<Mischief>, writes: Vec<Mischief>) {
        let mut plans = self.plans.lock().unwrap();
        (plans.reads, plans.writes, plans.is_holding) = (reads.into(), writes.into(), false);
    }

    /// Whether a request or a reply has been held since the last [`Self::spoil`].
    pub fn is_holding(&self) -> bool {
        self.plans.lock().unwrap().is_holding
    }

    /// Those that have been delayed go on their way after all.
    pub fn let_replies_through(&self) {
        self.plans.lock().unwrap().pardons += 1;
    }

    /// Ends when a write that `cause` brought about is on its way. It gets no further until [`Self::release`].
    pub fn stall_write<T>(&self, cause: impl FnOnce() -> T) -> T {
        self.plans.lock().unwrap().stalled = Some(0);
        let result = cause();
        until(|| self.plans.lock().unwrap().stalled, |stalled| *stalled > Some(0));
        result
    }

    pub fn release(&self) {
        self.plans.lock().unwrap().stalled = None;
    }
}

fn relay(mut client: TcpStream, mut server: TcpStream, plans: &Arc<Mutex<Plans>>) -> std::io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let [drops_reply, holds_reply, delays_reply] = [(); 3].map(|()| Arc::new(AtomicBool::new(false)));
    let (holds, delays, told) = (holds_reply.clone(), delays_reply.clone(), plans.clone());
    let (mut from, mut to, drops) = (server.try_clone()?, client.try_clone()?, drops_reply.clone());
    thread::spawn(move || {
        let mut buffer = [0; 16384];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if delays.swap(false, Ordering::SeqCst) {
                let earlier = told.lock().unwrap().pardons;
                told.lock().unwrap().is_holding = true;
                until(|| told.lock().unwrap().pardons, |pardons| *pardons > earlier);
            }
            if holds.load(Ordering::SeqCst) {
                told.lock().unwrap().is_holding = true;
            } else if drops.load(Ordering::SeqCst) || to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both)
    });
    let mut buffer = [0; 16384];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let text = String::from_utf8_lossy(&buffer[..length]);
        let mischief = match (text.contains("x-noust-request-id: git-"), text.contains(" HTTP/1.1\r\n")) {
            (true, _) => {
                plans.lock().unwrap().stalled.iter_mut().for_each(|count| *count += 1);
                until(|| plans.lock().unwrap().stalled, Option::is_none);
                plans.lock().unwrap().writes.pop_front()
            }
            (_, true) => plans.lock().unwrap().reads.pop_front(),
            _ => None,
        };
        match mischief.unwrap_or(Mischief::None) {
            Mischief::None => {}
            Mischief::DropReply => drops_reply.store(true, Ordering::SeqCst),
            Mischief::DelayReply => delays_reply.store(true, Ordering::SeqCst),
            Mischief::DropRequest => break,
            held @ (Mischief::HoldRequest | Mischief::HoldReply) => {
                holds_reply.store(true, Ordering::SeqCst);
                if matches!(held, Mischief::HoldRequest) {
                    plans.lock().unwrap().is_holding = true;
                    continue;
                }
            }
            Mischief::Status(status) => {
                write!(
                    client,
                    "HTTP/1.1 {status} No\r\nretry-after: 0\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
                )?;
                break;
            }
        }
        server.write_all(&buffer[..length])?;
    }
    // Only our half, so that the server still acts on what it was sent.
    server.shutdown(Shutdown::Write).and(client.shutdown(Shutdown::Both))
}
