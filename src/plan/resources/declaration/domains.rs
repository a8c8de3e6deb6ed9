//! A declaration's aliases and redirects.

use serde_json::json;

use crate::documents::declaration::Declaration;
use crate::model::names::Domain;
use crate::plan::change::Value;
use crate::plan::facts::{ByName, DomainRole};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::resources::application::Subject;
use crate::plan::{Kind, Write};

impl Planner<'_> {
    pub(super) fn declared_domains(&mut self, subject: &Subject, declaration: &Declaration) {
        let Subject { wanted, site, resource, .. } = subject;
        let none = ByName::new();
        let roles = match (&declaration.domains, subject.found) {
            (None, _) => None,
            (Some(_), Some(_)) => self.need(resource, |facts| facts.domains(site, &wanted.domain)),
            (Some(_), None) => Some(&none),
        };
        let Some(roles) = roles else { return };
        self.prune_domains(subject, declaration, roles);

        let mut comparison = subject.compare();
        let own = declaration.aliases().filter(|alias| !wanted.aliases().any(|named| named == *alias));
        let aliases =
            self.names_to_add(subject, &mut comparison, own.map(|name| &name.value), DomainRole::Alias, roles);
        let redirects = declaration.redirects().map(|name| &name.value);
        let redirects = self.names_to_add(subject, &mut comparison, redirects, DomainRole::Redirect, roles);
        let changes_a_role = aliases.iter().chain(&redirects).any(|name| roles.contains_key(&***name));
        let after = changes_a_role.then(|| subject.step(Kind::DeclarationPrune)).into_iter().collect();
        let document = json!({ "domains": { "aliases": aliases, "redirects": redirects } });
        self.declare(subject, comparison, Kind::DeclarationDomains, &document, after);
    }

    fn names_to_add<'n>(
        &mut self,
        subject: &Subject,
        comparison: &mut Comparison,
        names: impl Iterator<Item = &'n Domain>,
        role: DomainRole,
        roles: &ByName<DomainRole>,
    ) -> Vec<&'n Domain> {
        let mut added = Vec::new();
        for name in names.collect::<std::collections::BTreeSet<_>>() {
            let (field, found, mut own) = (format!("domains.{name}"), roles.get(&**name).copied(), subject.compare());
            if !self.manage(&mut own, &field, Value::of(found), Value::shown(role), found == Some(role)) {
                continue;
            }
            let can_be_added = match found {
                // To the server's route it is there already.
                Some(DomainRole::DisabledAlias) if role == DomainRole::Alias => {
                    self.change(own, Write::EnableAlias(name.clone()), Vec::new());
                    continue;
                }
                Some(_) if self.options.prune => {
                    self.remove_domain(subject, name, own.differences.clone());
                    true
                }
                Some(found) => {
                    let remedy = "remove it in Noust, or prune";
                    self.block(&subject.resource, format_args!("{name} is there as {found}, not {role}: {remedy}"));
                    false
                }
                None => self.is_unclaimed(subject, name, &field),
            };
            if can_be_added {
                comparison.differences.extend(own.differences);
                added.push(name);
            }
        }
        added
    }

    fn is_unclaimed(&mut self, subject: &Subject, name: &Domain, field: &str) -> bool {
        let Some(rival) = self.rival_for(subject, Kind::DeclarationDomains, field) else {
            return self.check_domain_is_free(subject, name);
        };
        self.block(&subject.resource, format_args!("{name} is declared for {rival} too: give it to one of the two"));
        false
    }
}
