//! OpenPGP signatures. The `pgp` crate does the mathematics; whether a key may still sign is decided here.

use chrono::{DateTime, Utc};
use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::errors::Error;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{
    EcdsaPublicParams, EddsaLegacyPublicParams, ExpirationDuration, KeyDetails, PublicParams, Tag, Timestamp,
};

use super::{bad_signature, expired, mismatch, signer_name, uncheckable};
use crate::adapters::git::GitError;

pub const KEY_ARMOR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Keyring(Vec<SignedPublicKey>);

impl Keyring {
    pub fn add_armored(&mut self, text: &str) -> Result<(), String> {
        // The crate stops after one block, and files are often joined with `cat`.
        text.match_indices(KEY_ARMOR).try_for_each(|(start, _)| {
            self.add(SignedPublicKey::from_string_many(&text[start..]).and_then(|(keys, _)| keys.collect()))
        })
    }

    pub fn add_binary(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.add(SignedPublicKey::from_bytes_many(bytes).and_then(Iterator::collect))
    }

    fn add(&mut self, keys: pgp::errors::Result<Vec<SignedPublicKey>>) -> Result<(), String> {
        let keys = keys.ok().filter(|keys| !keys.is_empty());
        for key in keys.ok_or("it holds no readable OpenPGP public key; write it with `gpg --export`")? {
            match self.0.iter_mut().find(|known| known.fingerprint() == key.fingerprint()) {
                Some(known) => merge(known, key),
                None => self.0.push(key),
            }
        }
        Ok(())
    }

    pub fn verify(&self, signature: &[u8], signed: &[u8], now: DateTime<Utc>) -> Result<String, GitError> {
        let (DetachedSignature { signature, .. }, _) = DetachedSignature::from_armor_single(signature)
            .map_err(|_| uncheckable("it is not a readable OpenPGP signature"))?;
        let hash = signature.hash_alg().ok_or_else(|| uncheckable("it is of an unknown version of OpenPGP"))?;
        if matches!(hash, HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160) {
            return Err(bad_signature(
                "it uses a weak hash, such as SHA-1 or MD5; sign it again with `digest-algo SHA512` in gpg.conf",
            ));
        }
        if signature_end(&signature).is_some_and(|end| end <= now) {
            return Err(bad_signature("it has expired; sign it again"));
        }
        let (key, subkey) = self.issuer(&signature).ok_or_else(|| GitError::UnknownKey(issuer_name(&signature)))?;
        // The primary key vouches for the subkey, so it has to be understood too.
        check_algorithm(key)?;
        subkey.map(check_algorithm).transpose()?;
        match subkey {
            Some(subkey) => signature.verify(&subkey.key, signed),
            None => signature.verify(&key.primary_key, signed),
        }
        .map_err(|error| match is_mismatch(&error) {
            true => mismatch(),
            false => uncheckable(&format!("its hash, {hash}, is unknown or too short for its key")),
        })?;

        let signer = name(key);
        match check_validity(key, subkey, now) {
            Ok(()) => Ok(signer),
            Err(reason) => Err(GitError::InvalidKey { signer, reason }),
        }
    }

    fn issuer(&self, signature: &Signature) -> Option<(&SignedPublicKey, Option<&SignedPublicSubKey>)> {
        let primary = self.0.iter().find(|key| is_issuer(*key, signature)).map(|key| (key, None));
        primary.or_else(|| {
            let mut subkeys = self.0.iter().flat_map(|key| key.public_subkeys.iter().map(move |subkey| (key, subkey)));
            subkeys.find(|(_, subkey)| is_issuer(*subkey, signature)).map(|(key, subkey)| (key, Some(subkey)))
        })
    }
}

fn check_algorithm(key: &impl KeyDetails) -> Result<(), GitError> {
    let algorithm = match key.public_params() {
        PublicParams::ECDSA(EcdsaPublicParams::Unsupported { curve, .. })
        | PublicParams::EdDSALegacy(EddsaLegacyPublicParams::Unsupported { curve, .. }) => format!("the curve {curve}"),
        PublicParams::Unknown { .. } => format!("algorithm {}", u8::from(key.algorithm())),
        _ => return Ok(()),
    };
    Err(uncheckable(&format!("key {} uses {algorithm}, which is not supported", hex::encode_upper(key.fingerprint()))))
}

/// Whether the mathematics was done, and came out wrong.
fn is_mismatch(error: &Error) -> bool {
    matches!(error, Error::SignatureError { .. } | Error::RSAError { .. })
        || error.to_string().contains("invalid signed hash value")
}

