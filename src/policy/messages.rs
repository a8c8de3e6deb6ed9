//! What people are told where they work: pull requests, comments on them, commit statuses, and notifications.

mod comment;
mod commit_status;
mod markdown;
mod news;
mod notice;
mod proposal;
mod rollout;
mod settings;
mod text;

pub use comment::{Finding, Findings, comment};
pub use commit_status::{CommitStatus, Phase};
pub use news::{PassFindings, Told};
pub use notice::{Notice, NoticeEvent, NoticedChange};
pub use proposal::{Marker, Predecessor, Proposal, Purpose, fingerprint};
pub use rollout::ToldOfGroup;
pub use settings::{ForgeKind, ForgeSettings, ReceiverKind, WebUrl};
pub use text::inert;
