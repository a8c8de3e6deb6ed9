//! Noust's releases, as far as they differ for a client.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NoustVersion {
    pub major: u32,
    pub minor: u32,
}

impl NoustVersion {
    /// The real suite runs against it.
    pub const TESTED: Self = Self::four(0);
    /// The newest whose notes have been read.
    pub const NEWEST_KNOWN: Self = Self::four(4);

    pub(super) const WITH_DEFAULT_INSTANCES: Self = Self::four(1);
    pub(super) const WITH_SOURCE_LEASES: Self = Self::four(1);
    pub(super) const WITH_APPROVAL_POLICY: Self = Self::four(3);

    const fn four(minor: u32) -> Self {
        Self { major: 4, minor }
    }

    /// Of a text such as `4.2.0rc1`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
    }
}

impl fmt::Display for NoustVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
