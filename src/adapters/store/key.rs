//! The key of the fingerprints, as it is kept.

use std::io;

use serde::{Deserialize, Serialize};

use crate::model::secret::{HashKey, Secret};

const BYTES: usize = 32;

/// In hexadecimal.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct StoredKey(Secret);

/// Of no use without the secret that masked it.
pub struct MaskedKey {
    pub text: String,
    /// A keyed hash of the key. It tells a wrong secret, and gives each key a mask of its own.
    pub check: String,
}

impl StoredKey {
    pub fn generate() -> io::Result<Self> {
        let mut key = [0; BYTES];
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(Secret::new(hex::encode(key))))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let is_whole = text.len() == 2 * BYTES && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        is_whole.then(|| Self(Secret::new(text)))
    }

    pub fn expose(&self) -> &str {
        self.0.expose()
    }

    pub fn for_fingerprints(&self) -> HashKey {
        HashKey::derive(&self.0, "fingerprints")
    }

    pub fn masked(&self, secret: &Secret) -> MaskedKey {
        let check = self.check(secret);
        MaskedKey { text: toggle_mask(self.expose(), &check, secret), check }
    }

    fn check(&self, secret: &Secret) -> String {
        HashKey::derive(secret, "check of the key").start().add(self.expose()).hex()
    }
}

impl TryFrom<String> for StoredKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("it is not a whole key")
    }
}

impl From<StoredKey> for String {
    fn from(key: StoredKey) -> Self {
        key.expose().into()
    }
}

impl MaskedKey {
    /// `None` if another secret masked it.
    pub fn unmasked(&self, secret: &Secret) -> Option<StoredKey> {
        StoredKey::parse(&toggle_mask(&self.text, &self.check, secret)).filter(|key| key.check(secret) == self.check)
    }
}

fn toggle_mask(text: &str, check: &str, secret: &Secret) -> String {
    let mask = HashKey::derive(secret, "mask of the key").start().add(check).hex();
    let [text, mask] = [text, &mask].map(|digits| hex::decode(digits).unwrap_or_default());
    hex::encode(text.iter().zip(mask).map(|(byte, mask)| byte ^ mask).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_that_masked_a_key_gives_it_back() {
        let (key, secret) = (StoredKey::generate().unwrap(), Secret::new("right"));
        let masked = key.masked(&secret);

        assert!(masked.text != key.expose() && masked.check != key.expose());
        assert!(masked.unmasked(&secret) == Some(key));
        assert!(masked.unmasked(&Secret::new("wrong")).is_none());
    }
}
