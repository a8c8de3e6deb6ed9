//! Accepts connections, and bounds how many there are and how long each may take.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use futures_util::future::join_all;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::adapters::tasks;
use crate::daemon::Daemon;

/// For each listener. Both together stay well below the usual limit of 1024 open files.
const MAX_CONNECTIONS: usize = 256;
const HEADERS_WITHIN: Duration = Duration::from_secs(5);
const MAX_HEADER_BYTES: usize = 32 * 1024;
/// Then a connection is asked to end, and after the grace it is ended: that covers a client that never reads.
const LIFETIME: Duration = Duration::from_secs(60);
const GRACE: Duration = Duration::from_secs(15);
/// As long as the command line waits for an apply.
const COMMAND_LIFETIME: Duration = Duration::from_secs(6 * 3600);

/// The other end of a connection. Every request carries it.
#[derive(Clone)]
pub struct Peer {
    pub address: IpAddr,
    is_awaiting: Arc<AtomicBool>,
}

impl Peer {
    /// The connection then outlives the usual limit, and is the last to make room. It must end with that answer.
    pub fn awaits_a_command(&self) {
        self.is_awaiting.store(true, Ordering::Relaxed);
    }

    fn is_awaiting(&self) -> bool {
        self.is_awaiting.load(Ordering::Relaxed)
    }
}

pub struct Listeners(Vec<(std::net::TcpListener, Router)>);

impl Listeners {
    pub fn bind(daemon: &Arc<Daemon>) -> Result<Self, String> {
        let routes = match daemon.listen() {
            (main, None) => vec![(main, super::monitoring(daemon, main).merge(super::hooks()))],
            (main, Some(hooks)) => vec![(main, super::monitoring(daemon, main)), (hooks, super::hooks())],
        };
        let bind = |(address, router): (SocketAddr, Router<Arc<Daemon>>)| {
            let listener = std::net::TcpListener::bind(address)
                .and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
            let listener = listener.map_err(|error| {
                format!("cannot listen on {address}: {error}; choose another address with `listen` or --listen")
            })?;
            Ok((listener, router.with_state(daemon.clone())))
        };
        routes.into_iter().map(bind).collect::<Result<_, _>>().map(Self)
    }

    /// On a thread of their own, so that neither a long plan delays a scrape, nor a flood of requests a plan.
    pub fn serve(self) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let _entered = runtime.enter();
        let mut loops = Vec::new();
        for ((listener, router), role) in self.0.into_iter().zip(["main", "hooks"]) {
            tracing::info!(address = %listener.local_addr()?, role, "listening");
            loops.push(accept(TcpListener::from_std(listener)?, router));
        }
        drop(_entered);
        tasks::thread("http", move || drop(runtime.block_on(join_all(loops)))).map(drop)
    }
}

async fn accept(listener: TcpListener, router: Router) {
    let mut connections = VecDeque::<(Peer, JoinHandle<()>)>::new();
    loop {
        let Ok((stream, address)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        connections.retain(|(_, connection)| !connection.is_finished());
        // The oldest makes room, so that idle clients cannot lock a scrape or a forge out.
        if connections.len() >= MAX_CONNECTIONS
            && let Some((_, oldest)) =
                connections.remove(connections.iter().position(|(peer, _)| !peer.is_awaiting()).unwrap_or(0))
        {
            oldest.abort();
        }
        let peer = Peer { address: address.ip().to_canonical(), is_awaiting: Arc::default() };
        #[expect(clippy::disallowed_methods, reason = "no stranger's request may end the agent")]
        connections.push_back((peer.clone(), tokio::spawn(converse(stream, peer, router.clone()))));
        // Lets it be answered before a burst of newer ones can push it out.
        tokio::task::yield_now().await;
    }
}

async fn converse(stream: TcpStream, peer: Peer, router: Router) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADERS_WITHIN).max_buf_size(MAX_HEADER_BYTES);
    let (router, carried) = (TowerToHyperService::new(router), peer.clone());
    let service = service_fn(move |mut request: hyper::Request<Incoming>| {
        request.extensions_mut().insert(carried.clone());
        router.call(request)
    });
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    if timeout(LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        if timeout(GRACE, connection.as_mut()).await.is_err() && peer.is_awaiting() {
            // However it ends is the client's business.
            let _ = timeout(COMMAND_LIFETIME, connection).await;
        }
    }
}
