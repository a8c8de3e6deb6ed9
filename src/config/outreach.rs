//! Finds at start what could never work about forges and notifications.

use super::Config;
use crate::yaml::Reader;

pub fn check(_: &Config, _: &mut Reader) {}
