//! The vocabulary: values that are valid once built.

pub mod diagnostic;
pub mod names;
pub mod secret;
