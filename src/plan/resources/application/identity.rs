//! What an application is. A manifest changes its branch, and never rewrites the rest.

use super::Subject;
use crate::model::names::Revision;
use crate::plan::Write;
use crate::plan::change::Value;
use crate::plan::facts::Application;
use crate::plan::planner::Planner;

impl<'a> Planner<'a> {
    /// Blocks each difference. Says whether its code comes from where the manifest says.
    pub(super) fn same_origin(&mut self, subject: &Subject, found: &Application) -> bool {
        let wanted = subject.wanted;
        let recreate = "correct the manifest, or delete the application so that it is created anew";
        if let Some(wanted) = wanted.fixed_type() {
            self.fixed(subject, "type", &found.r#type, wanted, found.r#type.eq_ignore_ascii_case(wanted), recreate);
        }
        if let (Some(wanted), Some(port)) = (wanted.port, found.port) {
            self.fixed(subject, "port", &port.to_string(), &wanted.get().to_string(), port == wanted.get(), recreate);
        }
        if let Some(recipe) = &wanted.recipe {
            let Some(installed) = self.need(&subject.site, |facts| facts.installed_recipes(&subject.site)) else {
                return false;
            };
            let installed = installed.get(&*wanted.domain).map_or("none", String::as_str);
            return self.fixed(subject, "recipe", installed, recipe, installed.eq_ignore_ascii_case(recipe), recreate);
        }
        wanted.source.as_ref().is_none_or(|source| {
            let current = found.source.as_ref().map_or("none", |source| source.expose());
            let remedy = "correct the manifest, or change the source in Noust";
            // The server keeps an image's tag in its source.
            let image = wanted.image().filter(|_| wanted.revision.is_some());
            let same = repository(current) == repository(source) || image == Some(Revision::split_image(current).0);
            self.fixed(subject, "source", current, source, same, remedy)
        })
    }

    fn fixed(&mut self, subject: &Subject, field: &str, found: &str, wanted: &str, same: bool, remedy: &str) -> bool {
        if !same && !self.is_ignored(&subject.resource, field) {
            self.block(&subject.resource, format_args!("its {field} is {found}, not {wanted}: {remedy}"));
        }
        same
    }

    pub(super) fn branch(&mut self, subject: &Subject, found: &Application) {
        let Some(wanted) = subject.wanted.branch.as_deref() else { return };
        // An application that was given no branch follows the default one, which only its deployments name.
        let current = match &found.branch {
            Some(branch) => Some(branch),
            None => {
                let Some(release) = self.release(subject) else { return };
                release.branch.as_ref()
            }
        };
        let mut comparison = subject.compare();
        let fulfilled = current.is_some_and(|branch| branch == wanted);
        if !self.manage(&mut comparison, "branch", Value::of(current), Value::shown(wanted), fulfilled) {
            return;
        }
        if let Some(source) = found.source.as_ref().filter(|source| self.may_inspect(&subject.site, source.expose()))
            && let Some(Err(reason)) = self.consult(&subject.resource, |facts| {
                facts.branch(&subject.site, &subject.wanted.domain, source, &wanted.to_owned())
            })
        {
            return self.block(&subject.resource, reason);
        }
        self.change(comparison, Write::Branch(wanted.to_owned()), Vec::new());
    }

    /// Inspecting a folder of the server can open a request for approval, which a plan must never do.
    pub fn may_inspect(&mut self, site: &crate::model::names::Site, source: &str) -> bool {
        let is_remote = source.contains(':') && !source.starts_with(['/', '.', '~']) && !source.starts_with("file:");
        // The lease comes with the creation.
        let needs_a_lease = source.starts_with("github:") && site.node().is_some();
        !self.options.untrusted && is_remote && !needs_a_lease && self.permits(site, "apps.manage")
    }
}

/// The address without the parts that forges ignore.
fn repository(source: &str) -> &str {
    let source = source.trim_end_matches('/');
    source.strip_suffix(".git").unwrap_or(source)
}
