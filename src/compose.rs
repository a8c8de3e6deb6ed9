//! Several files and an environment to one manifest.

/// The files of a repository, by their paths from its root. It is all that composing can reach.
pub trait Files {
    /// A file that is too large may come back with one byte more than `limit`.
    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, String>;

    /// What a folder holds, in any order: nothing if it does not exist. The root is the empty path.
    fn list(&self, folder: &str) -> Result<Vec<Listed>, String>;
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub name: String,
    /// False for a link to one, so that no walk goes in a circle.
    pub is_folder: bool,
}
