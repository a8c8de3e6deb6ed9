//! What the program says of itself.

use std::fs;
use std::process::Command;

use super::in_project;
use crate::rig::*;

fn agent<'a>(words: impl IntoIterator<Item = &'a str>) -> Output {
    Output::of(program(&in_project("")).args(words), &[])
}

/// Each command that a help lists, from the program itself down, with its own help.
fn helps(command: &str) -> Vec<(String, String)> {
    let help = agent(command.split(' ').skip(1).chain(["--help"])).exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = names.filter(|name| !["", "help"].contains(name));
    let mut all: Vec<_> = names.flat_map(|name| helps(&format!("{command} {name}"))).collect();
    all.push((command.into(), help));
    all
}

#[test]
fn every_help_has_an_example_with_flags_that_exist() {
    let helps = helps("noust-agent");
    assert!(helps.len() > 15, "{helps:?}");
    let mut without = Vec::new();
    for (command, help) in &helps {
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        let examples = examples.split("\n\n").next().unwrap();
        if !examples.contains(command) {
            without.push(command);
        }
        for example in examples.split("noust-agent ").skip(1) {
            let example = format!("noust-agent {example}");
            // A command comes before its parent, and the program itself is last.
            let (_, help) = helps.iter().find(|(command, _)| example.starts_with(command)).unwrap();
            let described = help.split("\nExample").next().unwrap();
            for flag in example.split_whitespace().filter(|word| word.starts_with("--")) {
                assert!(described.contains(flag), "{flag} in {example}");
            }
        }
    }
    assert!(without.is_empty(), "no example: {without:?}");
}

#[test]
fn bash_completes_commands_and_flags() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("script"), agent(["completions", "bash"]).exits(0).stdout).unwrap();
    let complete = |words: &str| {
        let line = format!(
            r#". ./script; COMP_WORDS=(noust-agent {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            $(complete -p noust-agent | grep -oP -- '-F \K\S+') noust-agent "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        run(Command::new("bash").current_dir(folder.path()).args(["-c", &line]))
    };
    assert_eq!(complete("susp"), "suspend");
    assert_eq!(complete("sync --retry-"), "--retry-token");
    agent(["completions", "csh"]).exits(1).says("fish");
}
