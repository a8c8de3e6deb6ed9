//! Finds the daemon: by its socket on this host, or over HTTP as an operator.

use std::env;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use crate::adapters::store::StateDir;
use crate::api::control::{self, Command, Remote, Reply, Request, Way};
use crate::cli::console::{BAD, paint, tell};
use crate::cli::server::{read_token, token_source};
use crate::cli::{Error, Global};
use crate::daemon::ConfigSource;
use crate::policy::cluster::ClusterView;
use crate::policy::messages::WebUrl;
use crate::policy::target::SYSTEM_STATE_DIR;

#[derive(clap::Args)]
pub struct Whereabouts {
    /// The daemon's configuration, to find its state folder
    #[arg(long, value_name = "FILE", conflicts_with = "state_dir")]
    config: Option<PathBuf>,
    /// The daemon's state folder; this user's, or else /var/lib/noust-agent, by default
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The address of the daemon's page, to command it as an operator
    #[arg(long, value_name = "URL", conflicts_with_all = ["config", "state_dir"], requires = "agent_token")]
    agent: Option<String>,
    /// Where the operator's token is; never the token itself
    #[arg(long, value_name = "env:NAME|@FILE", requires = "agent", allow_hyphen_values = true)]
    agent_token: Option<String>,
}

impl Whereabouts {
    pub fn send(&self, target: Option<String>, command: Command, global: &Global) -> Result<(Request, Reply), Error> {
        let by = ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| env::var(name).ok());
        let request = Request { target, by, reason: global.reason.clone(), command };
        let reply = control::send(&self.way(global)?, &request)?;
        let refused = reply.refused_configuration.iter();
        let refused = refused
            .map(|faults| format!("the configuration file was refused, and the former one is in force:\n{faults}"));
        for warning in refused.chain(reply.cluster.as_ref().and_then(ClusterView::warning)) {
            tell(format_args!("{} {warning}", paint(BAD, "warning:")));
        }
        Ok((request, reply))
    }

    fn way(&self, global: &Global) -> Result<Way, Error> {
        let Some((address, token)) = self.agent.as_ref().zip(self.agent_token.as_ref()) else {
            return self.state_dir().map(Way::Socket);
        };
        let usage = |message: String| Error::new("usage", message);
        let address: WebUrl = address.parse().map_err(|reason| usage(format!("--agent: {reason}")))?;
        let token = read_token(&token_source("--agent-token", token)?)?;
        Remote::new(&address, &token, global.server.authorities()?.as_deref()).map(Way::Http).map_err(usage)
    }

    fn state_dir(&self) -> Result<StateDir, Error> {
        if let Some(path) = &self.state_dir {
            return Ok(StateDir(path.clone()));
        }
        if let Some(source) = self.config.clone().map(ConfigSource::File) {
            let config = source.read()?;
            if config.state_dir.is_some() {
                return Ok(source.state_dir(&config)?);
            }
        }
        let own = StateDir::of_this_user().ok().filter(|own| own.with_socket(|path| UnixStream::connect(path)).is_ok());
        Ok(own.unwrap_or_else(|| StateDir(SYSTEM_STATE_DIR.into())))
    }
}
