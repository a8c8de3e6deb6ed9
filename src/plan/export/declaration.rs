//! One application as a declaration: the server's own, mended so that it applies and changes nothing.

use std::collections::BTreeSet;

use serde_json::Map;

use crate::documents::declaration::refusal;
use crate::documents::manifest::is_reserved;
use crate::model::names::{Domain, Site, VariableName};
use crate::model::secret::printable;
use crate::plan::{Observation, Query, Reading};

pub struct Declared {
    pub text: String,
    /// Beyond the secrets, which the server names in the text itself.
    pub left_out: Vec<String>,
}

/// The declaration or why there is none, or else what must be read first.
pub fn declaration(
    observation: &Observation,
    site: &Site,
    domain: &Domain,
) -> Result<Result<Declared, String>, BTreeSet<Query>> {
    let mut facts = observation.lookup();
    let (exported, variables) = match (facts.declaration(site, domain), facts.variables(site, domain)) {
        (Reading::Known(exported), Reading::Known(variables)) => (exported, variables),
        (Reading::Unread(unread), _) | (_, Reading::Unread(unread)) => return Ok(Err(unread.reason.clone())),
        _ => return Err(facts.missing),
    };
    // The server exports what a reference expands to, and values that its own apply refuses.
    let (mut env, mut left_out) = (Map::new(), Vec::new());
    for (name, variable) in variables.iter().filter(|(name, _)| !is_reserved(name)) {
        let Some(value) = variable.value.as_ref().map(|value| variable.expression.as_ref().unwrap_or(value)) else {
            continue;
        };
        if name.parse::<VariableName>().is_ok() && refusal(name, value).is_none() {
            env.insert(name.clone(), value.expose().into());
        } else {
            let name = printable(name).replace(char::is_whitespace, " ");
            left_out.push(format!("the variable {name}: a declaration cannot hold it, and a manifest's `env` can"));
        }
    }
    let comments: String = left_out.iter().map(|part| format!("# Left out {part}.\n")).collect();
    Ok(Ok(Declared { text: comments + &exported.with_variables(env), left_out }))
}
