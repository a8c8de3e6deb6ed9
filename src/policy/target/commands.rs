//! Commands that find this daemon when they are pasted into a shell on its host.

use std::path::Path;

use crate::model::names::ConfigName;

/// Where the unit that we ship keeps its state, and so where commands find the socket without being told.
pub const SYSTEM_STATE_DIR: &str = "/var/lib/noust-agent";

pub struct Commands<'a> {
    pub target: &'a ConfigName,
    pub state_dir: &'a Path,
}

impl Commands<'_> {
    pub fn line(&self, verb: &str, arguments: &[&str]) -> String {
        let folder = self.state_dir.to_string_lossy();
        let place = (self.state_dir != Path::new(SYSTEM_STATE_DIR)).then_some(["--state-dir", &folder]);
        let words = ["noust-agent", verb, self.target].into_iter().chain(arguments.iter().copied());
        // Only a NUL cannot be quoted, and no name or path has one.
        shlex::try_join(words.chain(place.into_iter().flatten())).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_the_state_folder_only_where_it_must() {
        let target = "production".parse().unwrap();
        let line = |folder| Commands { target: &target, state_dir: Path::new(folder) }.line("approve", &["abc"]);
        assert_eq!(line(SYSTEM_STATE_DIR), "noust-agent approve production abc");
        assert_eq!(line("/srv/a b;c"), "noust-agent approve production abc --state-dir '/srv/a b;c'");
    }
}
