//! The code's version in git, its promotion, and changes on their way back to git.

mod capturing;
mod promoting;
mod revisions;
mod soaking;
