//! Creates several files: all of them or none, and never in place of another.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use crate::cli::Error;

pub struct NewFile {
    pub path: PathBuf,
    pub text: String,
}

pub fn create_all(files: &[NewFile]) -> Result<(), Error> {
    // A link that leads nowhere is in the way too.
    let taken = files.iter().filter(|file| file.path.symlink_metadata().is_ok());
    let taken: Vec<_> = taken.map(|file| file.path.display().to_string()).collect();
    if !taken.is_empty() {
        let message = "nothing was written, because these exist; move them away, or name another folder or --config";
        return Err(Error::new("io", format!("{message}:\n{}", taken.join("\n"))));
    }
    let mut created = Created::default();
    for file in files {
        if let Err(error) = created.add(file) {
            created.undo();
            let path = file.path.display();
            return Err(Error::new("io", format!("nothing was written, because {path} cannot be: {error}")));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Created {
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
}

impl Created {
    fn add(&mut self, file: &NewFile) -> io::Result<()> {
        let path = path::absolute(&file.path)?;
        let folder = path.with_file_name("");
        self.add_folder(&folder)?;
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
        draft.write_all(file.text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(&path)?;
        self.files.push(path);
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> io::Result<()> {
        if let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) {
            self.add_folder(parent)?;
            fs::create_dir(folder)?;
            self.folders.push(folder.into());
        }
        Ok(())
    }

    /// As far as it can: the failure that led here is the one to report.
    fn undo(self) {
        self.files.iter().for_each(|file| drop(fs::remove_file(file)));
        self.folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
