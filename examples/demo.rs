//! The real daemon, a temporary git repository and simulated Noust servers: merge, apply, drift, heal, a bad commit
//! that is rolled back, and an approval by button.
//! It ends on the status page, which stays up when the demo is run on a terminal.
//!
//! `cargo run --example demo`

use std::error::Error;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use noust_simulator::{Simulator, TokenKind};
use reqwest::blocking::{RequestBuilder, Response};
use serde_json::json;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const HOOK_SECRET: &str = "demo";
const OPERATOR_TOKEN: &str = "the-token-of-the-demo-operator";
const MANIFEST: &str = "\
version: 1
applications:
  - domain: shop.example.com
    source: git://127.0.0.1/hello.git
    ssl: false
    health: { timeout: 5 }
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
    let (folder, staging, production) = (tempfile::tempdir()?, Simulator::start(), Simulator::start());
    let (home, token) = (folder.path(), staging.token(TokenKind::Admin));
    let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let page = format!("http://{address}/");
    // Empty until the agent listens.
    let get = |route: &str| http.get(format!("{page}{route}")).send().and_then(Response::text).unwrap_or_default();
    let await_page = |route: &str, text: &str| until(text, || get(route).contains(text));
    let await_answer = |text: &str| {
        until(text, || staging.visit("shop.example.com").1 == text)
            .inspect(|()| println!("shop.example.com on staging answers: {text}"))
    };
    println!("The Noust servers in this demo are SIMULATED. The daemon, the git repository and the webhook are real.");

    step("1. The agent starts on an empty manifest. Staging applies by itself, and production on approval.");
    git(home, "init -q -b main")?;
    commit(home, "version: 1\n", "Start")?;
    let server = |url: String, variable: &str| json!({ "url": url, "token": { "from_env": variable } });
    let target = |server, apply| {
        json!({
            "repository": "infra", "branch": "main", "server": server, "apply": apply,
            "verify": { "for": "1s" }, "rollback": true,
        })
    };
    let config = json!({
        "version": 1, "listen": address.to_string(), "state_dir": "state",
        "repositories": { "infra": { "url": ".", "webhook_secret": { "from_env": "HOOK_SECRET" } } },
        "servers": { "small": server(staging.url(), "SMALL_TOKEN"), "large": server(production.url(), "LARGE_TOKEN") },
        "targets": { "staging": target("small", "auto"), "production": target("large", "approve") },
        "status_page": { "public": true },
        "operators": { "you": {
            "token": { "from_env": "OPERATOR_TOKEN" },
            "may": ["approve", "reject", "sync", "suspend", "pin", "restart", "redeploy"],
        } },
    });
    fs::write(home.join("config.yaml"), config.to_string())?;
    let mut run = agent(home, "run --log-level error")?;
    run.env("SMALL_TOKEN", &token).env("LARGE_TOKEN", production.token(TokenKind::Admin));
    run.env("OPERATOR_TOKEN", OPERATOR_TOKEN);
    let _daemon = Daemon(run.env("HOOK_SECRET", HOOK_SECRET).stdin(Stdio::null()).spawn()?);
    await_page("", "Everything is in sync")?;
    println!("The status page: {page}");

    step("2. A commit is merged and its webhook arrives. The agent applies it to staging.");
    println!("{MANIFEST}");
    let merge = |manifest: &str, subject: &str| -> Outcome {
        commit(home, manifest, subject)?;
        http.post(format!("{page}hooks/infra")).header("x-gitlab-token", HOOK_SECRET).send()?.error_for_status()?;
        Ok(())
    };
    merge(MANIFEST, "Add the shop")?;
    await_answer("Hello from git")?;
    await_page("targets/staging", "staging is in sync")?;

    step("3. Someone changes staging by hand. Healing is suspended here, so that there is time to look.");
    show(home, "suspend staging")?;
    let by_hand = |request: RequestBuilder| request.bearer_auth(&token).send()?.error_for_status();
    let application = format!("{}/api/apps/shop.example.com", staging.url());
    by_hand(http.patch(format!("{application}/env")).json(&json!({ "set": { "GREETING": "Changed by hand" } })))?;
    by_hand(http.patch(format!("{application}/limits")).json(&json!({ "memory_max_mb": 64 })))?;
    by_hand(http.post(format!("{application}/restart")))?;
    await_answer("Changed by hand")?;

    step("4. The drift is a metric, on which Prometheus would alert.");
    let is_drift = |line: &&str| line.starts_with("noust_agent_plan_changes") && line.ends_with("\"staging\"} 1");
    until("the drift", || get("metrics").lines().filter(is_drift).count() == 2)?;
    get("metrics").lines().filter(is_drift).for_each(|line| println!("{line}"));
    show(home, "status staging")?;

    step("5. Resumed, the agent heals it.");
    show(home, "resume staging")?;
    await_answer("Hello from git")?;
    await_page("targets/staging", "staging is in sync")?;
    await_page("targets/staging", "Drift, healed")?;
    show(home, "history staging")?;

    step("6. A bad commit makes the shop exit. It fails its verification on staging, and is rolled back.");
    merge(&MANIFEST.replace("env: { ", "env: { EXIT_AFTER: '0', "), "Exit when idle")?;
    await_page("targets/staging", "<strong>Rolled back</strong>")?;
    await_answer("Hello from git")?;
    show(home, "status staging")?;

    step("7. A fix is merged. An operator reads production's plan on the page, and presses Approve.");
    let fixed = MANIFEST.replace("Hello from git", "Hello again");
    merge(&fixed, "Keep running, and greet again")?;
    await_answer("Hello again")?;
    let approval = format!("{page}targets/production/approve");
    let as_operator = |request: RequestBuilder| request.bearer_auth(OPERATOR_TOKEN).send()?.error_for_status()?.text();
    until("the plan", || as_operator(http.get(&approval)).is_ok_and(|form| form.contains("Hello again")))?;
    let form = as_operator(http.get(&approval))?;
    let digest = form.split(r#"name="digest" value=""#).nth(1).and_then(|rest| rest.split('"').next());
    let fields = format!("digest={}&reason=fine+on+staging", digest.ok_or("the form has no digest")?);
    println!("POST {approval}\n{fields}");
    as_operator(http.post(&approval).header("content-type", "application/x-www-form-urlencoded").body(fields))?;
    await_page("targets/production", "production is in sync and live")?;
    show(home, "history production --limit 4")?;

    step("8. The status page has all of that, and one more plan that production waits with.");
    merge(&fixed.replace("256", "512"), "Give the shop more memory")?;
    await_page("", "production needs approval")?;
    println!("\n    {page}\n");
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        println!("To press its buttons, sign in with the token {OPERATOR_TOKEN}");
        println!("Press Enter to end the demo.");
        io::stdin().read_line(&mut String::new())?;
    } else {
        println!("The page was checked, and the demo ends. On a terminal, it stays up to be looked at.");
    }
    Ok(())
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
    program.current_dir(home).args(command.split(' ')).args(["--config", "config.yaml"]);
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
