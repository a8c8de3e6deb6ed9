//! Naming a server and its token, by the same flags, variables and order as `noust`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use super::Error;
use crate::adapters::noust::{Client, Context, Endpoint};
use crate::adapters::secret_stores;
use crate::adapters::secret_stores::Host;
use crate::documents::manifest::Source;
use crate::model::names::ServerUrl;
use crate::model::secret::Secret;

const STANDARD_INPUT: &str = "/dev/stdin";

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Flags {
    /// The Noust console (also NOUST_REMOTE)
    #[arg(long, global = true, value_name = "URL")]
    remote: Option<String>,
    /// A server saved by `noust context` (also NOUST_CONTEXT)
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// Where the token is; never the token itself (also NOUST_TOKEN)
    #[arg(long, global = true, value_name = "env:NAME|@FILE|-", allow_hyphen_values = true)]
    token: Option<String>,
    /// A private file that holds the token (also NOUST_TOKEN_FILE)
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<String>,
    /// A variable that holds the token
    #[arg(long, global = true, value_name = "NAME")]
    token_env: Option<String>,
    /// Certificates that replace the system's authorities
    #[arg(long, global = true, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub struct Named {
    pub url: ServerUrl,
    pub token: Source,
    pub ca_file: Option<PathBuf>,
}

impl Flags {
    pub fn takes_standard_input(&self) -> bool {
        self.token.as_deref() == Some("-")
    }

    pub fn any_is_given(&self) -> bool {
        [&self.remote, &self.context, &self.token, &self.token_file, &self.token_env].iter().any(|flag| flag.is_some())
            || self.ca_file.is_some()
    }

    pub fn resolve(&self) -> Result<Named, Error> {
        // A context's token must never go to an address that came from elsewhere.
        let (address, context) = match self.remote.clone().or_else(|| variable("NOUST_REMOTE")) {
            Some(address) => (address, None),
            None => {
                let context = Context::find(self.context.clone().or_else(|| variable("NOUST_CONTEXT")).as_deref())
                    .map_err(usage)?;
                let context = context
                    .ok_or_else(|| usage("name the server with --remote URL, NOUST_REMOTE or --context NAME".into()))?;
                (context.url.clone(), Some(context))
            }
        };
        let url = address.parse().map_err(|reason| usage(format!("the server's address: {reason}")))?;
        let token = self.token(context.as_ref())?;
        Ok(Named { url, token, ca_file: self.ca_file.clone().or(context.and_then(|context| context.ca_file)) })
    }

    fn token(&self, context: Option<&Context>) -> Result<Source, Error> {
        if let Some(text) = &self.token {
            return token_source("--token", text);
        }
        let of_context = context.and_then(|context| {
            let name =
                context.token_env.clone().filter(|name| context.token_file.is_none() || variable(name).is_some());
            name.map(Source::Env).or(context.token_file.clone().map(Source::File))
        });
        (self.token_file.clone().map(Source::File))
            .or(self.token_env.clone().map(Source::Env))
            .or(variable("NOUST_TOKEN_FILE").map(Source::File))
            .or(variable("NOUST_TOKEN").map(|_| Source::Env("NOUST_TOKEN".into())))
            .or(of_context)
            .ok_or_else(|| {
                usage(
                    "give a token with --token env:NAME, --token @FILE or NOUST_TOKEN; `noust token create` makes one"
                        .into(),
                )
            })
    }

    pub fn connect(&self) -> Result<Arc<Client>, Error> {
        let Named { url, token, ca_file } = self.resolve()?;
        let endpoint = Endpoint { url, token: read_token(&token)?, authorities: read_authorities(ca_file.as_deref())? };
        Client::new(endpoint, |_, _| ()).map(Arc::new).map_err(usage)
    }

    pub fn authorities(&self) -> Result<Option<Vec<u8>>, Error> {
        read_authorities(self.ca_file.as_deref())
    }
}

pub fn token_source(flag: &str, text: &str) -> Result<Source, Error> {
    match (text, text.strip_prefix('@'), text.strip_prefix("env:")) {
        ("-", ..) => Ok(Source::File(STANDARD_INPUT.into())),
        (_, Some(path), _) => Ok(Source::File(path.into())),
        (.., Some(name)) => Ok(Source::Env(name.into())),
        _ => Err(usage(format!(
            "{flag} takes env:NAME, @FILE or -, never the token itself, which other users could read in `ps`"
        ))),
    }
}

pub fn read_token(source: &Source) -> Result<Secret, Error> {
    if let Source::File(path) = source
        && path != STANDARD_INPUT
        && fs::metadata(secret_stores::with_home(path))
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o077 != 0)
    {
        return Err(usage(format!("other users can read the token in {path}: run `chmod 600` on it")));
    }
    Host::by_environment(Path::new("")).read_credential(source).map_err(|reason| usage(format!("the token: {reason}")))
}

fn read_authorities(file: Option<&Path>) -> Result<Option<Vec<u8>>, Error> {
    file.map(|path| secret_stores::read_file(path).map_err(usage)).transpose()
}

fn usage(message: String) -> Error {
    Error::new("usage", message)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
