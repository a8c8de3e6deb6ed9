//! What people are told where they work: comments on pull requests, commit statuses, and notifications.

mod comment;
mod news;
mod notice;
mod settings;
mod text;
mod verdict;

pub use comment::{Finding, comment};
pub use news::{PassFindings, Told};
pub use notice::{Notice, NoticeEvent, NoticedChange};
pub use settings::{ForgeKind, ForgeSettings, ReceiverKind, WebUrl};
pub use text::inert;
pub use verdict::{Phase, Verdict};
