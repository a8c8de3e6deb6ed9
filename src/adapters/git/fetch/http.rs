//! Git over https, and over plain http.

use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::Engine;
use gix::protocol::transport::Protocol;
use gix::protocol::transport::client::TransportWithoutIO;
use gix::protocol::transport::client::blocking_io::http;
use gix::sec::identity::Credentials;
use reqwest::Proxy;
use reqwest::blocking::ClientBuilder;

use super::content_type::WithoutCharset;
use super::session::Connection;
use crate::adapters::git::error::causes;
use crate::adapters::git::{GitError, Remote};
use crate::adapters::http_client;
use crate::model::names::Transport;
use crate::model::secret::{Scrubber, Secret};

/// GitHub's applications need this name, and most other tokens go with any.
pub const DEFAULT_USERNAME: &str = "x-access-token";

pub fn connect(remote: &Remote, url: gix::Url) -> Result<Connection, GitError> {
    let mut connection = http::connect::<WithoutCharset<http::reqwest::Remote>>(url, Protocol::V2, false);
    let mut options =
        http::Options { backend: Some(Arc::new(Mutex::new(client_options(remote)?))), ..Default::default() };
    match basic_credentials(remote) {
        None => {}
        // gix forgets these when it is redirected to another host or port.
        Some(basic) if remote.url.transport() == Transport::Https => connection
            .set_credentials(Credentials::Encoded {
                authtype: "Basic".into(),
                credential: basic.expose().into(),
                oauth_refresh_token: None,
            })
            .map_err(|error| GitError::Unusable(error.to_string()))?,
        // gix sends no credentials in the clear but will send a header, and then follows no redirect at all.
        Some(basic) if remote.url.is_loopback() && remote.proxy.is_none() => {
            options.extra_headers.push(format!("Authorization: Basic {}", basic.expose()));
        }
        Some(_) => {
            return Err(GitError::Unusable("a token is never sent over plain http beyond this host; use https".into()));
        }
    }
    connection.configure(&options).map_err(|error| GitError::Unusable(causes(&error)))?;
    Ok(Box::new(connection))
}

/// Hides the token in each form in which a server could quote it.
pub fn scrubber(remote: &Remote) -> Scrubber {
    let mut scrubber = Scrubber::default();
    remote.token.iter().chain(&basic_credentials(remote)).for_each(|secret| scrubber.hide(secret));
    scrubber
}

fn basic_credentials(remote: &Remote) -> Option<Secret> {
    let pair =
        format!("{}:{}", remote.username.as_deref().unwrap_or(DEFAULT_USERNAME), remote.token.as_ref()?.expose());
    Some(Secret::new(base64::engine::general_purpose::STANDARD.encode(pair)))
}

fn client_options(remote: &Remote) -> Result<http::reqwest::Options, GitError> {
    let authorities = remote.ca_file.as_deref().map(read_authorities).transpose()?;
    let proxy = remote.proxy.as_deref().map(Proxy::all).transpose();
    // The proxy's URL may hold a password, and the error would quote it.
    let proxy =
        proxy.map_err(|_| GitError::Unusable("`proxy` must be a URL such as http://proxy.internal:3128".into()))?;
    let configure = move |client: ClientBuilder| {
        // The deadline of the whole fetch is the only one: a server may take long to prepare a pack.
        let mut client = client.timeout(None).no_proxy();
        if let Some(proxy) = &proxy {
            client = client.proxy(proxy.clone());
        }
        if let Some(authorities) = &authorities {
            client = client.tls_backend_preconfigured(authorities.clone());
        }
        Ok(client)
    };
    Ok(http::reqwest::Options { configure_client: Some(Box::new(configure)), configure_request: None })
}

fn read_authorities(file: &Path) -> Result<rustls::ClientConfig, GitError> {
    let unusable = |reason: String| GitError::Unusable(format!("`ca_file` {}: {reason}", file.display()));
    let content = std::fs::read(file).map_err(|error| unusable(format!("{error}; let the agent's user read it")))?;
    http_client::trusting(&content).map_err(unusable)
}
