//! The other names that an application answers on.

use super::application::Subject;
use crate::model::names::{Domain, FieldPath};
use crate::plan::change::Value;
use crate::plan::facts::{ByName, DomainRole};
use crate::plan::planner::Planner;
use crate::plan::{NoteKind, Write};

impl Planner<'_> {
    pub fn aliases(&mut self, subject: &Subject) {
        let Subject { wanted, site, resource, .. } = subject;
        if wanted.aliases().next().is_none() {
            return;
        }
        let none = ByName::new();
        let roles = match subject.found {
            Some(_) => self.need(resource, |facts| facts.domains(site, &wanted.domain)),
            None => Some(&none),
        };
        let Some(roles) = roles else { return };
        for alias in wanted.aliases().map(|alias| &alias.value) {
            let role = roles.get(&**alias).copied();
            let old = Value::of(role);
            let fulfilled = matches!(role, Some(DomainRole::Alias | DomainRole::Primary));
            let mut comparison = subject.compare();
            if !self.manage(&mut comparison, &FieldPath::entry("domains", alias), old, Value::shown("alias"), fulfilled)
            {
                continue;
            }
            match role {
                Some(DomainRole::Redirect) => {
                    self.block(
                        resource,
                        format_args!("{alias} is a redirect, not an alias: remove it in Noust, or from `domains`"),
                    );
                }
                Some(_) => drop(self.change(comparison, Write::EnableAlias(alias.clone()), Vec::new())),
                None if self.check_domain_is_free(subject, alias) => {
                    self.change(comparison, Write::AddAlias(alias.clone()), subject.after_creation());
                }
                None => {}
            }
        }
        let declaration = self.declaration_of(subject).filter(|declaration| declaration.domains.is_some());
        if declaration.is_some() && self.options.prune {
            return;
        }
        let declared = declaration.into_iter().flat_map(|declared| declared.aliases().chain(declared.redirects()));
        let named: Vec<_> = wanted.aliases().chain(declared).map(|name| &*name.value).collect();
        let others =
            roles.iter().filter(|(name, role)| **role != DomainRole::Primary && !named.contains(&name.as_str()));
        let others =
            others.map(|(name, _)| name).filter(|name| !self.is_to_go(resource, &FieldPath::entry("domains", name)));
        self.note_unmanaged_parts(subject, "domains", others.collect::<Vec<_>>().into_iter());
    }

    pub fn check_domain_is_free(&mut self, subject: &Subject, domain: &Domain) -> bool {
        let sites = self.consult(&subject.site, |facts| facts.web_sites(&subject.site)).into_iter().flatten();
        let mut holders =
            sites.filter(|(owner, site)| **owner != *subject.wanted.domain && site.names.contains(&**domain));
        let Some((holder, _)) = holders.next() else { return true };
        if self.frees_domain(&subject.site, holder, domain) {
            return true;
        }
        self.block(&subject.resource, format_args!("{domain} is served by {holder}: remove it there first"));
        false
    }

    pub fn note_unmanaged_parts<'n>(
        &mut self,
        subject: &Subject,
        parts: &str,
        names: impl Iterator<Item = &'n String>,
    ) {
        let names: Vec<_> = names.map(String::as_str).collect();
        if !names.is_empty() {
            self.note(NoteKind::Unmanaged, &subject.resource, format_args!("{parts} {}", names.join(", ")));
        }
    }
}
