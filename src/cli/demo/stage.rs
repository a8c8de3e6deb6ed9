//! What a demo plays on: a folder, a repository, and the ways in which a person reaches the daemon.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use chrono::{SecondsFormat, Utc};
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::repository::{Files, Repository};
use crate::cli::console::{FAINT, STRONG, paint, say};
use crate::cli::run::exit_for;
use crate::cli::{Error, Exit};
use crate::policy::target::SyncState;
use crate::simulator::{Simulator, TokenKind};

pub const MANIFEST: &str = "noust-manifest.yaml";
/// Longer than the longest health timeout, for which a simulated application may really be waited.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

pub struct Stage {
    folder: PathBuf,
    repository: Repository,
    address: SocketAddr,
    http: Client,
    /// Of the operator `you`, and of the webhook.
    secret: String,
}

pub fn cannot_set_up(error: impl Display) -> Error {
    Error::new("host", format!("cannot set up the demo: {error}"))
}

impl Stage {
    pub fn set_up(folder: &Path) -> Result<Self, Error> {
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let stage = Self {
            folder: folder.into(),
            repository: Repository::create(folder.join("infra.git")).map_err(cannot_set_up)?,
            address: free.map_err(cannot_set_up)?,
            http: Client::builder().no_proxy().tls_certs_only([]).build().map_err(cannot_set_up)?,
            secret: format!("demo-{:032x}", fastrand::u128(..)),
        };
        stage.repository.commit(&manifest_alone("version: 1\n"), "Start").map_err(cannot_set_up)?;
        Ok(stage)
    }

    /// An entry of `servers`.
    pub fn server(&self, name: &str, simulator: &Simulator) -> Result<Value, Error> {
        Ok(json!({ "url": simulator.url(), "token": self.secret_file(name, &simulator.token(TokenKind::Admin))? }))
    }

    /// An entry of `targets`.
    pub fn target(server: &str, apply: &str) -> Value {
        json!({
            "repository": "infra", "branch": "main", "server": server, "apply": apply,
            "verify": { "for": "1s" }, "rollback": true, "prune": "auto", "secrets": {},
        })
    }

    /// Completes the configuration, and gives its path.
    pub fn configure(&self, mut config: Value) -> Result<PathBuf, Error> {
        let secret = self.secret_file("you", &self.secret)?;
        let may = ["approve", "reject", "sync", "suspend", "pin", "restart", "redeploy"];
        config["version"] = 1.into();
        config["listen"] = self.address.to_string().into();
        config["state_dir"] = "state".into();
        config["repositories"] = json!({ "infra": { "url": "infra.git", "webhook_secret": secret } });
        config["status_page"] = json!({ "public": true });
        config["operators"] = json!({ "you": { "token": secret, "may": may } });
        fs::write(self.config(), config.to_string()).map_err(cannot_set_up)?;
        Ok(self.config())
    }

    fn config(&self) -> PathBuf {
        self.folder.join("config.yaml")
    }

    fn secret_file(&self, name: &str, secret: &str) -> Result<Value, Error> {
        let file = format!("{name}.token");
        let mut temporary = tempfile::NamedTempFile::new_in(&self.folder).map_err(cannot_set_up)?;
        io::Write::write_all(&mut temporary, secret.as_bytes()).map_err(cannot_set_up)?;
        temporary.persist(self.folder.join(&file)).map_err(cannot_set_up)?;
        Ok(json!({ "from_file": file }))
    }

    pub fn await_daemon(&self) -> Result<(), Error> {
        self.await_page("", "Everything is in sync")?;
        say("The Noust servers in this demo are SIMULATED. The daemon and its git repository are real.")?;
        say(format_args!("The status page: {}", self.url("")))
    }

    /// Commits, and sends the webhook. Gives the commit's id.
    pub fn merge(&self, files: &Files, subject: &str) -> Result<String, Error> {
        let commit = self.repository.commit(files, subject).map_err(cannot_set_up)?;
        answer(self.http.post(self.url("hooks/infra")).header("x-gitlab-token", &self.secret))?;
        Ok(commit)
    }

