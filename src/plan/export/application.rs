use serde_json::{Map, Value, json};

use super::{Exporter, pruned};
use crate::documents::manifest::{is_reserved, refusal};
use crate::model::names::{Calendar, Domain, Site, VariableName};
use crate::model::secret::Scrubber;
use crate::plan::facts::{Application, ByName, DatabaseLink, DomainRole, Variable};

impl<'a> Exporter<'a> {
    pub(super) fn applications(&mut self, site: &Site) -> Vec<Value> {
        let listed = self.read(site.qualify("applications"), |facts| facts.applications(site)).into_iter().flatten();
        let own = listed.filter(|(_, found)| !found.is_preview);
        own.filter_map(|(name, found)| match name.parse() {
            Ok(domain) => Some(self.application(site, &domain, found)),
            Err(_) => {
                self.leave_out(site.qualify(name), "its name is not a domain");
                None
            }
        })
        .collect()
    }

    fn application(&mut self, site: &Site, domain: &Domain, found: &Application) -> Value {
        let name = site.qualify(domain);
        let recipe = self
            .read(site.qualify("recipes"), |facts| facts.installed_recipes(site))
            .and_then(|recipes| recipes.get(&**domain));
        let web = self
            .read(site.qualify("certificates"), |facts| facts.web_sites(site))
            .and_then(|sites| sites.get(&**domain));
        let variables = self.read(format_args!("variables of {name}"), |facts| facts.variables(site, domain));
        let links = self
            .read(format_args!("databases of {name}"), |facts| facts.databases(site, domain))
            .map_or(&[][..], Vec::as_slice);
        let mut source =
            found.source.as_ref().map(|source| source.expose()).filter(|source| recipe.is_none() && !source.is_empty());
        if source.take_if(|source| Scrubber::default().scrub(source) != **source).is_some() {
            self.leave_out(format_args!("the source of {name}"), "its address holds credentials");
        }
        self.files(site, domain, found);
        // Written out, so that reverting a change of branch has one to go back to.
        let built_from =
            || self.read(format_args!("releases of {name}"), |facts| facts.release(site, domain))?.branch.as_ref();
        let branch = found.branch.as_ref().or_else(|| source.is_some().then(built_from).flatten());
        let (limits, gate) = (&found.limits, &found.gate);
        pruned(json!({
            "domain": domain, "server": site.node(), "source": source, "recipe": recipe,
            "type": Some(&found.r#type).filter(|name| recipe.is_none() && !name.is_empty()),
            "branch": branch, "port": found.port, "ssl": web.map(|web| web.tls),
            "team": found.place.team, "project": found.place.project, "environment": found.place.environment,
            "env": self.variables(&name, variables, links),
            "domains": self.aliases(site, domain),
            "limits": pruned(json!({ "memory_max_mb": limits.memory_max_mb, "cpu_quota_percent": limits.cpu_quota_percent, "tasks_max": limits.tasks_max })),
            "health": pruned(json!({ "path": gate.path, "expect": gate.expect, "timeout": gate.timeout })),
            "databases": links.iter().filter_map(|link| self.database(&name, link, variables)).collect::<Vec<_>>(),
            "backups": self.backups(site, domain),
        }))
    }

    /// Their content is secret, and reading it is audited.
    fn files(&mut self, site: &Site, domain: &Domain, found: &Application) {
        let name = site.qualify(domain);
        let mounts = match found.r#type.as_str() {
            "static" | "docker-compose" => None,
            _ => self.read(format_args!("files of {name}"), |facts| facts.mounts(site, domain)),
        };
        for (target, mount) in mounts.into_iter().flatten().flat_map(|mounts| &mounts.files) {
            let why = match mount.is_file {
                true => "its content is never exported; add it under `files`",
                false => "a manifest cannot bind a path of the server",
            };
            self.leave_out(format_args!("the file {target} of {name}"), why);
        }
    }

    fn variables(
        &mut self,
        owner: &str,
        variables: Option<&ByName<Variable>>,
        links: &[DatabaseLink],
    ) -> Map<String, Value> {
        let own = variables
            .into_iter()
            .flatten()
            .filter(|(name, _)| !is_reserved(name) && !links.iter().any(|link| link.owns(name)));
        let mut written = Map::new();
        for (name, variable) in own {
            // The text around a reference in a secret may be secret too.
            let plain = variable.value.as_ref().map(|value| variable.expression.as_ref().unwrap_or(value));
            if name.parse::<VariableName>().is_err() || plain.is_some_and(|value| refusal(name, value).is_some()) {
                self.leave_out(format_args!("the variable {name} of {owner}"), "the API could not set it");
            } else {
                let value = plain.map_or_else(
                    || json!({ "from_env": self.secret_name(owner, name) }),
                    |value| value.expose().into(),
                );
                written.insert(name.clone(), value);
            }
        }
        written
    }

    /// `SHOP_EXAMPLE_COM_API_KEY`, and never the same one twice.
    fn secret_name(&mut self, owner: &str, variable: &str) -> String {
        let owner = owner.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut name =
            format!("{}{owner}_{variable}", if owner.starts_with(|c: char| c.is_ascii_digit()) { "APP_" } else { "" });
        while !self.export.secrets.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    fn aliases(&mut self, site: &Site, domain: &Domain) -> Vec<&'a String> {
        let roles = self.read(format_args!("domains of {}", site.qualify(domain)), |facts| facts.domains(site, domain));
        let mut aliases = Vec::new();
        for (name, role) in roles.into_iter().flatten() {
            match role {
                DomainRole::Primary => {}
                DomainRole::Alias if name.parse::<Domain>().is_ok() => aliases.push(name),
                _ => self
                    .leave_out(site.qualify(name), "a manifest cannot say a redirect, a wildcard or a disabled alias"),
            }
        }
        aliases
    }

    fn database(&mut self, owner: &str, link: &DatabaseLink, variables: Option<&ByName<Variable>>) -> Option<Value> {
        let variable = link
            .variable
            .as_ref()
            .filter(|name| link.exists && variables.is_none_or(|variables| variables.contains_key(*name)));
        if variable.is_none() {
            self.leave_out(format_args!("the database {} of {owner}", link.name), "it is gone, or not linked");
        } else if link.extra_variables {
            self.leave_out(format_args!("the DB_* variables of {owner}"), "a manifest cannot ask a link for them");
        }
        variable.map(|variable| json!({ "engine": link.engine, "name": link.name, "env_var": variable }))
    }

    fn backups(&mut self, site: &Site, domain: &Domain) -> Option<Value> {
        let found = self.read(site.qualify("backup schedules"), |facts| facts.backups(site))?.get(&**domain)?;
        let name = site.qualify(domain);
        let zoned = found
            .timezone
            .as_ref()
            .map(|zone| format!("{} {zone}", found.calendar))
            .filter(|zoned| zoned.parse::<Calendar>().is_ok());
        if !found.kept.is_blank() || (found.timezone.is_some() && zoned.is_none()) {
            self.leave_out(
                format_args!("part of the backups of {name}"),
                "a manifest cannot say destinations, sizes, run times or every time zone",
            );
        }
        Some(json!({
            "schedule": self.schedule(format_args!("the backups of {name}"), zoned.as_ref().unwrap_or(&found.calendar))?,
            "retention_count": found.retention_count, "retention_days": found.retention_days, "include_databases": found.include_databases,
        }))
    }
}
