//! Drives the real program. `cargo test` runs the scenarios against the simulator, and `tests/real` runs those that
//! are marked as ignored against real servers.

#![allow(clippy::unwrap_used)]

/// Runs each of the named functions against the simulator and against a real server.
macro_rules! on_both {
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
