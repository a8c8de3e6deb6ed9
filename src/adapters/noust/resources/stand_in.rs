//! What an application is created from when it is to run a commit: a program that only passes its health check.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use crate::adapters::noust::api::{Call, segment};
use crate::adapters::noust::{Api, ApiError, Cause};
use crate::model::names::Site;
use crate::model::secret::Secret;
use crate::plan::NewApplication;

/// The server lists it as the start command until another release is tried.
pub const START: &str = "/usr/bin/env python3 noust-agent-stand-in.py";
/// Python is on every server, since Noust is written in it. No file is served: the application's variables are beside it.
const PROGRAM: &str = r#"import http.server, os, sys

class StandIn(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(sys.argv[1]))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Length", "0")
        self.end_headers()

http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), StandIn).serve_forever()
"#;

/// Gives the source that names it.
pub async fn upload(api: &Api, site: &Site, new: &NewApplication) -> Answer<Secret> {
    #[derive(Deserialize)]
    struct Upload {
        id: String,
    }
    #[derive(Deserialize)]
    struct Finished {
        source: Secret,
    }
    // Each try is another upload, so an approval of one of these calls would never be used.
    api.require_alone("apps.manage").await?;
    let archive =
        archive(new).map_err(|error| ApiError::new(Cause::Refused, format!("cannot pack a stand-in: {error}")))?;
    let announcement = json!({ "file_name": "noust-agent-stand-in.tar", "size": archive.len() });
    let Upload { id } = api.call(&Call::write(Method::POST, site, "/uploads", announcement)).await?;
    let part = |method, rest: &str| Call::write(method, site, &format!("/uploads/{}{rest}", segment(&id)), json!({}));
    api.call::<Upload>(&Call { body: None, bytes: Some(archive), ..part(Method::PUT, "?offset=0") }).await?;
    Ok(api.call::<Finished>(&part(Method::POST, "/complete")).await?.source)
}

fn archive(new: &NewApplication) -> std::io::Result<Vec<u8>> {
    let status = new.gate.expect.as_deref().and_then(|codes| codes.get(..3)).unwrap_or("200");
    let project = format!("build:\n  install: /bin/true\n  build: /bin/true\n  start: {START} {status}\n");
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in [("noust.yaml", &*project), ("noust-agent-stand-in.py", PROGRAM)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, text.as_bytes())?;
    }
    archive.into_inner()
}
