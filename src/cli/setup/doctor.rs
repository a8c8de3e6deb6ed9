//! Tries all that the daemon depends on, with the daemon's own code, on a scratch copy of its state.

mod abilities;
mod database;
mod forge;
mod refusals;
mod report;
mod repository;
mod secret_stores;
mod server;
mod state;
mod target;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use report::{Area, Finding, Report};
use tokio_util::sync::CancellationToken;

use super::{SYSTEM_CONFIG, state_dir_of};
use crate::adapters::metrics::Metrics;

use crate::adapters::store::StateDir;
use crate::adapters::tasks::blocking;
use crate::cli::console::counted;
use crate::cli::{Error, Exit, Global};
use crate::config::Config;
use crate::daemon::{self, ConfigSource, ResolvedConfig};
use crate::documents::manifest::Source;
use crate::reconcile::Services;

/// Check the configuration and all that it names, and say how to mend each failure. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  noust-agent doctor --config noust-agent.yaml\n  \
    sudo noust-agent-doctor    # as the packaged service, with its user and credentials")]
pub struct Args {
    /// The configuration
    #[arg(long, value_name = "FILE", default_value = SYSTEM_CONFIG)]
    config: PathBuf,
    /// Try a refused token once more. Five refusals lock the host out for 15 minutes
    #[arg(long)]
    retry_token: bool,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    if global.server.any_is_given() {
        return Err(Error::new("usage", "doctor checks the servers and tokens that --config names"));
    }
    // It gets the repository's plain values, so it is private, and a signal must not leave it behind.
    let scratch = tempfile::Builder::new().prefix("noust-agent-").permissions(Permissions::from_mode(0o700)).tempdir();
    let scratch = scratch.map_err(|error| host(format!("cannot make a temporary folder: {error}; set TMPDIR")))?;
    let stop = CancellationToken::new();
    daemon::stop_on_signal(stop.clone()).map_err(host)?;

    let mut report = Report::new(global.json);
    let examined = stop.run_until_cancelled(examine(args, scratch.path(), &mut report)).await;
    examined.ok_or_else(|| Error::new("stopped", "stopped before all was checked"))??;
    report.conclude()
}

async fn examine(args: &Args, scratch: &Path, report: &mut Report) -> Result<(), Error> {
    let Some(resolved) = prepare(&args.config, scratch, report).await? else { return Ok(()) };
    secret_stores::examine_all(&resolved, report).await;
    let revisions = repository::examine_all(&resolved, report).await;
    forge::examine_all(&resolved, report).await;
    let readable = server::examine_all(&resolved, args.retry_token, report).await;
    for (name, target) in &resolved.targets {
        target::examine(target, revisions.get(name), readable.contains(&target.identity.server), report).await;
    }
    Ok(())
}

/// `None` if the daemon would not start.
async fn prepare(path: &Path, scratch: &Path, report: &mut Report) -> Result<Option<ResolvedConfig>, Error> {
    let (source, file) = (ConfigSource::File(path.into()), path.display());
    let config = match source.read() {
        Ok(config) => config,
        Err(faults) => {
            let remedy = "mend the file, name another with --config, or write one with `noust-agent init`";
            report.add(Area::Configuration, file, Finding::failed(faults, remedy));
            return Ok(None);
        }
    };
    report.add(Area::Configuration, &file, Finding::ok(counted(config.targets.len(), "target")));

    let state_dir = state_dir_of(path, &config)?;
    let store = match config.store {
        Some(_) => database::examine(path, &config, &state_dir, scratch, report).await?,
        None => state::examine(&state_dir, &config, scratch, report).await?,
    };
    let metrics = Metrics::new().map_err(host)?;
    let services = Arc::new(Services::new(store, metrics));

    let (secrets, remedy) = (config.credentials().count(), remedy_for_credentials(&config));
    let scratch = StateDir(scratch.into());
    let resolved = blocking(move || {
        let store = daemon::shared_store(&source, &config);
        ResolvedConfig::rehearsal(&source, config, &services, &scratch).and_then(|resolved| store.map(|_| resolved))
    })
    .await;
    let finding = match &resolved {
        Ok(_) => Finding::ok(format!("{} and every file that it names can be read", counted(secrets, "secret"))),
        Err(faults) => Finding::failed(faults, remedy),
    };
    report.add(Area::Credentials, file, finding);
    Ok(resolved.ok())
}

fn remedy_for_credentials(config: &Config) -> &'static str {
    let wants_systemd =
        config.credentials().chain(config.keys_of_stores()).any(|source| matches!(source.value, Source::Credential(_)));
    match wants_systemd && std::env::var_os("CREDENTIALS_DIRECTORY").is_none() {
        true => "only systemd passes credentials: run `sudo noust-agent-doctor`",
        false => "provide each where the agent's user can read it; repositories and servers are checked after that",
    }
}

fn host(error: impl ToString) -> Error {
    Error::new("host", error)
}
