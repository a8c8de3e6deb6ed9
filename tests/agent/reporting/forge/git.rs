//! Git's smart HTTP, by the real git.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use axum::response::{IntoResponse, Response};

use crate::reporting::listener::Request;

pub fn serve(repository: &Path, route: &str, request: &Request) -> Response {
    let service = if route == "git-receive-pack" { "receive-pack" } else { "upload-pack" };
    let (flags, kind, mut body): (&[_], _, Vec<u8>) = match route {
        "info/refs" => (&["--advertise-refs"], "advertisement", b"001e# service=git-upload-pack\n0000".into()),
        _ => (&[], "result", Vec::new()),
    };
    let mut git = Command::new("git");
    git.args([service, "--stateless-rpc"]).args(flags).arg(repository);
    git.env("GIT_PROTOCOL", request.header("git-protocol")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&request.body).unwrap();
    body.extend(child.wait_with_output().unwrap().stdout);
    ([("content-type", format!("application/x-git-{service}-{kind}"))], body).into_response()
}
