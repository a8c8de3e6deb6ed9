//! What people are told where they work: comments on pull requests, commit statuses, and notifications.

mod comment;
mod commit_status;
mod news;
mod notice;
mod settings;
mod text;

pub use comment::{Finding, comment};
pub use commit_status::{CommitStatus, Phase};
pub use news::{PassFindings, Told};
pub use notice::{Notice, NoticeEvent, NoticedChange};
pub use settings::{ForgeKind, ForgeSettings, ReceiverKind, WebUrl};
pub use text::inert;
