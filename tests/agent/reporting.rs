//! Plans on pull requests, commit statuses and notifications.

/// Runs each of the named functions against a stand-in for each forge.
macro_rules! on_each_forge {
    ($($scenario:ident),+ $(,)?) => {
        $(mod $scenario {
            use crate::reporting::forge::Kind;

            #[test]
            fn github() {
                super::$scenario(Kind::GitHub);
            }

            #[test]
            fn gitlab() {
                super::$scenario(Kind::GitLab);
            }

            #[test]
            fn gitea() {
                super::$scenario(Kind::Gitea);
            }
        })+
    };
}

pub mod forge;
pub mod gitea;
mod github_app;
mod gitlab;
pub mod hosting;
pub mod listener;
mod merging;
mod notifications;
mod pull_requests;
pub mod receivers;
mod refusals;
mod settings;
mod statuses;

/// Would mention people, link elsewhere and leave its code span in any forge or chat.
pub const HOSTILE: &str = "@everyone <!channel> ``` [x](https://evil.test) | <img src=x>";
