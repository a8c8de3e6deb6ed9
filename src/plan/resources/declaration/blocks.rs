//! The sections that only the server's export tells: kept releases, source options, Compose, build and hooks.

use serde_json::{Value as Json, json};

use crate::documents::declaration::{Block, Contents, Declaration, Keys};
use crate::documents::yaml;
use crate::model::secret::Secret;
use crate::plan::change::Value;
use crate::plan::observation::Reading;
use crate::plan::planner::Planner;
use crate::plan::resources::application::Subject;
use crate::plan::{Kind, NoteKind};

const DEFAULT_KEPT_RELEASES: u32 = 5;

impl<'a> Planner<'a> {
    pub(super) fn declared_blocks(&mut self, subject: &Subject, declaration: &Declaration) {
        let kept = declaration.app.as_ref().and_then(|app| app.keep_releases).map(|kept| kept.get());
        let blocks: Vec<_> =
            Block::ALL.into_iter().filter_map(|block| Some((block, declaration.block(block)?))).collect();
        if kept.is_none() && blocks.is_empty() {
            return;
        }
        let fresh = Contents { keep_releases: Some(DEFAULT_KEPT_RELEASES), ..Contents::default() };
        let Some(found) = (if subject.found.is_some() { self.exported(subject) } else { Some(&fresh) }) else { return };

        match found.keep_releases {
            Some(mut count) => {
                let mut comparison = subject.compare();
                self.replace(&mut comparison, "keep_releases", &mut count, kept);
                let document = json!({ "app": { "keep_releases": count } });
                self.declare(subject, comparison, Kind::DeclarationKeepReleases, &document, Vec::new());
            }
            None if kept.is_some() => self.does_not_apply(subject, "keep_releases", "it is updated in place"),
            None => {}
        }
        let r#type = subject.found.map(|found| found.r#type.as_str()).or(subject.wanted.fixed_type());
        for (block, wanted) in blocks {
            if block == Block::Compose && !matches!(r#type, None | Some("docker-compose" | "container")) {
                self.does_not_apply(subject, "compose", "it is no Compose stack");
            } else {
                self.declared_block(subject, block, &wanted, found.blocks.get(&block));
            }
        }
    }

    fn exported(&mut self, subject: &Subject) -> Option<&'a Contents> {
        let Subject { wanted, site, resource, .. } = subject;
        // A refusal would be audited, so the server is asked only if it may answer.
        let reading = self.permits(site, "secrets.reveal").then(|| self.facts.declaration(site, &wanted.domain));
        match reading {
            Some(Reading::NotYet) => {}
            Some(Reading::Known(exported)) => match &exported.contents {
                Ok(contents) => return Some(contents),
                Err(faults) => self.note(NoteKind::Unread, resource, faults),
            },
            Some(Reading::Unread(unread)) if !unread.forbidden => self.note(NoteKind::Unread, resource, &unread.reason),
            _ => self.note(
                NoteKind::Unverified,
                resource,
                "part of its declaration is not compared: that takes the permission secrets.reveal and the admin scope",
            ),
        }
        None
    }

    fn declared_block(&mut self, subject: &Subject, block: Block, wanted: &Keys, found: Option<&Keys>) {
        let (kind, name, section) = match block {
            Block::Source => (Kind::DeclarationSource, "source", "source_options"),
            Block::Compose => (Kind::DeclarationCompose, "compose", "compose"),
            Block::Build => (Kind::DeclarationBuild, "build", "build"),
            Block::Hooks => (Kind::DeclarationHooks, "hooks", "hooks"),
        };
        let (mut comparison, defaults) = (subject.compare(), block.defaults());
        let mut sent = found.filter(|_| block.is_replaced_whole()).cloned().unwrap_or_default();
        for key in wanted.0.keys().filter(|key| block.is_replaced_whole() || wanted.get(key).is_some()) {
            let (old, new) = (found.and_then(|found| found.get(key)).or(defaults.get(key)), wanted.get(key));
            let field = format!("{section}.{key}");
            if self.manage(&mut comparison, &field, value(block, key, old), value(block, key, new), old == new) {
                sent.0.insert(key.clone(), json!(new));
            }
        }
        // Even an empty block of the operator's sets the repository's aside.
        if block.is_replaced_whole() && wanted.0.values().all(Json::is_null) {
            self.manage(&mut comparison, section, Value::Unset, Value::shown("none"), found.is_some());
        }
        self.declare(subject, comparison, kind, &json!({ name: sent.without_nulls() }), Vec::new());
    }

    fn does_not_apply(&mut self, subject: &Subject, key: &str, why: &str) {
        self.note(NoteKind::Warning, &subject.resource, format_args!("its declaration's `{key}` has no effect: {why}"));
    }
}

fn value(block: Block, key: &str, value: Option<&Json>) -> Value {
    let text = match value {
        None => return Value::Unset,
        Some(Json::String(text)) => text.clone(),
        Some(hooks) if block == Block::Hooks => yaml::emit(hooks),
        Some(other) => other.to_string(),
    };
    let is_command = block == Block::Hooks || matches!(key, "install" | "build" | "start" | "build_args" | "up_args");
    if is_command { Value::Hidden(Some(Secret::new(text))) } else { Value::Shown(text) }
}
