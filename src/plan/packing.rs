//! Facts as bytes, which is how they wait between passes: that takes a fifth of the memory of their own form.
//!
//! The bytes hold hidden values, and never leave this process. That is why they are not made by serde, for which a
//! [`Secret`] has no form at all.

use std::io::{Read, Result, Write};

use borsh::{BorshDeserialize, BorshSerialize};
use chrono::{DateTime, Utc};
use secrecy::{ExposeSecret, SecretSlice};

use super::Fact;
use super::facts::Kept;
use crate::documents::declaration::Exported;
use crate::model::secret::Secret;

#[derive(Debug, Clone)]
pub struct PackedFact(SecretSlice<u8>);

impl PackedFact {
    pub fn of(fact: &Fact) -> Self {
        let length = borsh::object_length(fact).expect("every fact can be packed");
        let mut bytes = Vec::with_capacity(length);
        fact.serialize(&mut bytes).expect("every fact can be packed");
        Self(bytes.into())
    }

    pub fn unpack(&self) -> Fact {
        borsh::from_slice(self.0.expose_secret()).expect("a fact unpacks as it was packed")
    }
}

/// Packs a type as the text that it can be made from again.
macro_rules! packed_as_text {
    ($($type:ty: $to_text:expr, $from_text:expr;)+) => {$(
        impl BorshSerialize for $type {
            fn serialize<W: Write>(&self, writer: &mut W) -> Result<()> {
                let to_text: fn(&Self) -> std::borrow::Cow<str> = $to_text;
                to_text(self).serialize(writer)
            }
        }

        impl BorshDeserialize for $type {
            fn deserialize_reader<R: Read>(reader: &mut R) -> Result<Self> {
                let from_text: fn(String) -> Result<Self> = $from_text;
                from_text(String::deserialize_reader(reader)?)
            }
        }
    )+};
}

packed_as_text! {
    Secret: |secret| secret.expose().into(), |text| Ok(Secret::new(text));
    Exported: |exported| exported.text.expose().into(), |text| Ok(Exported::new(Secret::new(text)));
    Kept: |kept| serde_json::json!(kept).to_string().into(), |text| Ok(serde_json::from_str(&text)?);
}

pub fn pack_time(time: &Option<DateTime<Utc>>, writer: &mut impl Write) -> Result<()> {
    time.map(|time| time.timestamp_micros()).serialize(writer)
}

pub fn unpack_time(reader: &mut impl Read) -> Result<Option<DateTime<Utc>>> {
    Ok(Option::deserialize_reader(reader)?.and_then(DateTime::from_timestamp_micros))
}