    /// Commits, and shows what came of it for the target, and what the agent did.
    pub fn roll_out(&self, files: &Files, subject: &str, target: &str) -> Result<Exit, Error> {
        let since = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        let commit = self.merge(files, subject)?;
        let exit = until("a verdict on the commit", || self.verdict(target, &commit))?;
        self.show(&format!("history {target} --since {since}"))?;
        self.show(&format!("status {target}")).map(|()| exit)
    }

    /// `None` until the commit is live, or only a person can take it further.
    fn verdict(&self, target: &str, commit: &str) -> Option<Exit> {
        let all: Value = serde_json::from_str(&self.page("api/status")).ok()?;
        let is_meant = |status: &&Value| status["name"] == target && status["fetched"]["id"] == commit;
        let status = all["targets"].as_array()?.iter().find(is_meant)?;
        if status["live"] == true {
            return Some(Exit::Done);
        }
        let state: SyncState = status["state"].as_str()?.parse().ok()?;
        let awaits_approval = state == SyncState::Waiting && status["approval"].is_object();
        (awaits_approval || status["not_live"]["final"] == true).then(|| exit_for(state).max(Exit::Waiting))
    }

    pub fn url(&self, route: &str) -> String {
        format!("http://{}/{route}", self.address)
    }

    pub fn as_operator(&self, method: Method, route: &str) -> RequestBuilder {
        self.http.request(method, self.url(route)).bearer_auth(&self.secret)
    }

    /// Empty while the daemon does not answer.
    pub fn page(&self, route: &str) -> String {
        answer(self.as_operator(Method::GET, route)).unwrap_or_default()
    }

    pub fn await_page(&self, route: &str, text: &str) -> Result<(), Error> {
        until(text, || self.page(route).contains(text).then_some(()))
    }

    /// As an administrator of that server would, behind the agent's back.
    pub fn by_hand(&self, server: &Simulator, calls: &[(Method, &str, Value)]) -> Result<(), Error> {
        let token = server.token(TokenKind::Admin);
        calls.iter().try_for_each(|(method, route, body)| {
            let request = self.http.request(method.clone(), format!("{}/api{route}", server.url()));
            answer(request.bearer_auth(&token).json(body)).map(drop)
        })
    }

    /// Runs one of the program's commands for all to see.
    pub fn show(&self, line: &str) -> Result<(), Error> {
        say(paint(FAINT, format_args!("$ noust-agent {line}")))?;
        let mut command = Command::new(env::current_exe().map_err(cannot_set_up)?);
        command.args(line.split(' ')).arg("--config").arg(self.config()).stdin(Stdio::null());
        match command.status().map_err(cannot_set_up)?.success() {
            true => Ok(()),
            false => Err(Error::new("demo", format!("`noust-agent {line}` failed"))),
        }
    }

    /// Whether there is a person, who is then told how to use the page.
    pub fn invite(&self) -> Result<bool, Error> {
        let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        match is_terminal {
            true => say(format_args!("\n    {}\n\nTo press its buttons, sign in with {}", self.url(""), self.secret))?,
            false => say("\nThe demo ends. On a terminal, it stays up to be tried.")?,
        }
        Ok(is_terminal)
    }
}

pub fn manifest_alone(text: &str) -> Files {
    [(MANIFEST.into(), text.into())].into()
}

pub fn heading(title: impl Display) -> Result<(), Error> {
    say(format_args!("\n{}", paint(STRONG, format_args!("── {title}"))))
}

/// The next line that is typed, or `None` at the end of the input.
pub fn ask(prompt: impl Display) -> Result<Option<String>, Error> {
    say(prompt)?;
    Ok(io::stdin().lines().next().and_then(Result::ok))
}

pub fn answer(request: RequestBuilder) -> Result<String, Error> {
    let text = request.send().and_then(|response| response.error_for_status()?.text());
    text.map_err(|error| Error::new("demo", format!("a call of the demo failed: {error}")))
}

pub fn until<T>(what: &str, look: impl Fn() -> Option<T>) -> Result<T, Error> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(found) = look() {
            return Ok(found);
        }
        thread::sleep(Duration::from_millis(20));
    }
    Err(Error::new("demo", format!("the demo gave up waiting for {what}")))
}
