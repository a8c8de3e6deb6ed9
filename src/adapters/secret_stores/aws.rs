//! AWS Secrets Manager and Parameter Store. Every call blocks.

mod credentials;
#[cfg_attr(not(feature = "aws"), path = "aws/without_sdk.rs")]
mod sdk;

pub use sdk::Aws;
