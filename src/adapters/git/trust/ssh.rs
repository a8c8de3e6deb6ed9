//! SSH signatures, and OpenSSH's `allowed_signers` format.

use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use ssh_key::public::KeyData;
use ssh_key::{Algorithm, EcdsaCurve, HashAlg, PublicKey, SshSig};
use wildmatch::WildMatch;

use super::{bad_signature, expired, mismatch, signer_name, uncheckable};
use crate::adapters::git::GitError;

/// Keeps a signature made for another purpose, such as a file, from passing for a commit's.
const NAMESPACE: &str = "git";

const NO_AUTHORITIES: &str = "`cert-authority` is not supported; list each signer's own key";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signer {
    name: String,
    key: PublicKey,
    may_sign_commits: bool,
    valid_after: Option<DateTime<Utc>>,
    valid_before: Option<DateTime<Utc>>,
}

pub fn parse(text: &str) -> Result<Vec<Signer>, String> {
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let signers = lines.map(|(line, number)| Signer::parse(line).map_err(|reason| format!("line {number}: {reason}")));
    let signers = signers.collect::<Result<Vec<_>, _>>()?;
    if signers.is_empty() { Err("it holds no key".into()) } else { Ok(signers) }
}

pub fn verify(signers: &[Signer], signature: &[u8], signed: &[u8], now: DateTime<Utc>) -> Result<String, GitError> {
    let signature = SshSig::from_pem(signature).map_err(|_| uncheckable("it is not a readable SSH signature"))?;
    if signature.namespace() != NAMESPACE {
        return Err(bad_signature("it was not made for git"));
    }
    let mut refusal = GitError::UnknownKey(fingerprint(signature.public_key()));
    // A key may be listed more than once, for different periods.
    for signer in signers.iter().filter(|signer| signer.key.key_data() == signature.public_key()) {
        signer.key.verify(NAMESPACE, signed, &signature).map_err(|_| failure(&signature))?;
        match signer.objection(now) {
            Some(reason) => refusal = GitError::InvalidKey { signer: signer.name.clone(), reason },
            None => return Ok(signer.name.clone()),
        }
    }
    Err(refusal)
}

/// The crate gives one error for a signature that is wrong and for one that it cannot check.
fn failure(signature: &SshSig) -> GitError {
    match signature.algorithm() {
        Algorithm::Rsa { hash: None } => uncheckable("it uses SHA-1"),
        _ => mismatch(),
    }
}

impl Signer {
    /// `[principals [options]] type key [comment]`
    fn parse(line: &str) -> Result<Self, String> {
        let fields = split_outside_quotes(line, char::is_whitespace);
        let key_at =
            |start: usize| Some((start, PublicKey::from_openssh(&fields.get(start..start + 2)?.join(" ")).ok()?));
        let (start, key) = (0..=2).find_map(key_at).ok_or("expected an SSH or OpenPGP public key")?;
        if !is_supported(&key.algorithm()) {
            return Err(format!("{} keys are not supported; use an Ed25519, RSA or NIST P-256 key", key.algorithm()));
        }
        let (owner, options) = match fields[..start] {
            [principals, options] => (principals.trim_matches('"').to_owned(), options),
            // Options where the principals belong must not be taken for a name, and so ignored.
            [options] if options.contains("=\"") || options.contains("cert-authority") => (String::new(), options),
            [principals] => (principals.trim_matches('"').to_owned(), ""),
            _ => (fields[start + 2..].join(" "), ""),
        };
        let name = signer_name(&owner, &fingerprint(key.key_data()));
        let mut signer = Self { name, key, may_sign_commits: true, valid_after: None, valid_before: None };
        for option in split_outside_quotes(options, |c| c == ',') {
            signer.restrict(option)?;
        }
        Ok(signer)
    }

    fn restrict(&mut self, option: &str) -> Result<(), String> {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let value = value.trim_matches('"');
        match name.to_ascii_lowercase().as_str() {
            "cert-authority" => return Err(NO_AUTHORITIES.into()),
            "namespaces" => self.may_sign_commits = allows_git(value),
            "valid-after" => self.valid_after = Some(parse_time(value)?),
            "valid-before" => self.valid_before = Some(parse_time(value)?),
            _ => return Err(format!("unknown option {name:?}")),
        }
        Ok(())
    }

    fn objection(&self, now: DateTime<Utc>) -> Option<String> {
        if !self.may_sign_commits {
            Some("is not allowed in the namespace `git`".into())
        } else if let Some(start) = self.valid_after.filter(|start| now < *start) {
            Some(format!("is not valid until {}", start.to_rfc3339_opts(SecondsFormat::Secs, true)))
        } else {
            self.valid_before.filter(|end| now > *end).map(expired)
        }
    }
}

fn is_supported(algorithm: &Algorithm) -> bool {
    matches!(
        algorithm,
        Algorithm::Ed25519
            | Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 | EcdsaCurve::NistP384 }
            | Algorithm::Rsa { .. }
            | Algorithm::SkEd25519
            | Algorithm::SkEcdsaSha2NistP256
    )
}

fn allows_git(patterns: &str) -> bool {
    let matches = |pattern: &str| WildMatch::new(pattern).matches(NAMESPACE);
    patterns.split(',').any(matches)
        && !patterns.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
}

/// Always in UTC, where OpenSSH would use the host's zone for a time without `Z`.
fn parse_time(text: &str) -> Result<DateTime<Utc>, String> {
    let digits = text.trim_end_matches(['Z', 'z']);
    let time = NaiveDateTime::parse_from_str(&format!("{digits:0<14}"), "%Y%m%d%H%M%S").ok();
    let time = time.filter(|_| matches!(digits.len(), 8 | 12 | 14));
    time.map(|time| time.and_utc()).ok_or_else(|| format!("{text:?} is not a time: write YYYYMMDD[HHMM[SS]]"))
}

fn split_outside_quotes(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let mut is_quoted = false;
    let fields = text.split(|c| {
        is_quoted ^= c == '"';
        !is_quoted && is_separator(c)
    });
    fields.filter(|field| !field.is_empty()).collect()
}

fn fingerprint(key: &KeyData) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}
