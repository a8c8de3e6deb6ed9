use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use super::*;

const TOKEN: &str = "hunter2-token";
const BASIC: &str = "YWRhOmh1bnRlcjItdG9rZW4=";

/// Gives its URL, and the head of each request that it gets.
fn server(status_and_headers: &str, body: &str) -> (String, Receiver<String>) {
    let response =
        format!("HTTP/1.1 {status_and_headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (seen, requests) = channel();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let head = BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            seen.send(head.collect()).ok();
            socket.write_all(response.as_bytes()).ok();
        }
    });
    (url, requests)
}

async fn failure(remote: Remote) -> GitError {
    let cache = tempfile::tempdir().unwrap();
    let remote = Remote { username: Some("ada".into()), token: Some(Secret::new(TOKEN)), ..remote };
    Mirror::new(cache.path().into(), remote).follow(main_branch()).await.unwrap_err()
}

#[tokio::test]
async fn sends_the_token_and_reports_its_refusal() {
    let (url, requests) = server("401 Unauthorized", "");
    assert_eq!(failure(remote(&format!("{url}/infra"))).await, GitError::Denied("HTTP status 401".into()));
    assert!(requests.recv().unwrap().contains(BASIC));
}

#[tokio::test]
async fn hides_a_token_that_the_server_quotes() {
    let line = format!("version bad {TOKEN} {BASIC}");
    let body = format!("{:04x}{line}", line.len() + 4);
    let (url, _) = server("200 OK\r\nContent-Type: application/x-git-upload-pack-advertisement", &body);
    let error = failure(remote(&format!("{url}/infra"))).await.to_string();
    assert!(!error.contains(TOKEN) && !error.contains(BASIC) && error.contains("***"), "{error}");
}

#[tokio::test]
async fn the_token_follows_no_redirect_and_crosses_no_proxy_in_the_clear() {
    let (elsewhere, requests) = server("404 Not Found", "");
    let (url, _) = server(&format!("302 Found\r\nLocation: {elsewhere}/infra/info/refs?service=git-upload-pack"), "");
    let direct = remote(&format!("{url}/infra"));
    assert!(failure(direct.clone()).await.to_string().contains("redirect"));
    assert!(failure(Remote { proxy: Some(elsewhere), ..direct }).await.to_string().contains("plain http"));
    assert!(requests.try_recv().is_err());
}

#[tokio::test]
async fn each_answer_is_told_with_its_cause_and_whether_waiting_helps() {
    for (answer, phrase, needs_a_person) in [
        ("200 OK\r\nContent-Type: text/plain", "dumb HTTP", true),
        ("200 OK\r\nContent-Type: text/html", "login page", true),
        ("403 Forbidden", "refused access: HTTP status 403;", true),
        ("429 Too Many Requests", "repository: HTTP status 429;", false),
        ("503 Service Unavailable", "repository: HTTP status 503;", false),
    ] {
        let error = failure(remote(&format!("{}/infra", server(answer, "").0))).await;
        assert!(error.to_string().contains(phrase) && error.needs_a_person() == needs_a_person, "{error}");
    }
}

#[tokio::test]
async fn a_refused_token_without_a_user_name_is_told_of_those_that_need_one() {
    let (cache, (url, _)) = (tempfile::tempdir().unwrap(), server("401 Unauthorized", ""));
    let remote = Remote { token: Some(Secret::new(TOKEN)), ..remote(&format!("{url}/infra")) };
    let error = Mirror::new(cache.path().into(), remote).follow(main_branch()).await.unwrap_err().to_string();
    assert!(error.contains("deploy token") && error.contains("x-bitbucket-api-token-auth"), "{error}");
}
