//! The leftovers of an application that go one at a time: variables, files, aliases and links to databases.

use super::doubt::worst;
use super::{Doubt, Leftovers, gone};
use crate::model::names::{Domain, FieldPath, ResourceId, Site, VariableName};
use crate::model::secret::Secret;
use crate::plan::facts::{DatabaseLink, DomainRole};
use crate::plan::observation::Reading;
use crate::plan::planner::Planner;
use crate::plan::resources::databases::{derived_name, link_of, linked_as};
use crate::plan::{Difference, ManagedField, Value, Write};

impl<'a> Planner<'a> {
    /// `reveals`: a secret is read back to see whether it was edited, which the server audits.
    pub(super) fn leftover_entries(&mut self, left: &Leftovers<'a>, domain: &Domain, reveals: bool) {
        let reveals = reveals && self.options.ownership.removes && !self.options.untrusted;
        left.entries("env")
            .for_each(|(name, field)| self.leftover_variable(left.resource, domain, name, field, reveals));
        left.entries("files").for_each(|(target, field)| self.leftover_file(left.resource, domain, target, field));
        left.entries("domains").for_each(|(name, field)| self.leftover_alias(left.resource, domain, name, field));
        left.entries("databases").for_each(|(entry, field)| self.leftover_link(left.resource, domain, entry, field));
    }

    fn leftover_variable(
        &mut self,
        resource: &ResourceId,
        domain: &Domain,
        name: &str,
        field: &ManagedField,
        reveals: bool,
    ) {
        let Some(variables) = self.need(resource, |facts| facts.variables(resource.site(), domain)) else { return };
        let (Some(found), Ok(name)) = (variables.get(name), name.parse()) else { return self.end_one(resource, field) };
        let value = match found.written() {
            None if reveals => self.revealed(resource, domain, &name),
            value => value,
        };
        let current = Value::Hidden(value.cloned());
        let edit = match value {
            Some(_) => self.doubt_about_value(resource, field, &current),
            None => reveals.then_some(Doubt::Uncompared),
        };
        let doubt = worst([edit, self.doubt_about_origin(field)]);
        self.remove(resource, gone(field, current), Write::UnsetVariable(name), doubt);
    }

