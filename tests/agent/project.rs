//! What is committed beside the code agrees with it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::rig::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn schema(document: &str) -> Output {
    Output::of(program(root()).args(["schema", document]), &[]).exits(0)
}

#[test]
fn the_committed_schemas_are_current() {
    for document in ["manifest", "config"] {
        let path = format!("packaging/schemas/{document}.schema.json");
        assert!(
            fs::read_to_string(root().join(&path)).unwrap() == schema(document).stdout,
            "run: cargo run -- schema {document} > {path}"
        );
    }
}

#[test]
fn every_key_is_in_its_reference() {
    fn keys(schema: &Value) -> Vec<String> {
        let own = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned());
        let inner = schema
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values())
            .chain(schema.as_array().into_iter().flatten());
        own.chain(inner.flat_map(keys)).collect()
    }
    for (document, page) in [("manifest", "docs/manifest.md"), ("config", "docs/configuration.md")] {
        let text = fs::read_to_string(root().join(page)).unwrap();
        let missing: Vec<_> = keys(&schema(document).json())
            .into_iter()
            .filter(|key| !text.contains(&format!("{key}`")) && !text.contains(&format!("{key}:")))
            .collect();
        assert_eq!(missing, [""; 0], "{page}");
    }
}

#[test]
fn the_examples_are_valid() {
    Output::of(program(root()).args(["validate", "examples/noust-manifest.yaml"]), &[]).exits(0);
    // It is read and checked before the agent is looked for.
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("config.yaml"),
        fs::read_to_string(root().join("examples/config.yaml")).unwrap() + "state_dir: none\n",
    )
    .unwrap();
    Output::of(program(folder.path()).args(["status", "--config", "config.yaml"]), &[]).says("no agent is running");
}

#[test]
fn a_module_imports_only_from_its_own_layer_and_those_above() {
    let lib = fs::read_to_string(root().join("src/lib.rs")).unwrap();
    let layers: Vec<Vec<_>> = lib
        .split("\n// ")
        .skip(1)
        .map(|group| group.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect())
        .collect();
    assert_eq!(layers.len(), 6);
    for file in files(&root().join("src")) {
        let module = file
            .strip_prefix(root().join("src"))
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs")
            .to_owned();
        let Some(layer) = layers.iter().position(|modules| modules.contains(&module.as_str())) else { continue };
        let text = fs::read_to_string(&file).unwrap();
        let is_decision = layer < 2;
        let impure = ["tokio", "std::fs", "std::net::Tcp", "std::env", "Utc::now", "Instant::now", "async "]
            .into_iter()
            .filter(|_| is_decision)
            .map(String::from);
        for word in layers[layer + 1..].iter().flatten().map(|lower| format!("crate::{lower}:")).chain(impure) {
            assert!(!text.contains(&word), "{} uses {word}", file.display());
        }
    }
}