/// An older copy of a key must not hide the revocation, or the new expiry, in another copy.
fn merge(known: &mut SignedPublicKey, copy: SignedPublicKey) {
    known.details.revocation_signatures.extend(copy.details.revocation_signatures);
    known.details.direct_signatures.extend(copy.details.direct_signatures);
    known.details.users.extend(copy.details.users);
    for subkey in copy.public_subkeys {
        match known.public_subkeys.iter_mut().find(|known| known.fingerprint() == subkey.fingerprint()) {
            Some(known) => known.signatures.extend(subkey.signatures),
            None => known.public_subkeys.push(subkey),
        }
    }
}

/// A subkey is valid only while its primary key is too.
fn check_validity(
    key: &SignedPublicKey,
    subkey: Option<&SignedPublicSubKey>,
    now: DateTime<Utc>,
) -> Result<(), String> {
    // A revocation counts unverified: it may come from a designated revoker, whose key we do not have.
    let revokes = |signature: &Signature| signature.typ() == Some(SignatureType::SubkeyRevocation);
    if !key.details.revocation_signatures.is_empty()
        || subkey.is_some_and(|subkey| subkey.signatures.iter().any(revokes))
    {
        return Err("is revoked".into());
    }
    let self_signatures = self_signatures(key);
    if self_signatures.is_empty() {
        return Err("has no valid self-signature".into());
    }
    self_signatures.iter().try_for_each(|signature| check_expiry(key, signature, now))?;
    let may_sign = match subkey {
        None => self_signatures.iter().any(|signature| signature.key_flags().sign()),
        Some(subkey) => {
            let is_genuine =
                |binding: &&Signature| binding.verify_subkey_binding(&key.primary_key, &subkey.key).is_ok();
            let binding =
                newest(subkey.signatures.iter().filter(is_genuine)).ok_or("is not bound to its primary key")?;
            check_expiry(subkey, binding, now)?;
            // Without the subkey's own consent, anyone could claim its signatures by attaching it to their key.
            let consents = |back: &Signature| back.verify_primary_key_binding(&subkey.key, &key.primary_key).is_ok();
            binding.key_flags().sign() && binding.embedded_signature().is_some_and(consents)
        }
    };
    if may_sign { Ok(()) } else { Err("is not meant for signing".into()) }
}

/// What the owner last said about the key, through a user id and directly. Either may set its flags and its expiry.
fn self_signatures(key: &SignedPublicKey) -> Vec<&Signature> {
    let primary = &key.primary_key;
    let certifications = key.details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|signature| {
            signature.typ() != Some(SignatureType::CertRevocation)
                && signature.verify_certification(primary, Tag::UserId, &user.id).is_ok()
        })
    });
    let direct = key.details.direct_signatures.iter().filter(|signature| signature.verify_key(primary).is_ok());
    newest(certifications).into_iter().chain(newest(direct)).collect()
}

fn newest<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|signature| signature.created().map(Timestamp::as_secs))
}

fn check_expiry(key: &impl KeyDetails, self_signature: &Signature, now: DateTime<Utc>) -> Result<(), String> {
    let ends = [end(key.created_at(), self_signature.key_expiration_time()), signature_end(self_signature)];
    ends.into_iter().flatten().find(|end| *end <= now).map_or(Ok(()), |end| Err(expired(end)))
}

fn signature_end(signature: &Signature) -> Option<DateTime<Utc>> {
    end(signature.created()?, signature.signature_expiration_time())
}

fn end(start: Timestamp, lifetime: Option<ExpirationDuration>) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp(i64::from(start.as_secs()) + i64::from(lifetime?.as_secs()?), 0)
}

fn is_issuer(key: &impl KeyDetails, signature: &Signature) -> bool {
    signature.issuer_fingerprint().contains(&&key.fingerprint())
        || signature.issuer_key_id().contains(&&key.legacy_key_id())
}

fn issuer_name(signature: &Signature) -> String {
    let fingerprint = signature.issuer_fingerprint().first().map(hex::encode_upper);
    fingerprint
        .or_else(|| signature.issuer_key_id().first().map(hex::encode_upper))
        .unwrap_or_else(|| "(unnamed)".into())
}

fn name(key: &SignedPublicKey) -> String {
    let users = &key.details.users;
    let user = users.iter().find(|user| user.is_primary()).or(users.first());
    let owner = user.map(|user| String::from_utf8_lossy(user.id.id())).unwrap_or_default();
    signer_name(&owner, &hex::encode_upper(key.fingerprint()))
}
