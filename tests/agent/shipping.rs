//! The package, the first run, and monitoring.

mod demo;
pub mod doctor;
mod help;
mod image;
mod init;
mod monitoring;
mod package;

use std::fs;
use std::path::{Path, PathBuf};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn text_of(path: &str) -> String {
    fs::read_to_string(in_project(path)).unwrap()
}

/// Serves the routes on loopback for as long as it lives.
struct StandIn {
    url: String,
    _runtime: tokio::runtime::Runtime,
}

impl StandIn {
    fn serving(routes: axum::Router) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, _runtime: runtime }
    }
}

/// Every file and folder below this one, with the content of each file.
fn contents(folder: &Path) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
        found.extend(contents(&path));
        found.push((path.clone(), fs::read(path).ok()));
    }
    found.sort();
    found
}
