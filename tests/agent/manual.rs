//! The manual and the examples agree with the program.

use std::fs;
use std::path::PathBuf;

use crate::project::{files, root, schema};
use crate::rig::*;
use crate::surface::keys_of_schema;

fn pages() -> Vec<(PathBuf, String)> {
    let beside = ["README.md", "ARCHITECTURE.md"].map(|name| root().join(name));
    read_pages(files(&root().join("docs")).into_iter().chain(beside))
}

/// Without the pictures.
pub fn read_pages(paths: impl IntoIterator<Item = PathBuf>) -> Vec<(PathBuf, String)> {
    paths.into_iter().filter_map(|path| Some((path.clone(), fs::read_to_string(path).ok()?))).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The commands of a terminal session, without their prompts and output.
fn typed_lines(session: &str) -> String {
    session.lines().filter_map(|line| line.strip_prefix("$ ")).collect::<Vec<_>>().join("\n")
}

/// What the program says against a text as a manifest, a configuration or a declaration.
fn faults_of(kind: &str, text: &str) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let version = if text.contains("version: 1\n") || kind == "declaration" { "" } else { "version: 1\n" };
    fs::write(folder.path().join("sample"), format!("{version}{text}")).unwrap();
    fs::write(folder.path().join("m"), "{version: 1, applications: [{domain: a.test, declaration: sample}]}").unwrap();
    let line = match kind {
        "manifest" => "validate sample --json",
        "declaration" => "validate m --json",
        _ => "status --config sample --json",
    };
    let report = Output::of(program(folder.path()).args(line.split(' ')), &[]).json();
    report["diagnostics"].as_array().cloned().unwrap_or_default()
}

#[test]
fn every_key_is_explained() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    for document in ["manifest", "config", "declaration"] {
        let keys = keys_of_schema(&schema(document).json(), "");
        let is_explained = |key: &str| manual.contains(&format!("{key}`")) || manual.contains(&format!("{key}:"));
        let missing: Vec<_> = keys.iter().filter(|path| !is_explained(path.rsplit('.').next().unwrap())).collect();
        assert!(missing.is_empty(), "{document}: {missing:?}");
    }
}

#[test]
fn every_example_is_valid() {
    let manifests: Vec<_> =
        files(&root().join("examples")).into_iter().filter(|file| file.ends_with("noust-manifest.yaml")).collect();
    assert_eq!(manifests.len(), 2);
    let of_compose = fs::read_to_string(root().join("examples/compose/config.yaml")).unwrap();
    assert_eq!(faults_of("config", &of_compose), [Value::Null; 0]);
    for manifest in manifests {
        let report = Output::of(program(root()).args(["validate", "--json"]).arg(&manifest), &[]).exits(0).json();
        assert_eq!(report["warnings"], json!([]));
        let configuration = fs::read_to_string(manifest.with_file_name("config.yaml")).unwrap();
        assert_eq!(faults_of("config", &configuration), [Value::Null; 0], "{}", manifest.display());
    }
}

/// A sample may be a part of a file, so what it leaves out is not held against it.
#[test]
fn every_sample_is_part_of_a_valid_file() {
    let is_about_the_rest = |fault: &Value| {
        let message = fault["message"].as_str().unwrap();
        ["is required", "must name", "is not one of `", "cannot read"].iter().any(|words| message.starts_with(words))
    };
    for (page, text) in pages() {
        // Prometheus has its own.
        for sample in blocks(&text, "yaml").filter(|sample| !sample.contains("scrape_configs")) {
            let under = |head: &str| format!("{head}\n    {}", sample.replace('\n', "\n    "));
            let readings = [
                ("manifest", sample.into()),
                ("manifest", under("applications:\n  - domain: a.test")),
                ("config", sample.into()),
                ("config", under("targets:\n  a:")),
                ("declaration", sample.into()),
            ];
            let is_valid = |(kind, text): &(&str, String)| faults_of(kind, text).iter().all(is_about_the_rest);
            assert!(readings.iter().any(is_valid), "{}:\n{sample}", page.display());
        }
    }
}

#[test]
fn every_command_has_flags_that_the_program_takes() {
    let mut count = 0;
    for (page, text) in pages() {
        for block in blocks(&text, "sh").map(str::to_owned).chain(blocks(&text, "console").map(typed_lines)) {
            let joined = block.replace("\\\n", " ");
            for line in joined.lines().filter_map(|line| line.trim_start_matches("sudo ").strip_prefix("noust-agent "))
            {
                let words =
                    shlex::split(line).unwrap().into_iter().take_while(|word| !["|", ">", "&&"].contains(&&**word));
                let output = Output::of(program(root()).args(words).arg("--help"), &[]);
                assert_eq!(output.code, 0, "{}: {line}: {}", page.display(), output.stderr);
                count += 1;
            }
        }
    }
    assert!(count > 0);
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let pages = files(&root().join("docs"));
    assert!(!pages.is_empty());
    for page in pages {
        let link = format!("]({})", page.strip_prefix(root()).unwrap().display());
        assert!(readme.contains(&link), "README.md lacks {link}");
    }
}

#[test]
fn every_link_leads_somewhere() {
    assert_links_lead_somewhere(pages());
}

#[track_caller]
pub fn assert_links_lead_somewhere(pages: Vec<(PathBuf, String)>) {
    let anchor = |heading: &str| {
        heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-").replace(['`', ',', '\'', ':', '.'], "")
    };
    for (page, text) in pages {
        for link in
            text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|link| !link.contains("://"))
        {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(target.exists() && (section.is_empty() || has_section()), "{}: {link}", page.display());
        }
    }
}
