//! Hashes that tell whether hidden values changed, and nothing to someone without the key.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Secret;

#[derive(Clone)]
pub struct HashKey(Hmac<Sha256>);

impl HashKey {
    /// `purpose` keeps apart the hashes that are made from one secret.
    pub fn derive(secret: &Secret, purpose: &str) -> Self {
        let mut mac = hmac(secret.expose().as_bytes());
        mac.update(purpose.as_bytes());
        Self(hmac(&mac.finalize().into_bytes()))
    }

    pub fn start(&self) -> KeyedHash {
        KeyedHash(self.0.clone())
    }
}

fn hmac(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

pub struct KeyedHash(Hmac<Sha256>);

impl KeyedHash {
    /// The length goes first, so that `ab`, `c` and `a`, `bc` differ.
    pub fn add(&mut self, part: &str) -> &mut Self {
        self.0.update(&(part.len() as u64).to_le_bytes());
        self.0.update(part.as_bytes());
        self
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0.clone().finalize().into_bytes())
    }

    /// Enough to notice a change, and small enough to keep one for each field of a manifest.
    pub fn short(&self) -> u64 {
        let bytes = self.0.clone().finalize().into_bytes();
        bytes.iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(key: &str, purpose: &str, parts: [&str; 2]) -> String {
        HashKey::derive(&Secret::new(key), purpose).start().add(parts[0]).add(parts[1]).hex()
    }

    #[test]
    fn key_purpose_and_boundaries_all_count() {
        let base = hash("k", "p", ["ab", "c"]);
        assert_eq!(base, hash("k", "p", ["ab", "c"]));
        assert_ne!(base, hash("other", "p", ["ab", "c"]));
        assert_ne!(base, hash("k", "other", ["ab", "c"]));
        assert_ne!(base, hash("k", "p", ["a", "bc"]));
    }
}
