//! A real moto on loopback, behind a relay that counts the agent's calls and can spoil them.

use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::response::{IntoResponse, Response};

use crate::reporting::listener::{Listener, Request, reply};
use crate::rig::*;

/// That of every access key. Only an assumed role leads to another.
pub const HOME_ACCOUNT: &str = "123456789012";
pub const REGION: &str = "eu-west-1";

#[derive(Default)]
pub struct Traffic {
    /// The operation and the body of each.
    calls: Vec<String>,
    /// Calls with this text get that status and code.
    pub trouble: Option<(&'static str, u16, &'static str)>,
}

pub struct Moto {
    child: Child,
    direct_url: String,
    account: &'static str,
    relay: Listener,
    traffic: Arc<Mutex<Traffic>>,
}

impl Moto {
    /// What the test stores belongs to `account`.
    pub fn start(account: &'static str) -> Self {
        let port = free_port();
        let mut server = script("stores");
        server.args(["moto", &port.to_string()]).env("AWS_EC2_METADATA_DISABLED", "true");
        let child = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (direct_url, traffic) = (format!("http://127.0.0.1:{port}"), Arc::default());
        let relay = Listener::start({
            let (url, traffic) = (direct_url.clone(), Arc::clone(&traffic));
            move |request| relay(request, &url, &traffic)
        });
        let moto = Self { child, direct_url, account, relay, traffic };
        until(|| TcpStream::connect(("127.0.0.1", port)).is_ok(), |is_listening| *is_listening);
        // It loads a service at its first call, which on a busy machine outlasts the agent's patience.
        moto.secrets_manager("ListSecrets", json!({}));
        moto.call("ssm", "AmazonSSM.DescribeParameters", json!({}));
        moto
    }

    pub fn url(&self) -> &str {
        &self.relay.url
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap()
    }

    pub fn count(&self, text: &str) -> usize {
        self.traffic().calls.iter().filter(|call| call.contains(text)).count()
    }

    #[track_caller]
    pub fn create_secret(&self, name: &str, text: impl ToString) {
        self.secrets_manager("CreateSecret", json!({ "Name": name, "SecretString": text.to_string() }));
    }

    #[track_caller]
    pub fn rotate_secret(&self, name: &str, text: impl ToString) {
        self.secrets_manager("PutSecretValue", json!({ "SecretId": name, "SecretString": text.to_string() }));
    }

    #[track_caller]
    pub fn put_secure_string(&self, name: &str, text: &str) {
        let parameter = json!({ "Name": name, "Value": text, "Type": "SecureString", "Overwrite": true });
        self.call("ssm", "AmazonSSM.PutParameter", parameter);
    }

    #[track_caller]
    pub fn secrets_manager(&self, operation: &str, body: Value) {
        self.call("secretsmanager", &format!("secretsmanager.{operation}"), body);
    }

    /// moto checks no signature, and reads only the region and the service from it.
    #[track_caller]
    fn call(&self, service: &str, target: &str, body: Value) {
        let scope = format!("test/20260101/{REGION}/{service}/aws4_request");
        let request = http()
            .post(&self.direct_url)
            .header("authorization", format!("AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"))
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", target)
            .header("x-moto-account-id", self.account);
        let response = request.body(body.to_string()).send().unwrap();
        assert!(response.status().is_success(), "{}", response.text().unwrap());
    }
}

fn relay(request: Request, url: &str, traffic: &Mutex<Traffic>) -> Response {
    let call = format!("{} {}", request.header("x-amz-target"), request.text());
    let trouble = traffic.lock().unwrap().trouble.filter(|(text, ..)| call.contains(text));
    traffic.lock().unwrap().calls.push(call);
    if let Some((_, status, code)) = trouble {
        // STS speaks XML.
        return match request.header("x-amz-target") {
            "" => {
                let error = format!("<Error><Code>{code}</Code><Message>{MARKER}</Message></Error>");
                (reply(status, Value::Null).status(), format!("<ErrorResponse>{error}</ErrorResponse>")).into_response()
            }
            _ => reply(status, json!({ "__type": code, "message": MARKER })),
        };
    }
    let answer = http().post(url).headers(request.headers).body(request.body).send().unwrap();
    (answer.status(), answer.headers().clone(), answer.bytes().unwrap()).into_response()
}

impl Drop for Moto {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
