use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::run;

pub struct Repository {
    pub path: PathBuf,
}

impl Repository {
    pub fn create(path: PathBuf) -> Self {
        fs::create_dir_all(&path).unwrap();
        let repository = Self { path };
        repository.git("init -q -b main");
        repository
    }

    pub fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.path).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
        ]);
        git
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        run(self.command().args(line.split_whitespace()))
    }

    pub fn write(&self, file: &str, content: &str) {
        let path = self.path.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self.git("add -A");
    }

    /// `body` is all of the manifest but its version. Gives the commit.
    pub fn commit(&self, body: &str) -> String {
        self.commit_with(body, "")
    }

    pub fn commit_with(&self, body: &str, flags: &str) -> String {
        self.write("noust-manifest.yaml", &format!("version: 1\n{body}"));
        self.git(&format!("commit -q --allow-empty -m change {flags}"));
        self.git("rev-parse HEAD")
    }
}
