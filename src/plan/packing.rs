//! Facts as bytes, which is how they wait between passes: that takes a fifth of the memory of their own form, and
//! a server's facts are so alike that together they compress to a tenth of that.
//!
//! The bytes hold hidden values, and never leave this process. That is why they are not made by serde, for which a
//! [`Secret`] has no form at all.

use std::io::{BufReader, BufWriter, Read, Result, Write};
use std::sync::OnceLock;

use borsh::{BorshDeserialize, BorshSerialize};
use chrono::{DateTime, Utc};
use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use secrecy::{ExposeSecret, SecretSlice};

use super::Fact;
use super::facts::Kept;
use crate::documents::declaration::Exported;
use crate::model::secret::Secret;

/// Facts by their place. They are unpacked together, from the first use of one until they are put to rest.
#[derive(Debug, Clone, Default)]
pub struct PackedFacts {
    bytes: SecretSlice<u8>,
    count: usize,
    unpacked: OnceLock<Box<[Fact]>>,
}

impl PackedFacts {
    pub fn of(facts: &[&Fact]) -> Self {
        let compress = || {
            let mut writer = BufWriter::new(DeflateEncoder::new(Vec::new(), Compression::fast()));
            facts.serialize(&mut writer)?;
            writer.into_inner()?.finish()
        };
        let bytes = compress().expect("every fact can be packed").into();
        Self { bytes, count: facts.len(), unpacked: OnceLock::new() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn get(&self, place: usize) -> &Fact {
        let unpack = || {
            let mut reader = BufReader::new(DeflateDecoder::new(self.bytes.expose_secret()));
            borsh::from_reader(&mut reader).expect("facts unpack as they were packed")
        };
        &self.unpacked.get_or_init(unpack)[place]
    }

    pub fn rest(&mut self) {
        self.unpacked.take();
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
