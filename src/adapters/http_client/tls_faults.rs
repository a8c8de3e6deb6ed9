//! The errors of TLS in plain words, each with its remedy. They arrive as text: the layers between hide their types.

const NOT_TRUSTED: &str = "the certificate is self-signed, or from an authority that is not known: \
    give it, or its authority with any intermediate, in `ca_file` or with --ca-file";

/// `None` unless the server's certificate was refused.
pub fn certificate_fault(error: &str) -> Option<String> {
    let (_, reason) = error.rsplit_once("invalid peer certificate: ")?;
    let says = |words: &[&str]| words.iter().any(|word| reason.contains(word));
    let fault = if says(&["UnknownIssuer", "CaUsedAsEndEntity"]) {
        NOT_TRUSTED
    } else if says(&["BadSignature"]) {
        "the certificate was not signed by the trusted one of the same name: if that was made anew, update `ca_file`"
    } else if says(&["expired", "Expired"]) {
        "the certificate has expired: renew it, or correct this host's clock"
    } else if says(&["not valid yet", "NotValidYet"]) {
        "the certificate is not valid yet: correct this host's clock"
    } else if says(&["not valid for any names", "UnsupportedCertVersion"]) {
        "the certificate has no subjectAltName: issue it again with one that names the host"
    } else if says(&["not valid for name", "NotValidForName"]) {
        "the certificate is for another host name: use that name in the URL, or add this one to its subjectAltName"
    } else if says(&["UnsupportedSignatureAlgorithm"]) {
        "the certificate uses a weak or unsupported algorithm: issue it again with SHA-256, and RSA of 2048 bits or P-256"
    } else {
        return Some(format!("the certificate is not one for a TLS server ({reason}): issue it again, for serverAuth"));
    };
    Some(fault.into())
}

/// Any other reason for which the two sides could not agree.
pub fn handshake_fault(error: &str) -> Option<&'static str> {
    [
        ("InvalidContentType", "the server does not speak TLS on this port: check the port, and the URL's scheme"),
        (
            "alert: CertificateRequired",
            "the server asks for a client's certificate, which the agent cannot show: exempt it there",
        ),
        ("alert: ProtocolVersion", "the server offers neither TLS 1.2 nor 1.3: enable one there"),
        (
            "alert: HandshakeFailure",
            "the server agrees on no cipher, or wants a client's certificate: check its TLS settings",
        ),
    ]
    .into_iter()
    .find_map(|(sign, fault)| error.contains(sign).then_some(fault))
}
