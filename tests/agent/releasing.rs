//! The code's version in git, its promotion, and changes on their way back to git.

mod capturing;
mod promoting;
mod proposals;
mod revisions;
mod soaking;
mod story;
mod updates;
