//! What is committed beside the code agrees with it.

mod layers;

use std::fs;
use std::path::{Path, PathBuf};

use crate::rig::*;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

pub fn schema(document: &str) -> Output {
    Output::of(program(root()).args(["schema", document]), &[]).exits(0)
}

#[test]
fn the_committed_schemas_are_current() {
    for document in ["manifest", "config", "declaration"] {
        let path = format!("packaging/schemas/{document}.schema.json");
        assert!(
            fs::read_to_string(root().join(&path)).unwrap() == schema(document).stdout,
            "run: cargo run -- schema {document} > {path}"
        );
    }
}

#[test]
fn every_dependency_is_used() {
    let sources: String = files(&root().join("src")).iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
    let manifest = fs::read_to_string(root().join("Cargo.toml")).unwrap();
    let listed = manifest.split("[dependencies]\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    for name in listed.map(|line| line.split(' ').next().unwrap().replace('-', "_")) {
        assert!(sources.contains(&format!("{name}::")), "{name} is not used");
    }
}

/// `cargo install --git URL` searches the whole repository, and refuses to choose between two packages with programs.
#[test]
fn no_other_package_has_a_program() {
    let packages: Vec<_> = files(&root().join("tests"))
        .into_iter()
        .filter(|file| file.ends_with("Cargo.toml") && !file.is_symlink())
        .collect();
    assert!(!packages.is_empty());
    for package in packages {
        let has_program = fs::read_to_string(&package).unwrap().contains("[[bin]]")
            || ["src/main.rs", "src/bin"].iter().any(|path| package.with_file_name(path).exists());
        assert!(!has_program, "{} has a program", package.display());
    }
}