    fn revealed(&mut self, resource: &ResourceId, domain: &Domain, name: &VariableName) -> Option<&'a Secret> {
        // A refusal would be audited too.
        if !self.permits(resource.site(), "secrets.reveal") || !self.has_sudo()? {
            return None;
        }
        match self.facts.secret_value(resource.site(), domain, name) {
            Reading::Unread(unread) if unread.forbidden => None,
            reading => self.need(resource, |_| reading)?.as_ref(),
        }
    }

    fn leftover_file(&mut self, resource: &ResourceId, domain: &Domain, target: &str, field: &ManagedField) {
        let Some(mounts) = self.need(resource, |facts| facts.mounts(resource.site(), domain)) else { return };
        let Some(file) = mounts.as_ref().ok().and_then(|mounts| mounts.files.get(target)).filter(|mount| mount.is_file)
        else {
            return self.end_one(resource, field);
        };
        let current = Value::Hidden(file.stamp.as_ref().map(|stamp| Secret::new(stamp.to_string())));
        let doubt = self.doubt_about(resource, field, &current);
        self.remove(resource, gone(field, current), Write::RemoveFile(target.into()), doubt);
    }

    fn leftover_alias(&mut self, resource: &ResourceId, domain: &Domain, name: &str, field: &ManagedField) {
        let Some(roles) = self.need(resource, |facts| facts.domains(resource.site(), domain)) else { return };
        let previous = field.acquisition.previous.as_deref();
        let role = roles.get(name).filter(|role| **role != DomainRole::Primary && previous != Some(&role.to_string()));
        let (Some(role), Ok(name)) = (role, name.parse()) else { return self.end_one(resource, field) };
        let (current, disabled) = (Value::shown(role), DomainRole::DisabledAlias.to_string());
        let doubt = self.doubt_about(resource, field, &current);
        if previous == Some(&disabled) {
            self.remove(resource, put_back(field, current, &disabled), Write::DisableAlias(name), doubt);
        } else {
            let doubt = worst([doubt, previous.map(|_| Doubt::Overwritten)]);
            self.remove(resource, gone(field, current), Write::RemoveAlias(name), doubt);
        }
    }

    /// Plans to remove a name that git has moved away from `holder`, and says whether that will free it.
    pub fn frees_domain(&mut self, site: &Site, holder: &str, name: &Domain) -> bool {
        let Ok(domain) = holder.parse::<Domain>() else { return false };
        let (holder, path) = (ResourceId::Application(site.clone(), domain.clone()), FieldPath::entry("domains", name));
        let owned = self.options.managed.resources().find(|owned| **owned == holder);
        let Some(holder) = owned.filter(|_| self.options.ownership.removes) else { return false };
        if let Some(field) = self.leftovers(holder).get(&path) {
            self.leftover_alias(holder, &domain, name, field);
        }
        let write = Write::RemoveAlias(name.clone());
        let planned = self.plan.changes.iter_mut().find(|change| change.resource == *holder && change.write == write);
        planned.and_then(|change| change.removal.as_mut()).map(|removal| removal.makes_room = true).is_some()
    }

    /// `entry` is the engine, and after a dot the name if git gave one. The database itself always stays.
    fn leftover_link(&mut self, resource: &ResourceId, domain: &Domain, entry: &str, field: &ManagedField) {
        let Some(links) = self.need(resource, |facts| facts.databases(resource.site(), domain)) else { return };
        let (engine, name) = entry.split_once('.').map_or((entry, None), |(engine, name)| (engine, Some(name)));
        let wanted = self.whole_manifest().application(resource);
        let is_still_named = |link: &DatabaseLink| {
            wanted.is_some_and(|wanted| {
                wanted
                    .databases
                    .iter()
                    .filter_map(|kept| link_of(kept, wanted, links))
                    .any(|kept| std::ptr::eq(kept, link))
            })
        };
        let edit = |link: &DatabaseLink| {
            // Until it is first seen, a link for which git named no variable is known only to be there.
            let spellings = [linked_as(link.variable.as_deref()), Value::shown("linked")];
            spellings.iter().map(|current| self.doubt_about_value(resource, field, current)).min().flatten()
        };
        let is_it = |link: &&DatabaseLink| match name {
            Some(name) => link.name == name,
            // Redis has numbered slots, and the server chooses one.
            None if engine.starts_with("redis") => edit(link).is_none(),
            None => link.name == derived_name(domain),
        };
        let candidates = || links.iter().filter(|link| !is_still_named(link)).filter(is_it);
        // The engine's name may have stood for its default instance. A link that someone else made there is not ours.
        let is_on_default = |link: &&DatabaseLink| link.is_on_an_instance_of(engine) && edit(link).is_none();
        let found = candidates().find(|link| link.engine == engine).or_else(|| candidates().find(is_on_default));
        let previous = field.acquisition.previous.as_deref().and_then(|text| text.strip_prefix("linked as "));
        let Some(link) = found.filter(|link| previous.is_none() || link.variable.as_deref() != previous) else {
            return self.end_one(resource, field);
        };
        let (doubt, current) =
            (worst([edit(link), self.doubt_about_origin(field)]), linked_as(link.variable.as_deref()));
        let (engine, name) = (link.engine.clone(), link.name.clone());
        match previous {
            Some(variable) => {
                let write = Write::LinkDatabase {
                    engine,
                    name,
                    variable: variable.into(),
                    extra_variables: link.extra_variables,
                };
                self.remove(resource, put_back(field, current, &format!("linked as {variable}")), write, doubt)
            }
            None => self.remove(resource, gone(field, current), Write::UnlinkDatabase { engine, name }, doubt),
        };
    }
}

fn put_back(field: &ManagedField, current: Value, previous: &str) -> Vec<Difference> {
    vec![Difference { field: field.path.clone(), old: current, new: Value::shown(previous), drifted: false }]
}
