//! Whether each forge takes its token.

use super::report::{Area, Finding, Report};
use crate::adapters::forge::ForgeError;
use crate::daemon::ResolvedConfig;

pub async fn examine_all(resolved: &ResolvedConfig, report: &mut Report) {
    for (name, forge) in &resolved.reporting.forges {
        let finding = match forge.check().await {
            Ok(()) => Finding::ok(format!("{} takes the token, as far as reading can tell", forge.settings.kind)),
            Err(error) => Finding::failed(&error, remedy_for(&error)),
        };
        report.add(Area::Forge, name, finding);
    }
}

fn remedy_for(error: &ForgeError) -> &'static str {
    match error {
        ForgeError::Unauthenticated(_) | ForgeError::Forbidden { .. } => {
            "put a token that will do in `forge.token`; without that key, the repository's own is used"
        }
        ForgeError::Limited(_) => "run this again after that",
        ForgeError::Unreachable(_) => "check `forge.api`, the network, and the repository's `proxy` and `ca_file`",
        ForgeError::NotFound(_) | ForgeError::Moved | ForgeError::Rejected(_) | ForgeError::Garbled(_) => {
            "correct the repository's `forge`, or remove it to do without comments and statuses"
        }
    }
}
