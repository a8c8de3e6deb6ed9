//! Real handshakes, with certificates as the real openssl makes them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;

const NAMED: &str = "-subj /CN=server -addext subjectAltName=DNS:localhost";
const LEAF: &str = "-addext basicConstraints=CA:FALSE";

struct Issuer(tempfile::TempDir);

impl Issuer {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Gives the certificate, followed by its key. Later ones can name it as `-CA NAME`.
    fn issue(&self, name: &str, options: &str) -> String {
        self.openssl(&format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out new {options}"
        ));
        let both = self.read("new") + &self.read("key");
        fs::write(self.0.path().join(name), &both).unwrap();
        both
    }

    fn openssl(&self, line: &str) {
        let output = Command::new("openssl").args(line.split_whitespace()).current_dir(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

/// Calls a server on `localhost` that has the certificate and key of `served`.
async fn call(served: &str, ca_file: &str) -> Result<(), String> {
    let certificate = CertificateDer::from_pem_slice(served.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(served.as_bytes()).unwrap();
    let server = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let config = server
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url: ServerUrl = format!("https://localhost:{}", listener.local_addr().unwrap().port()).parse().unwrap();
    std::thread::spawn(move || {
        let mut stream =
            StreamOwned::new(ServerConnection::new(Arc::new(config)).unwrap(), listener.accept().unwrap().0);
        BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").ok();
    });
    let client = builder(&url, Some(ca_file.as_bytes()), |builder| builder)?.build().unwrap();
    client.get(url.to_string()).send().await.map(drop).map_err(cause)
}

#[track_caller]
fn assert_refused(outcome: Result<(), String>, phrase: &str) {
    assert!(outcome.as_ref().is_err_and(|reason| reason.contains(phrase)), "{outcome:?} lacks {phrase:?}");
}

#[tokio::test]
async fn a_listed_certificate_is_trusted() {
    let issuer = Issuer::new();
    let authority = issuer.issue("authority", "-subj /CN=authority");
    for options in
        [NAMED, "-subj /O=Acme/CN=localhost", &format!("{NAMED} {LEAF}"), &format!("{NAMED} {LEAF} -CA authority")]
    {
        let served = issuer.issue("server", options);
        assert_eq!(call(&served, &served).await, Ok(()), "{options}");
    }
    let pasted = format!("\u{feff}  {}", authority.replace('\n', "\r\n  "));
    assert_eq!(call(&issuer.read("server"), &pasted).await, Ok(()));
}

#[tokio::test]
async fn a_listed_certificate_must_still_name_the_host() {
    let issuer = Issuer::new();
    for options in
        ["-subj /CN=localhost.test", "-subj /O=localhost", "-subj /CN=localhost -addext subjectAltName=DNS:other"]
    {
        let served = issuer.issue("server", options);
        assert_refused(call(&served, &served).await, "subjectAltName");
    }
}

#[tokio::test]
async fn a_listed_certificate_must_still_be_in_date() {
    let issuer = Issuer::new();
    for options in [NAMED, &format!("{NAMED} {LEAF}")] {
        issuer.issue("server", options);
        fs::write(issuer.0.path().join("index"), "").unwrap();
        let settings = "[ca]\ndefault_ca=c\n[c]\ndatabase=index\nserial=serial\nnew_certs_dir=.\ndefault_md=sha256\npolicy=p\ncopy_extensions=copy\n[p]\ncommonName=supplied";
        fs::write(issuer.0.path().join("settings"), settings).unwrap();
        issuer.openssl("x509 -x509toreq -copy_extensions copy -in server -key key -out request");
        issuer.openssl(
            "ca -batch -notext -config settings -selfsign -keyfile key -rand_serial -in request -out old \
             -startdate 20200101000000Z -enddate 20210101000000Z",
        );
        let served = issuer.read("old") + &issuer.read("key");
        assert_refused(call(&served, &served).await, "has expired: renew it");
    }
}

#[tokio::test]
async fn no_other_certificate_is_trusted() {
    let issuer = Issuer::new();
    let (listed, twin) = (issuer.issue("listed", NAMED), issuer.issue("twin", NAMED));
    assert_refused(call(&twin, &listed).await, "is self-signed");
    assert_refused(call(&issuer.issue("leaf", &format!("{NAMED} {LEAF}")), &listed).await, "update `ca_file`");
    assert_refused(call(&twin, &issuer.read("key")).await, "holds no certificate");
}
