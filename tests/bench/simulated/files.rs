//! What composing costs. No server is involved.

use std::fs;

use crate::Effort;
use crate::process::{self, measure};
use crate::statistics::{Sample, interleave};
use crate::workload::Workload;

/// Each application in a file of its own, with expressions in its domain, its variables and its alias.
pub fn files(effort: Effort) {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    let composed = Workload::of(200).named("{{ name }}");
    for number in composed.numbers() {
        write(&format!("app{number:03}.yaml"), format!("applications:\n{}", composed.application(number)));
    }
    write("root.yaml", format!("version: 1\nincludes: [app*.yaml]\nvars: {{name: shop}}\n{}", Workload::cron()));
    write("one.yaml", Workload::of(200).named("shop").manifest());

    let runs = interleave(effort.rounds(30, 10), &["render root.yaml", "validate one.yaml"], |line| {
        measure(process::agent(folder.path()).args(line.split(' ')))
    });
    let [many, one] = [&runs[0], &runs[1]].map(|runs| Sample::of(runs, |run| run.seconds * 1e3));
    println!(
        "\n`render` of 200 files takes {:.1} ms: {:.1} times as long as `validate` of the same in one file.",
        many.median(),
        many.over(&one),
    );
}
