//! A GitHub App's private key, and the JSON Web Token by which it proves who it is.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::adapters::pem;
use crate::model::secret::Secret;

/// GitHub advises this against a clock that is ahead of its own.
const BACKDATED_SECONDS: i64 = 60;
/// GitHub refuses more than ten minutes by its own clock, so half of that leaves room either way.
const VALID_SECONDS: i64 = 300;

pub struct AppKey(RsaKeyPair);

impl AppKey {
    /// PKCS#1, as GitHub gives it, or PKCS#8. No error quotes the text.
    pub fn parse(text: &Secret) -> Result<Self, String> {
        let unusable =
            |fault| format!("{fault}; give the whole .pem file from \"Generate a private key\" in the app's settings");
        let block =
            pem::private_key(text.expose().as_bytes()).ok_or_else(|| unusable("holds no private key in PEM"))?;
        if block.is_encrypted() {
            return Err("has a passphrase, which nobody is there to type; remove it with `openssl pkey`".into());
        }
        let der = BASE64_STANDARD.decode(&block.body).map_err(|_| unusable("is damaged"))?;
        let key = RsaKeyPair::from_der(&der).or_else(|_| RsaKeyPair::from_pkcs8(&der));
        key.map(Self).map_err(|_| unusable("is damaged, or is no RSA key of at least 2048 bits"))
    }

    pub(super) fn proof(&self, id: &str, now: DateTime<Utc>) -> Result<Secret, &'static str> {
        // An App ID is a number, and a client ID is text.
        let issuer = id.parse::<u64>().map_or_else(|_| Value::from(id), Value::from);
        let now = now.timestamp();
        let header = json!({ "alg": "RS256", "typ": "JWT" });
        let claims = json!({ "iat": now - BACKDATED_SECONDS, "exp": now + VALID_SECONDS, "iss": issuer });
        let message = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.0.public_modulus_len()];
        let signed = self.0.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature);
        signed.map_err(|_| "its `private_key` cannot sign; generate another in the app's settings")?;
        Ok(Secret::new(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))))
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::encoding::AsDer;
    use aws_lc_rs::rsa::KeySize;
    use aws_lc_rs::signature::Ed25519KeyPair;

    use super::*;

    /// What PKCS#8 puts before the PKCS#1 form of an RSA key of this size.
    const WRAPPING_BYTES: usize = 26;

    fn saved(label: &str, der: &[u8]) -> String {
        pem::Block { label: label.into(), body: BASE64_STANDARD.encode(der) }.to_string()
    }

    fn parse(text: &str) -> Result<AppKey, String> {
        AppKey::parse(&Secret::new(text))
    }

    #[test]
    fn a_key_signs_the_same_however_it_was_saved() {
        let key = AppKey(RsaKeyPair::generate(KeySize::Rsa2048).unwrap());
        let der = key.0.as_der().unwrap();
        let (pkcs8, pkcs1) =
            (saved("PRIVATE KEY", der.as_ref()), saved("RSA PRIVATE KEY", &der.as_ref()[WRAPPING_BYTES..]));
        let proof = |key: &AppKey, id| key.proof(id, DateTime::from_timestamp(1000, 0).unwrap()).unwrap();
        for text in [format!("\u{feff}{}", pkcs1.replace('\n', "\r\n")), pkcs1.replace('\n', "\\n"), pkcs1, pkcs8] {
            assert_eq!(proof(&parse(&text).unwrap(), "12"), proof(&key, "12"));
        }

        for (id, issuer) in [("12", json!(12)), ("Iv23liAb", json!("Iv23liAb"))] {
            let claims = BASE64_URL_SAFE_NO_PAD.decode(proof(&key, id).expose().split('.').nth(1).unwrap()).unwrap();
            let claims: Value = serde_json::from_slice(&claims).unwrap();
            assert_eq!(claims, json!({ "iat": 940, "exp": 1300, "iss": issuer }));
        }
    }

    #[test]
    fn what_is_no_such_key_is_refused_with_its_fault() {
        let of_another_kind = Ed25519KeyPair::generate().unwrap().to_pkcs8v1().unwrap();
        for (text, fault) in [
            ("a client secret".into(), "holds no private key"),
            (saved("PUBLIC KEY", b"x"), "holds no private key"),
            (saved("ENCRYPTED PRIVATE KEY", b"x"), "has a passphrase"),
            (saved("RSA PRIVATE KEY", b"cut off"), "is damaged"),
            (saved("PRIVATE KEY", of_another_kind.as_ref()), "no RSA key"),
        ] {
            assert!(parse(&text).is_err_and(|error| error.contains(fault)), "{fault}");
        }
    }
}
