use serde_json::Value;

use crate::documents::yaml::{FromYaml, Int, Located, Node, Reader, Text, record};
use crate::model::names::{Calendar, CronName, Domain, NodeName, ResourceId, Site};
use crate::model::secret::Secret;

record! {
    pub struct CronJob {
        /// The job's name.
        name: CronName,
        /// Split into words as a shell would, and run without one.
        command: Command,
        /// hourly, daily, weekly, monthly or a systemd calendar: daily for a new job.
        schedule: Option<Calendar>,
        /// The account that runs it: for a new job, its application's, else www-data.
        user: Option<Text<64>>,
        /// An absolute path.
        working_directory: Option<Located<Text<1024>>>,
        /// The application that it belongs to.
        app: Option<Domain>,
        /// Seconds after which it is stopped.
        timeout: Option<Int<1, 86_400>>,
        /// The service of the application's Compose stack to run it in.
        service: Option<Text<64>>,
        /// Whether its timer runs: true for a new job.
        enabled: Option<bool>,
        /// The server of the fleet that runs it, reached through this central.
        server: Option<NodeName>,
    }
}

impl CronJob {
    pub fn site(&self) -> Site {
        Site(self.server.clone())
    }

    pub fn resource(&self) -> ResourceId {
        ResourceId::Cron(self.site(), self.name.clone())
    }
}

/// Hidden like a secret, because command lines often hold one.
#[derive(Debug, Clone, PartialEq)]
pub struct Command(pub Secret);

impl FromYaml for Command {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let text = Text::<4096>::read(node, reader)?;
        match words(&text) {
            Some(_) => Some(Self(Secret::new(&*text))),
            None => reader.refuse(node, "has a quote that is never closed, or ends in a backslash"),
        }
    }

    fn schema() -> Value {
        Text::<4096>::schema()
    }
}

/// Whether both split into the same words.
pub fn same_command(a: &Secret, b: &Secret) -> bool {
    a == b || words(a.expose()).is_some_and(|split| Some(split) == words(b.expose()))
}

/// Only for comparing: the server knows no comments or expansions, so their signs are swapped for inert ones.
fn words(command: &str) -> Option<Vec<String>> {
    shlex::split(&command.replace('#', "\u{1}").replace('$', "\u{2}").replace('`', "\u{3}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_compared_by_their_words() {
        let same = |a, b| same_command(&Secret::new(a), &Secret::new(b));
        assert!(same("echo  'a b'", "echo \"a b\""));
        assert!(!same("echo a b", "echo 'a b'"));
        assert!(!same("echo #1", "echo #2"));
        assert!(!same(r#"echo "\$A""#, r#"echo "$A""#));
    }
}
