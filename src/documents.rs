//! What people keep in git, from bytes to typed values. Files are reached only through `compose::Files`.

pub mod compose;
pub mod declaration;
pub mod manifest;
pub mod patch;
pub mod stand_in;
pub mod yaml;
