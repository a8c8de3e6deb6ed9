//! The real daemon, a temporary git repository and a simulated Noust server: merge, apply, drift, metric and heal.
//!
//! `cargo run --example demo`

use std::error::Error;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use noust_simulator::{Simulator, TokenKind};
use serde_json::json;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const HOOK_SECRET: &str = "demo";
const MANIFEST: &str = "\
version: 1
applications:
  - domain: shop.example.com
    source: git://127.0.0.1/hello.git
    ssl: false
    env: { GREETING: Hello from git }
    limits: { memory_max_mb: 256 }
";

fn main() -> ExitCode {
    // The demo runs itself with arguments to be the program, which `cargo run --example` does not build.
    if env::args_os().len() > 1 {
        return noust_agent::main();
    }
    demo().map_or_else(
        |error| {
            eprintln!("the demo failed: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn demo() -> Outcome {
    let (folder, noust) = (tempfile::tempdir()?, Simulator::start());
    let (home, token) = (folder.path(), noust.token(TokenKind::Admin));
    let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let metrics = || Ok::<_, reqwest::Error>(http.get(format!("http://{address}/metrics")).send()?.text()?);
    let await_state = |state: &str| {
        until(state, || metrics().is_ok_and(|text| text.contains(&format!("state=\"{state}\",target=\"shop\"}} 1"))))
    };
    let await_answer = |text: &str| {
        until(text, || noust.visit("shop.example.com").1 == text)
            .inspect(|()| println!("shop.example.com answers: {text}"))
    };
    println!("The Noust server in this demo is SIMULATED. The daemon, the git repository and the webhook are real.");

    step("1. The agent starts on an empty manifest, with `apply: auto`.");
    git(home, "init -q -b main")?;
    commit(home, "version: 1\n", "Start")?;
    let config = json!({
        "version": 1, "listen": address.to_string(), "state_dir": "state",
        "repositories": { "infra": { "url": ".", "webhook_secret": { "from_env": "HOOK_SECRET" } } },
        "servers": { "simulated": { "url": noust.url(), "token": { "from_env": "NOUST_TOKEN" } } },
        "targets": { "shop": { "repository": "infra", "branch": "main", "server": "simulated", "apply": "auto" } },
    });
    fs::write(home.join("config.yaml"), config.to_string())?;
    let _daemon = Daemon(
        agent(home, "run")?.env("NOUST_TOKEN", &token).env("HOOK_SECRET", HOOK_SECRET).stderr(Stdio::null()).spawn()?,
    );
    await_state("in_sync")?;
    show(home, "status")?;

    step("2. A commit is merged and its webhook arrives. The agent applies it.");
    println!("{MANIFEST}");
    commit(home, MANIFEST, "Add the shop")?;
    http.post(format!("http://{address}/hooks/infra"))
        .header("x-gitlab-token", HOOK_SECRET)
        .send()?
        .error_for_status()?;
    await_answer("Hello from git")?;
    await_state("in_sync")?;

    step("3. Someone changes the server by hand. Healing is suspended here, so that there is time to look.");
    show(home, "suspend")?;
    let by_hand = |request: reqwest::blocking::RequestBuilder| request.bearer_auth(&token).send()?.error_for_status();
    let application = format!("{}/api/apps/shop.example.com", noust.url());
    by_hand(http.patch(format!("{application}/env")).json(&json!({ "set": { "GREETING": "Changed by hand" } })))?;
    by_hand(http.patch(format!("{application}/limits")).json(&json!({ "memory_max_mb": 64 })))?;
    by_hand(http.post(format!("{application}/restart")))?;
    await_answer("Changed by hand")?;

    step("4. The drift is a metric, on which Prometheus would alert.");
    let changes = || {
        metrics()
            .unwrap_or_default()
            .lines()
            .filter(|line| line.starts_with("noust_agent_plan_changes") && line.ends_with(" 1"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    until("the drift", || changes().len() == 2)?;
    println!("{}", changes().join("\n"));
    show(home, "status")?;

    step("5. Resumed, the agent heals it.");
    show(home, "resume")?;
    await_answer("Hello from git")?;
    await_state("in_sync")?;
    show(home, "history")
}

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn step(title: &str) {
    println!("\n── {title}");
}

fn agent(home: &Path, command: &str) -> Outcome<Command> {
    let mut program = Command::new(env::current_exe()?);
    program.current_dir(home).args([command, "--config", "config.yaml"]);
    Ok(program)
}

fn show(home: &Path, command: &str) -> Outcome {
    println!("$ noust-agent {command}");
    succeed(&mut agent(home, command)?)
}

fn commit(home: &Path, manifest: &str, subject: &str) -> Outcome {
    fs::write(home.join("noust-manifest.yaml"), manifest)?;
    git(home, "add noust-manifest.yaml")?;
    succeed(git_command(home).args(["commit", "-qm", subject]))
}

fn git(home: &Path, line: &str) -> Outcome {
    succeed(git_command(home).args(line.split(' ')))
}

fn git_command(home: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(home).env("GIT_CONFIG_GLOBAL", "/dev/null").args([
        "-c",
        "user.name=Demo",
        "-c",
        "user.email=demo@example.com",
    ]);
    git
}

fn succeed(command: &mut Command) -> Outcome {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        failure => Err(format!("{command:?}: {failure:?}").into()),
    }
}

fn until(what: &str, is_there: impl Fn() -> bool) -> Outcome {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_there() {
        if Instant::now() > deadline {
            return Err(format!("gave up waiting for {what}").into());
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
