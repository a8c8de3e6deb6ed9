//! A route: where it is, who may call it, and what serves it.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use super::{Call, Outcome};
use crate::simulator::server::Server;

pub type Parameters = BTreeMap<&'static str, String>;
type Handler = fn(&mut Server, &Call) -> Outcome;

pub struct Route {
    /// A method and a pattern below `/api`, such as `GET /apps/{domain}`.
    signature: &'static str,
    pub permission: &'static str,
    pub needs_sudo: bool,
    pub needs_approval: bool,
    pub needs_whole_server: bool,
    pub is_newer: bool,
    pub handler: Handler,
}

impl Route {
    pub const fn new(signature: &'static str, permission: &'static str, handler: Handler) -> Self {
        Self {
            signature,
            permission,
            needs_sudo: false,
            needs_approval: false,
            needs_whole_server: false,
            is_newer: false,
            handler,
        }
    }

    pub const fn sudo(self) -> Self {
        Self { needs_sudo: true, ..self }
    }

    /// Held for a second person when approvals are on.
    pub const fn approval(self) -> Self {
        Self { needs_approval: true, ..self }
    }

    /// Refused to a token that is bound to a team.
    pub const fn whole_server(self) -> Self {
        Self { needs_whole_server: true, ..self }
    }

    /// Noust 4.0 does not have it.
    pub const fn newer(self) -> Self {
        Self { is_newer: true, ..self }
    }

    pub fn method(&self) -> &'static str {
        self.split().0
    }

    pub fn is_about_an_application(&self) -> bool {
        self.split().1.starts_with("/apps/{domain}")
    }

    /// The pattern's parameters, if `path` fits it.
    pub fn capture(&self, path: &str) -> Option<Parameters> {
        let mut parameters = Parameters::new();
        let mut segments = path.split('/');
        for expected in self.split().1.split('/') {
            let segment = segments.next()?;
            match expected.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                Some(name) if !segment.is_empty() => {
                    parameters.extend([(name, percent_decode_str(segment).decode_utf8_lossy().into_owned())])
                }
                None if segment == expected => {}
                _ => return None,
            }
        }
        segments.next().is_none().then_some(parameters)
    }

    fn split(&self) -> (&'static str, &'static str) {
        self.signature.split_once(' ').unwrap_or_default()
    }
}
