//! Forges and the receivers of notifications, ready for use.

use super::Preparer;
use crate::config::Config;

pub struct Outreach {}

impl Preparer<'_> {
    pub(super) fn outreach(&mut self, _: &Config) -> Outreach {
        Outreach {}
    }
}
