//! How each forge proves that a webhook is its own. Every comparison takes constant time.

use axum::http::{HeaderMap, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::model::secret::Secret;

const FRESH_FOR_SECONDS: u64 = 300;

pub struct Verifier {
    /// `None` where the header was the proof.
    mac: Option<Hmac<Sha256>>,
    /// One of them must match.
    claimed: Vec<Vec<u8>>,
    form: Option<FormPayload>,
}

impl Verifier {
    /// `None` if the headers alone show that it is not authentic.
    pub fn new(secret: &Secret, headers: &HeaderMap, now: DateTime<Utc>) -> Option<Self> {
        let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let secret = secret.expose();
        let signed = |digest: &str, form| {
            Some(Self {
                mac: Some(Hmac::new_from_slice(secret.as_bytes()).ok()?),
                claimed: vec![hex::decode(digest).ok()?],
                form,
            })
        };

        // These two send GitHub's headers as well, but sign the JSON inside a form instead of the form.
        if let Some(digest) = text("x-forgejo-signature").or(text("x-gitea-signature")) {
            let is_form = text(header::CONTENT_TYPE.as_str())
                .is_some_and(|kind| kind.starts_with("application/x-www-form-urlencoded"));
            return signed(digest, is_form.then(FormPayload::default));
        }
        // GitHub, then Bitbucket. GitHub's own `x-hub-signature` is SHA-1, and is not taken.
        if let Some(digest) = text("x-hub-signature-256").or(text("x-hub-signature")) {
            return signed(digest.strip_prefix("sha256=")?, None);
        }
        if let (Some(signatures), Some(key)) = (text("webhook-signature"), secret.strip_prefix("whsec_")) {
            let timestamp = text("webhook-timestamp").filter(|sent| {
                sent.parse().is_ok_and(|sent: i64| sent.abs_diff(now.timestamp()) <= FRESH_FOR_SECONDS)
            })?;
            let mut mac = Hmac::new_from_slice(&BASE64_STANDARD.decode(key).ok()?).ok()?;
            mac.update(format!("{}.{timestamp}.", text("webhook-id")?).as_bytes());
            let claimed =
                signatures.split(' ').filter_map(|one| BASE64_STANDARD.decode(one.strip_prefix("v1,")?).ok()).collect();
            return Some(Self { mac: Some(mac), claimed, form: None });
        }
        // Hashed first, so that not even the length shows in the timing.
        let same: bool =
            Sha256::digest(headers.get("x-gitlab-token")?.as_bytes())[..].ct_eq(&Sha256::digest(secret)[..]).into();
        same.then_some(Self { mac: None, claimed: Vec::new(), form: None })
    }

    pub fn update(&mut self, chunk: &[u8]) {
        match (&mut self.mac, &mut self.form) {
            (Some(mac), Some(form)) => mac.update(&form.decode(chunk)),
            (Some(mac), None) => mac.update(chunk),
            (None, _) => {}
        }
    }

    pub fn is_authentic(&self) -> bool {
        self.mac.as_ref().is_none_or(|mac| self.claimed.iter().any(|digest| mac.clone().verify_slice(digest).is_ok()))
    }
}

/// Decodes `payload=…` as it arrives.
#[derive(Default)]
struct FormPayload {
    is_past_name: bool,
    /// An escape that a chunk's end cut in two.
    carried: Vec<u8>,
}

impl FormPayload {
    fn decode(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut text = std::mem::take(&mut self.carried);
        for byte in chunk {
            if self.is_past_name {
                text.push(if *byte == b'+' { b' ' } else { *byte });
            }
            self.is_past_name |= *byte == b'=';
        }
        if let Some(start) = text.iter().rposition(|byte| *byte == b'%').filter(|start| text.len() - start < 3) {
            self.carried = text.split_off(start);
        }
        percent_encoding::percent_decode(&text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// GitHub's published example.
    const SECRET: &str = "It's a Secret to Everybody";
    const BODY: &str = "Hello, World!";
    const DIGEST: &str = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    const NOW: i64 = 1_800_000_000;

    fn accepts(secret: &str, headers: &[(&'static str, &str)], body: &str) -> bool {
        let headers = headers
            .iter()
            .map(|(name, value)| (header::HeaderName::from_static(name), value.parse().unwrap()))
            .collect();
        Verifier::new(&Secret::new(secret), &headers, DateTime::from_timestamp(NOW, 0).unwrap()).is_some_and(
            |mut verifier| {
                body.as_bytes().chunks(1).for_each(|chunk| verifier.update(chunk));
                verifier.is_authentic()
            },
        )
    }

    #[test]
    fn each_forges_signature_is_checked_against_the_body() {
        let prefixed = format!("sha256={DIGEST}");
        for header in [
            ("x-hub-signature-256", &*prefixed),
            ("x-hub-signature", &prefixed),
            ("x-gitea-signature", DIGEST),
            ("x-forgejo-signature", DIGEST),
        ] {
            assert!(accepts(SECRET, &[header], BODY), "{header:?}");
            assert!(!accepts(SECRET, &[header], "Hello, World?"), "{header:?}");
            assert!(!accepts("another", &[header], BODY), "{header:?}");
        }
    }

    #[test]
    fn gitea_signs_the_payload_of_a_form_and_github_the_form() {
        let (form, prefixed) = (("content-type", "application/x-www-form-urlencoded"), format!("sha256={DIGEST}"));
        assert!(accepts(
            SECRET,
            &[form, ("x-gitea-signature", DIGEST), ("x-hub-signature-256", &prefixed)],
            "payload=Hello%2C+World%21"
        ));
        assert!(accepts(SECRET, &[form, ("x-hub-signature-256", &prefixed)], BODY));
    }

    #[test]
    fn a_missing_empty_or_weak_proof_is_none() {
        for header in [
            ("x-other", "1"),
            ("x-gitea-signature", ""),
            ("x-hub-signature-256", "sha256="),
            ("x-hub-signature", "sha1=00"),
            ("x-gitlab-token", ""),
        ] {
            assert!(!accepts(SECRET, &[header], BODY), "{header:?}");
        }
        assert!(!accepts(SECRET, &[("x-gitea-signature", &DIGEST[..2])], BODY));
    }

    #[test]
    fn gitlab_sends_the_token_or_a_fresh_signature() {
        assert!(accepts(SECRET, &[("x-gitlab-token", SECRET)], BODY));
        let signed_at = |time: i64, body| {
            let mac = Hmac::<Sha256>::new_from_slice(b"key").unwrap().chain_update(format!("id.{time}.{BODY}"));
            let signatures = format!("v1,AAAA v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()));
            accepts(
                "whsec_a2V5",
                &[("webhook-id", "id"), ("webhook-timestamp", &time.to_string()), ("webhook-signature", &signatures)],
                body,
            )
        };
        assert_eq!(
            [signed_at(NOW - 300, BODY), signed_at(NOW - 301, BODY), signed_at(i64::MIN, BODY), signed_at(NOW, "")],
            [true, false, false, false]
        );
    }
}
