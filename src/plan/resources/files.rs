//! Text files that are kept for an application. Reading one back is audited, so its size and times are looked at first.

use std::collections::BTreeMap;

use super::application::Subject;
use crate::model::secret::Secret;
use crate::plan::change::Value;
use crate::plan::facts::{Mount, Mounts, Stamp};
use crate::plan::observation::Reading;
use crate::plan::outputs::Filled;
use crate::plan::planner::{Comparison, Planner};
use crate::plan::write::File;
use crate::plan::{Files, NoteKind, Write};

/// How a file on the server compares with the one that is wanted.
#[derive(PartialEq)]
enum Standing {
    Same,
    Differs,
    /// The token may not read it.
    Unverified,
}

impl<'a> Planner<'a> {
    pub fn files(&mut self, subject: &Subject<'a>, r#type: Option<&str>) {
        let Some(mounts) = self.mounts_of(subject, r#type) else { return };
        let (mut comparison, mut files, mut unverified) = (subject.compare(), Files::default(), Vec::new());
        for wanted in subject.wanted.files.iter() {
            let (target, field) = (&*wanted.name, format!("files.{}", wanted.name));
            let found = mounts.files.get(target);
            let is_left_alone = subject.found.is_some() && self.is_ignored(&subject.resource, &field);
            if is_left_alone
                || !self.can_hold(subject, &mounts, target)
                || self.lacks_secret(subject, &field, &wanted.content)
            {
                continue;
            }
            let resolved = self.desired.values.exact(&wanted.content).cloned();
            let Some(content) = self.fill(subject.wanted, &wanted.content, resolved) else { continue };
            let stamp = found.and_then(|found| found.stamp.as_ref());
            let Some(standing) = self.standing_of_file(subject, target, stamp, &content) else { continue };
            if standing == Standing::Unverified {
                unverified.push(target);
                if !self.options.plan_unverified || content.is_withheld {
                    continue;
                }
            }
            // The stamp stands for the content in the digest, so that an edit voids an approval.
            let old = stamp.map_or(Value::Unset, |stamp| Value::Hidden(Some(Secret::new(stamp.to_string()))));
            if self.manage(&mut comparison, &field, old, content.value(), standing == Standing::Same) {
                comparison.awaits.extend(content.awaits);
                let file = File { content: content.text, mode: found.map(|found| found.mode) };
                files.contents.insert(target.into(), file);
            }
        }
        self.path_variables(subject, &mut comparison, &mounts, &mut files);
        if !unverified.is_empty() {
            unverified.sort_unstable();
            let message = format!("the token may not read the files {}", unverified.join(", "));
            self.note(NoteKind::Unverified, &subject.resource, message);
        }
        let is_a_guess = unverified.iter().any(|target| files.contents.contains_key(*target));
        if let Some(change) = self.change(comparison, Write::Files(files), subject.after_creation()) {
            change.unverified = is_a_guess;
        }
    }

    fn mounts_of(&mut self, subject: &Subject, r#type: Option<&str>) -> Option<Mounts> {
        let Subject { wanted, site, resource, .. } = subject;
        if wanted.files.is_empty() {
            return None;
        }
        let refusal = match (r#type, subject.found) {
            (Some("static"), _) => "a static site takes no files",
            (Some("docker-compose"), _) => "a Compose stack takes no files",
            (_, None) => return Some(Mounts { in_container: r#type == Some("container"), ..Mounts::default() }),
            (_, Some(_)) => match self.need(resource, |facts| facts.mounts(site, &wanted.domain))? {
                Ok(mounts) => return Some(mounts.clone()),
                Err(reason) => reason,
            },
        };
        self.block(resource, format_args!("{refusal}: remove `files`"));
        None
    }

    fn can_hold(&mut self, subject: &Subject, mounts: &Mounts, target: &str) -> bool {
        let obstacle = match (mounts.files.get(target), mounts.in_container, target.starts_with('/')) {
            (Some(Mount { is_file: false, .. }), ..) => "has a path of the server bound there: remove that in Noust",
            (_, true, false) => "must be an absolute path, since the application is a container",
            (_, false, true) => "must be relative to the application's folder, since it is no container",
            _ => return true,
        };
        self.block(&subject.resource, format_args!("the file {target} {obstacle}"));
        false
    }

    fn standing_of_file(
        &mut self,
        subject: &Subject,
        target: &str,
        stamp: Option<&Stamp>,
        filled: &Filled,
    ) -> Option<Standing> {
        if !filled.is_known() {
            return Some(if stamp.is_some() && filled.awaits.is_empty() {
                Standing::Unverified
            } else {
                Standing::Differs
            });
        }
        let content = &filled.text;
        let Subject { wanted, site, resource, .. } = subject;
        let Some(stamp) = stamp.filter(|stamp| stamp.size == content.expose().len() as u64) else {
            return Some(Standing::Differs);
        };
        // A refusal would be audited too.
        if !self.permits(site, "secrets.reveal") || !self.has_sudo()? {
            return Some(Standing::Unverified);
        }
        let found = match self.facts.file_content(site, &wanted.domain, &target.to_owned(), stamp) {
            Reading::Unread(unread) if unread.forbidden => return Some(Standing::Unverified),
            reading => self.need(resource, |_| reading)?,
        };
        // The server stores line ends as they are, and gives each back as a line feed.
        let as_read = Secret::new(content.expose().replace("\r\n", "\n").replace('\r', "\n"));
        Some(if *found == Some(as_read) { Standing::Same } else { Standing::Differs })
    }

    /// The server chooses a file's path, so the variable of a file that is new can only be set after it.
    fn path_variables(
        &mut self,
        subject: &Subject<'a>,
        comparison: &mut Comparison,
        mounts: &Mounts,
        files: &mut Files,
    ) {
        let named = || subject.wanted.files.iter().filter_map(|file| Some((file.variable.as_ref()?, &*file.name)));
        let paths: BTreeMap<_, _> = named()
            .filter_map(|(name, target)| Some((name.clone(), Secret::new(&*mounts.files.get(target)?.path))))
            .collect();
        let Some(mut standing) = self.standing_of(subject, &paths) else { return };
        for (name, target) in named() {
            let is_new = !paths.contains_key(name) && files.contents.contains_key(target);
            let Some((old, fulfilled)) = standing.remove(name).or(is_new.then_some((Value::Unset, false))) else {
                continue;
            };
            let new = Value::Hidden(Some(Secret::new(target)));
            if self.manage(comparison, &format!("env.{name}"), old, new, fulfilled) {
                files.variables.insert(name.clone(), target.into());
            }
        }
    }
}
