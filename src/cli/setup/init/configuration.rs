//! A configuration with one target, which only reports.

use std::path::{self, Path};

use serde_json::{Value, json};

use super::Args;
use crate::adapters::secret_stores;
use crate::cli::Error;
use crate::cli::server::Named;
use crate::config::Config;
use crate::documents::manifest::Source;
use crate::documents::yaml;
use crate::model::names::{GitUrl, Transport};

/// The unit passes each file of this folder as a credential, under this prefix.
const CREDENTIALS: (&str, &str) = ("/etc/noust-agent/credentials", "agent_");

const HEADER: &str = "\
# It only reports. To apply what is merged, give it an admin token and set `apply` to approve or auto.
# `noust-agent schema config` describes every key.
";

/// Its text, and what a person must still provide for it.
pub fn draft(args: &Args, url: Option<&GitUrl>, server: &Named) -> Result<(String, Vec<String>), Error> {
    let mut needs = Vec::new();
    let mut target = json!({ "repository": "infra", "server": "prod", "apply": "never" });
    let repository = match url {
        Some(url) => {
            target["branch"] = args.branch.as_str().into();
            repository(url, &mut needs)?
        }
        None => json!({ "directory": absolute(&args.folder)? }),
    };
    let mut prod =
        json!({ "url": server.url.to_string(), "token": token(&server.token, args.is_for_the_service(), &mut needs)? });
    if let Some(path) = &server.ca_file {
        prod["ca_file"] = absolute(path)?.into();
    }
    let document = json!({
        "version": 1,
        "repositories": { "infra": repository },
        "servers": { "prod": prod },
        "targets": { "production": target },
    });
    let text = format!("{HEADER}{}", yaml::emit(&document));
    Config::parse(&args.config.to_string_lossy(), text.as_bytes())
        .map_err(|faults| Error::in_file("invalid_config", faults))?;
    Ok((text, needs))
}

fn repository(url: &GitUrl, needs: &mut Vec<String>) -> Result<Value, Error> {
    let mut repository = json!({ "url": url.relative_to(Path::new(&absolute(Path::new("."))?)).to_string() });
    match url.transport() {
        Transport::Ssh => {
            repository["ssh_key"] = "deploy-key".into();
            repository["known_hosts"] = "known_hosts".into();
            needs.push("Put the files deploy-key and known_hosts beside the configuration.".into());
        }
        Transport::Https => needs.push("If the repository is private, add its `token` to the configuration.".into()),
        Transport::Http | Transport::Git | Transport::Local => {}
    }
    Ok(repository)
}

/// A reference to where the token is now. The token itself is never copied.
fn token(source: &Source, for_the_service: bool, needs: &mut Vec<String>) -> Result<Value, Error> {
    let path = match source {
        Source::Env(name) => return Ok(json!({ "from_env": name })),
        Source::Credential(name) => return Ok(json!({ "from_credential": name })),
        Source::File(path) => secret_stores::with_home(path),
        Source::Stored(..) => {
            return Err(Error::new("usage", format!("{source} takes a configuration written by hand")));
        }
    };
    // Standard input or a pipe cannot be read a second time.
    if path.starts_with("/dev/stdin") || !path.is_file() {
        needs.push("Put the server's token in a private file named token, beside the configuration.".into());
        return Ok(json!({ "from_file": "token" }));
    }
    let (path, (folder, prefix)) = (absolute(&path)?, CREDENTIALS);
    Ok(match Path::new(&path).strip_prefix(folder) {
        Ok(name) if for_the_service => {
            json!({ "from_credential": format!("{prefix}{}", name.to_string_lossy().replace('/', "_")) })
        }
        _ => json!({ "from_file": path }),
    })
}

/// In the configuration, a relative path would start somewhere else.
fn absolute(path: &Path) -> Result<String, Error> {
    let refuse = |reason: &str| Error::new("usage", format!("cannot use {}: {reason}", path.display()));
    let full = path::absolute(path).map_err(|error| refuse(&error.to_string()))?;
    full.into_os_string().into_string().map_err(|_| refuse("a configuration can only name a path that is UTF-8"))
}
