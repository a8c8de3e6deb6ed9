//! A real Gitea or sshd, in a folder of the site.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::{Site, free_port, run, script};

pub struct Service {
    name: &'static str,
    pub folder: PathBuf,
    pub port: u16,
}

impl Service {
    pub fn up(name: &'static str, site: &Site) -> Self {
        // Gitea does not run as root, and has to get in.
        fs::set_permissions(site.path(""), fs::Permissions::from_mode(0o755)).unwrap();
        let service = Self { name, folder: site.path(name), port: free_port() };
        run(script(name).arg("up").arg(&service.folder).arg(service.port.to_string()));
        service
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap().trim().to_owned()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        script(self.name).arg("down").arg(&self.folder).status().unwrap();
    }
}
