//! The thread that listens on loopback, and the faults that only a network can have.

use std::future::pending;
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use axum::Router;
use axum::body::Bytes;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, State};
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::serve::{IncomingStream, Listener};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime;
use tokio::sync::oneshot;

use crate::simulator::resources::jobs;
use crate::simulator::server::{Server, SharedServer};
use crate::simulator::wire::{Call, Refusal};
use crate::simulator::{Effect, Request, dispatch};

pub struct Transport {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    runtime: runtime::Handle,
    /// The thread is blocked for as long as this lives.
    hanging: Mutex<Option<mpsc::SyncSender<()>>>,
}

impl Transport {
    pub fn start(server: SharedServer) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            Loopback(TcpListener::from_std(listener)?)
        };
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("noust-simulator".into()).spawn(move || {
            let router = Router::new().fallback(answer).with_state(server.clone());
            runtime.spawn(axum::serve(listener, router.into_make_service_with_connect_info::<Line>()).into_future());
            runtime.spawn(jobs::work(server));
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { address, running: Some((stop, thread)), runtime: handle, hanging: Mutex::default() })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn hang(&self, hangs: bool) {
        let mut hanging = self.hanging.lock().unwrap_or_else(PoisonError::into_inner);
        if !hangs {
            *hanging = None;
        } else if hanging.is_none() {
            let (release, released) = mpsc::sync_channel(0);
            self.runtime.spawn(async move { while released.recv().is_ok() {} });
            // The channel has no room, so this returns once the thread is in that loop.
            release.send(()).expect("the thread runs");
            *hanging = Some(release);
        }
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        self.hang(false);
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // Waiting makes sure that the port and every connection are closed when `drop` returns.
            let _ = thread.join();
        }
    }
}

async fn answer(
    State(server): State<SharedServer>,
    ConnectInfo(line): ConnectInfo<Line>,
    head: Parts,
    body: Bytes,
) -> Response {
    let delivery = receive(&mut server.lock(), Call::new(head, &body));
    match delivery {
        Delivery::Send(response) => return response,
        Delivery::HangUp => line.hang_up(),
        Delivery::Never => {}
    }
    // The connection's end cancels this future.
    pending().await
}

enum Delivery {
    Send(Response),
    HangUp,
    Never,
}

fn receive(server: &mut Server, call: Call) -> Delivery {
    let mut request = Request::unanswered(&call);
    let delivery = match server.faults.strike(&request) {
        None => Delivery::Send(dispatch::serve(server, call)),
        Some(Effect::Status(status, code, detail)) => {
            Delivery::Send(Refusal::new(status, code, detail).into_response())
        }
        Some(Effect::RateLimited { retry_after_secs }) => {
            Delivery::Send(Refusal::too_many("rate_limited", retry_after_secs).into_response())
        }
        Some(Effect::Redirect(url)) => Delivery::Send(Redirect::temporary(&url).into_response()),
        Some(Effect::Garbage) => Delivery::Send(Html("<html>Sign in to this network</html>").into_response()),
        Some(Effect::Swallow) => Delivery::Send(axum::Json(serde_json::json!({})).into_response()),
        Some(Effect::DropReply) => {
            request.status = dispatch::serve(server, call).status().as_u16();
            Delivery::HangUp
        }
        Some(Effect::DropBefore) => Delivery::HangUp,
        Some(Effect::Hang) => Delivery::Never,
    };
    if let Delivery::Send(response) = &delivery {
        request.status = response.status().as_u16();
    }
    server.requests.push(request);
    delivery
}

/// A second handle on a connection's socket, since a handler cannot otherwise close it without replying.
#[derive(Clone, Debug)]
struct Line(Arc<std::net::TcpStream>);

impl Line {
    fn tap(stream: TcpStream) -> io::Result<(TcpStream, Self)> {
        stream.set_nodelay(true)?;
        let stream = stream.into_std()?;
        let line = Self(Arc::new(stream.try_clone()?));
        Ok((TcpStream::from_std(stream)?, line))
    }

    fn hang_up(&self) {
        // It fails only if the client has already gone.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Connected<IncomingStream<'_, Loopback>> for Line {
    fn connect_info(stream: IncomingStream<'_, Loopback>) -> Self {
        stream.remote_addr().clone()
    }
}

struct Loopback(TcpListener);

impl Listener for Loopback {
    type Io = TcpStream;
    type Addr = Line;

    async fn accept(&mut self) -> (TcpStream, Line) {
        loop {
            let (stream, _) = Listener::accept(&mut self.0).await;
            if let Ok(accepted) = Line::tap(stream) {
                return accepted;
            }
        }
    }

    fn local_addr(&self) -> io::Result<Line> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
