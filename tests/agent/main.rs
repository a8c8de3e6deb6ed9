//! Drives the real program. `cargo test` runs the scenarios against the simulator, and `tests/real` runs those that
//! are marked as ignored against real servers.

#![allow(clippy::unwrap_used)]

/// Runs each of the named functions against the simulator and against a real server.
///
/// Those after `confirming:` rely only on what other scenarios show of a real server, so only a thorough run boots one
/// for them. Nothing that removes or goes back belongs there.
macro_rules! on_both {
    (confirming: $($scenario:ident),+ $(,)?) => {
        mod confirming {
            use super::{$($scenario),+};

            on_both!($($scenario),+);
        }
    };
    ($($scenario:ident),+ $(,)?) => {
        mod simulated {
            $(#[test]
            fn $scenario() {
                super::$scenario(crate::rig::Backend::Simulated);
            })+
        }

        mod real {
            $(#[test]
            #[ignore = "run by tests/real"]
            fn $scenario() {
                super::$scenario(crate::rig::Backend::Real);
            })+
        }
    };
}

mod acts;
mod cli;
mod cluster;
mod composing;
mod daemon;
mod generate;
mod history;
mod manual;
mod newer_noust;
mod operators;
mod page;
mod project;
mod released;
mod releasing;
mod removal;
mod reporting;
mod rig;
mod rollouts;
mod shipping;
mod store;
mod surface;
mod verification;
