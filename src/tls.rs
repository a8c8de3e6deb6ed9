//! What every HTTP client that carries a token has in common.

use std::error::Error;

use reqwest::{Certificate, ClientBuilder, redirect};

use crate::names::ServerUrl;

/// It follows no redirect and repeats nothing by itself. `authorities`, in PEM, replace the system's.
pub fn client_for(url: &ServerUrl, authorities: Option<&[u8]>) -> Result<ClientBuilder, String> {
    let mut builder = ClientBuilder::new()
        .user_agent(concat!("noust-agent/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .retry(reqwest::retry::never());
    if url.is_loopback() {
        builder = builder.no_proxy();
    }
    Ok(match authorities {
        Some(pem) => {
            let certificates = Certificate::from_pem_bundle(pem).ok().filter(|found| !found.is_empty());
            builder.tls_certs_only(certificates.ok_or("the CA file holds no certificate in PEM form")?)
        }
        // Loading the system's costs time and memory.
        None if !url.is_tls() => builder.tls_certs_only([]),
        None => builder,
    })
}

/// The outer errors repeat the URL, which may hold a secret.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
