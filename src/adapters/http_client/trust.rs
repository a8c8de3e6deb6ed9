//! Whom a client trusts. The certificates of a `ca_file` count as for curl: as authorities, and as the server's own.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, WebPkiServerVerifier, verify_server_name};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    WantsVerifier,
};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::adapters::pem;

const NO_CERTIFICATE: &str = "the CA file holds no certificate in PEM form: give the certificate, not its key, and \
    convert another form with `openssl x509 -in FILE -out ca.pem`";

/// The certificates of `file` take the place of the system's authorities.
pub fn trusting(file: &[u8]) -> Result<ClientConfig, String> {
    let blocks = pem::blocks(file);
    let parse = |block: &pem::Block| CertificateDer::from_pem_slice(block.to_string().as_bytes()).ok();
    let listed: Vec<_> = blocks.iter().filter_map(parse).collect();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(listed.iter().cloned());
    let provider = Arc::new(aws_lc_rs::default_provider());
    let by_authority = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build();
    let verifier = Verifier { by_authority: by_authority.map_err(|_| NO_CERTIFICATE)?, listed };
    Ok(builder()?.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// The system's authorities are loaded once, since a copy for each server would outweigh all else that is kept of it.
pub fn the_system() -> Result<ClientConfig, String> {
    static LOADED: OnceLock<ClientConfig> = OnceLock::new();
    if let Some(loaded) = LOADED.get() {
        return Ok(loaded.clone());
    }
    let loaded = builder()?.with_platform_verifier().map_err(|error| super::cannot_set_up_tls(&error.to_string()))?;
    Ok(LOADED.get_or_init(|| loaded.with_no_client_auth()).clone())
}

/// For a client that never speaks TLS.
pub fn nobody() -> Result<ClientConfig, String> {
    let mut config = builder()?.with_root_certificates(RootCertStore::empty()).with_no_client_auth();
    config.resumption = Resumption::disabled();
    Ok(config)
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, String> {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    builder.with_safe_default_protocol_versions().map_err(|error| format!("cannot set up TLS: {error}"))
}

#[derive(Debug)]
struct Verifier {
    by_authority: Arc<WebPkiServerVerifier>,
    listed: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.by_authority.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(Error::InvalidCertificate(fault))
                if is_found_after_the_dates(&fault)
                    && self.listed.iter().any(|listed| listed[..] == certificate[..]) =>
            {
                check_name(certificate, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_authority.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_authority.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_authority.supported_verify_schemes()
    }
}

/// A listed certificate needs no issuer, and may call itself an authority, as `openssl req -x509` makes it. webpki
/// checks the dates before any of this.
fn is_found_after_the_dates(fault: &CertificateError) -> bool {
    match fault {
        CertificateError::UnknownIssuer | CertificateError::NotValidForNameContext { .. } => true,
        CertificateError::Other(other) => matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)),
        _ => false,
    }
}

/// The common name counts only where there is no alternative name.
fn check_name(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> Result<(), Error> {
    match verify_server_name(&ParsedCertificate::try_from(certificate)?, name) {
        Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }))
            if presented.is_empty() && has_common_name(certificate, &name.to_str()) =>
        {
            Ok(())
        }
        verdict => verdict,
    }
}

fn has_common_name(certificate: &CertificateDer<'_>, host: &str) -> bool {
    // In DER: the attribute's identifier, the type of its text, the text's length, and the text.
    const IDENTIFIER: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];
    let is_it = |bytes: &[u8]| match bytes.strip_prefix(&IDENTIFIER) {
        Some([_, length, text @ ..]) => {
            usize::from(*length) == host.len() && text.eq_ignore_ascii_case(host.as_bytes())
        }
        _ => false,
    };
    webpki::EndEntityCert::try_from(certificate)
        .is_ok_and(|parsed| parsed.subject().windows(IDENTIFIER.len() + 2 + host.len()).any(is_it))
}
