use serde_json::{Value, json};

use super::*;
use crate::model::secret::Secret;

/// The first file is the manifest.
pub struct Repository<'a>(pub &'a [(&'a str, &'a str)]);

impl Files for Repository<'_> {
    fn read(&self, path: &str, _: u64) -> Result<Vec<u8>, String> {
        let found = self.0.iter().find(|(name, _)| *name == path);
        found.map(|(_, text)| text.as_bytes().to_vec()).ok_or_else(|| format!("there is no {path}"))
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, String> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let below = self.0.iter().filter_map(|(name, _)| name.strip_prefix(&prefix));
        let listed = |rest: &str| match rest.split_once('/') {
            Some((name, _)) => Listed { name: name.into(), kind: EntryKind::Folder },
            None => Listed { name: rest.into(), kind: EntryKind::File },
        };
        Ok(below.map(listed).collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }
}

fn render_with(files: &[(&str, &str)], choices: &Choices) -> Result<(Value, String), String> {
    let bytes = format!("{}\nversion: 1", files[0].1).into_bytes();
    let roots = [Root { path: files[0].0.into(), bytes, folder: String::new() }];
    let rendered = Composer { files: &Repository(files), roots: &roots, choices, evaluator: &InProcess }.render();
    let (document, warnings) = rendered.map_err(|faults| faults.to_string())?;
    Ok((document, warnings.iter().map(ToString::to_string).collect()))
}

fn render(files: &[(&str, &str)]) -> Result<Value, String> {
    render_with(files, &Choices::default()).map(|(document, _)| document)
}

fn with_variable(vars: &str, value: &str) -> String {
    format!("vars: {{{vars}}}\napplications:\n  - domain: a.test\n    env:\n      A: {}", json!(value))
}

/// The value of a variable that is written so.
fn expand(vars: &str, value: &str) -> Result<String, String> {
    let document = render(&[("m.yaml", &with_variable(vars, value))])?;
    Ok(document["applications"][0]["env"]["A"].as_str().unwrap().into())
}

#[track_caller]
fn assert_fault<T: std::fmt::Debug>(result: Result<T, String>, expected: &str) {
    let faults = result.unwrap_err();
    assert!(faults.contains(expected), "{expected:?} is not in {faults:?}");
}

#[test]
fn a_value_is_its_text_through_a_variable() {
    for text in ["1.10", "004", "yes", "False", "1e3", "0x10", "12", "1.5", "99999999999999999999"] {
        assert_eq!(expand(&format!("x: {text}"), "{{ x }}").unwrap(), text);
        assert_eq!(expand(&format!("x: '{text}'"), "v{{ x }}\n").unwrap(), format!("v{text}\n"));
    }
    assert_eq!(expand("x: 1.10, y: 004", "{{ x }}-{{ y }}").unwrap(), "1.10-004");
}

#[test]
fn expressions_compute_with_numbers_and_truth() {
    assert_eq!(expand("n: 2, m: '{{ n * 3 }}'", "{{ m + 1 }}").unwrap(), "7");
    assert_eq!(expand("a: no, b: '{{ not a }}'", "{% if a %}x{% endif %}{{ b }}{{ 'y' if a }}").unwrap(), "true");
    assert_eq!(expand("x: null", "{{ x | default('d') }}{{ y | default('e') }}").unwrap(), "de");
}

#[test]
fn one_expression_keeps_its_type_and_text_adds_no_structure() {
    let vars = r#"vars: {names: [b, c], size: 128, limits: {tasks_max: 20}, evil: "x\nsource: y\n}, {z: ["}"#;
    let application = r#"{domain: a.test, ssl: "{{ size > 200 }}", port: "{{ size * 10 }}", limits: "{{ limits }}",
        domains: "{{ names | map('replace', 'b', 'd') }}", env: {A: "{{ evil }}", B: "{{ size }}"}}"#;
    assert_eq!(
        render(&[("m.yaml", &format!("{vars}\napplications: [{application}]"))]).unwrap()["applications"],
        json!([{ "domain": "a.test", "ssl": false, "port": 1280, "limits": { "tasks_max": 20 }, "domains": ["d", "c"],
                 "env": { "A": "x\nsource: y\n}, {z: [", "B": "128" } }])
    );
    assert_fault(expand("x: [1]", "a{{ x }}"), "puts a list or a mapping inside text");
}

#[test]
fn what_is_not_ours_passes_through() {
    let text = "{{app.URL}} {{ peer:b.test/URL }} ${HOME} ${#list} $$ {a}";
    assert_eq!(expand("x: 1", &format!("{text}{{{{ x }}}}")).unwrap(), format!("{text}1"));
    assert_eq!(expand("x: 1", "{{ '{{app.URL}}' if x }} $${context.target}").unwrap(), "{{app.URL}} ${context.target}");
}

#[test]
fn a_plain_manifest_is_literal_and_warned_of_lookalikes() {
    for (text, is_warned) in [("{{ x }}", true), ("${context.target}", true), ("$${a} {{app.URL}} {% }}", false)] {
        let plain = with_variable("", text).replace("vars: {}", "");
        let (document, warnings) = render_with(&[("m.yaml", &plain)], &Choices::default()).unwrap();
        assert_eq!(
            (&document["applications"][0]["env"]["A"], warnings.contains("looks like")),
            (&json!(text), is_warned)
        );
    }
}

#[test]
fn a_fault_is_at_its_own_file_and_line() {
    let with = |vars| render(&[("m.yaml", &(with_variable("", "{{ x }}") + "\nincludes: [v.yaml]")), ("v.yaml", vars)]);
    assert_fault(
        with("vars:\n  x: null"),
        "m.yaml:5:10: applications[0].env.A: the variable `x` is undefined, or null",
    );
    assert_fault(
        with("vars:\n  zone: a\n  x: '{{ zones }}'"),
        "v.yaml:3:6: vars.x: the variable `zones` is undefined, or null; did you mean `zone`?",
    );
    assert_fault(
        with("vars:\n  x: '{{ y }}'\n  y: 'a{{ x }}'"),
        "v.yaml:3:6: vars.y: variables go in a circle, x → y → x",
    );
    assert_fault(with("vars:\n  x: '{{ y'"), "v.yaml:2:6: vars.x: is not a valid expression");
    assert_fault(with("vars:\n  team: a"), "v.yaml:2:3: vars.team: is a scope of Noust's own references");
    assert_fault(with("vars: {x: 1}\ncorn: []"), "v.yaml:2:1: corn: unknown key; did you mean `cron`?");
    assert_fault(
        with("includes: [m.yaml]"),
        "v.yaml:1:12: includes[0]: files include each other, m.yaml → v.yaml → m.yaml",
    );
    assert_fault(with("includes: [gone.yaml]"), "v.yaml:1:12: includes: there is no gone.yaml");
    assert_fault(with("includes: ['gone/*.yaml']"), "matches no file");
    assert_fault(with("includes: [/etc/hosts]"), "must be a path inside the repository");
}

#[test]
fn null_never_becomes_text() {
    let vars = "m: {a: null}, l: [a, null]";
    for value in [
        "{{ 'x' ~ m.a }}",
        "{{ m.a | upper }}",
        "{{ l | join(',') }}",
        "{{ [nope, 'a'] | join }}",
        "{{ nope | join }}",
        "x{{ l[1] }}",
    ] {
        assert_fault(expand(vars, value), "undefined");
    }
    assert_eq!(expand(vars, "{{ m.a | default('d') }} {{ [1, true] | join('+') }}").unwrap(), "d 1+true");
}

#[test]
fn a_runaway_is_refused() {
    for runaway in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{{ 'x' * 99999999 }}",
        "{{ [['x' * 9999] * 999] * 999 }}",
        "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}",
    ] {
        assert_fault(expand("", runaway), "m.yaml:5:10");
    }
    let doubling: Vec<_> =
        (0..12).map(|n| format!("v{n}: [{}]", format!("'{{{{ v{} }}}}',", n + 1).repeat(9))).collect();
    assert_fault(expand(&format!("{}, v12: x", doubling.join(", ")), "{{ v0 }}"), "past the limit of 200,000 values");
}

#[test]
fn variables_win_in_their_order() {
    let root = with_variable("b: root, c: root, d: root", "{{ a }} {{ b }} {{ c }} {{ d }}")
        + "\nincludes: low.yaml\nenvironments: {one: {c: one, d: one}, two: {vars: {c: two}}}";
    let files = [("m.yaml", &*root), ("low.yaml", "vars: {a: low, b: low}")];
    let choose = |environment: &str| {
        let variables = [("d".parse().unwrap(), Given { text: Secret::new("{{ given }}"), is_bare: true })].into();
        let choices = Choices { environment: Some(environment.into()), variables, ..Choices::default() };
        render_with(&files, &choices).map(|(document, _)| document["applications"][0]["env"]["A"].clone())
    };
    assert_eq!(choose("one").unwrap(), "low root one {{ given }}");
    assert_eq!(choose("two").unwrap(), "low root two {{ given }}");
    assert_fault(choose("twoo"), "did you mean `two`?");
    assert!(render_with(&files, &Choices::default()).unwrap().1.contains("none is chosen"));
}

#[test]
fn the_including_file_wins_and_lists_merge_by_identity() {
    let document = render(&[
        (
            "infra/m.yaml",
            "includes: ['apps/**/*.yaml', '*.yaml']\nvars: {zone: test}\ncron:\napplications:\n\
            - {domain: A.test, env: {X: top, S: {from_env: S}}, limits: {tasks_max: null}, domains: [w.test, v.test], health: {expect: [204]}}",
        ),
        (
            "infra/apps/a.yaml",
            "cron: [{name: job, command: 'true'}]\napplications:\n- {domain: 'a.{{ zone }}', server: n1, domains: [w.test],\
            env: {X: low, Y: {from_file: ../keys/y}, S: {from_file: s}}, limits: {tasks_max: 20, memory_max_mb: 64}, health: {expect: [200]}}",
        ),
        ("infra/apps/more/b.yaml", "applications: [{domain: b.test, env: {K: {sops: {file: k.yaml, key: k}}}}]"),
        ("infra/apps/.hidden.yaml", "broken"),
    ]);
    assert_eq!(
        document.unwrap(),
        json!({ "version": 1, "cron": [{ "name": "job", "command": "true" }], "applications": [
            { "domain": "A.test", "server": "n1", "domains": ["w.test", "v.test"], "health": { "expect": [204] },
              "env": { "X": "top", "Y": { "from_file": "keys/y" }, "S": { "from_env": "S" } },
              "limits": { "tasks_max": null, "memory_max_mb": 64 } },
            { "domain": "b.test", "env": { "K": { "sops": { "file": "apps/more/k.yaml", "key": "k" } } } },
        ] })
    );
    let twice = "applications: [{domain: a.test}, {domain: a.test}]";
    assert_fault(
        render(&[("m.yaml", "includes: [a.yaml]\napplications: [{domain: a.test}]"), ("a.yaml", twice)]),
        "has the same domain",
    );
}

#[test]
fn placeholders_keep_to_their_scope() {
    let with = |a: &str, b: &str| {
        let text = format!(
            "shared: {{main: {{engine: pg, name: main}}, idle: {{engine: pg, name: idle}}}}\napplications:\n\
             - {{domain: a.test, id: a, databases: [{{engine: pg, id: db}}], {a}}}\n\
             - {{domain: b.test, databases: [{{shared: main}}], {b}}}"
        );
        render(&[("m.yaml", &text)])
    };
    let env = |placeholder: &str| format!("env: {{X: '${{{placeholder}}}'}}");
    with(&env("shared.main.outputs.host"), "outputs: {C: '${context.commit} ${applications.a.outputs.url}'}").unwrap();
    assert_fault(
        with("", &env("resources.db.outputs.host")),
        "there is no database of this application with the `id` db",
    );
    assert_fault(with(&env("resources.db.outputs.hots"), ""), "must be one of: host, port");
    assert_fault(with(&env("shared.idle.outputs.host"), ""), "outputs need a link");
    assert_fault(with(&env("context.commit"), ""), "is for `outputs` alone");
    assert_fault(with("branch: '${resources.db.outputs.name}'", ""), "only `env`, `files` and `outputs` can");
    assert_fault(with(&env("applications.b.test.outputs.url"), &env("applications.a.outputs.url")), "a → b.test → a");
    with(&env("applications.b.test.outputs.domain"), &env("applications.a.outputs.domain")).unwrap();
    assert_fault(with(&env("resource.db.outputs.url"), ""), "its scope must be");
    assert_fault(with(&format!("server: n, {}", env("shared.main.outputs.host")), ""), "is on another server");
    assert_fault(with("env: {X: '${resources.db.outputs.url}?{{app.DOMAIN}}'}", ""), "shows it to every reader");
}

#[test]
fn a_rendered_manifest_means_the_same() {
    let text = with_variable(
        "x: '{% raw %}{{{ y }} {%{% endraw %}'",
        "{{ x }} $${shared.a} {{app.URL}} ${resources.db.outputs.port}",
    ) + "\n      B: '{{ x }} $${context.target}'\n    ssl: no\n    databases: [{engine: pg, id: db}]";
    let compose = |text: &str| {
        from_repository(&Repository(&[("m.yaml", text)]), "m.yaml", &Choices::default(), &InProcess).unwrap().manifest
    };
    let rendered = crate::documents::yaml::emit(&render(&[("m.yaml", &text)]).unwrap());
    assert_eq!(compose(&rendered), compose(&format!("version: 1\n{text}")), "{rendered}");
}

#[test]
fn only_limits_an_entry_to_some_environments() {
    let files = [
        (
            "m.yaml",
            "includes: low.yaml\nenvironments: {test: {}, live: {key: k}}\napplications: [{domain: b.test, only: live, env: {A: '{{ key }}'}}]",
        ),
        (
            "low.yaml",
            "applications: [{domain: a.test, databases: [{engine: redis, only: [live]}]}, {domain: b.test, port: 80}]\n\
             cron: [{name: of-b, command: x, app: b.test}, {name: own, command: x, only: [test]}]",
        ),
    ];
    let of =
        |name: &str| render_with(&files, &Choices { environment: Some(name.into()), ..Choices::default() }).unwrap().0;
    assert_eq!(of("test")["applications"], json!([{ "domain": "a.test", "databases": [] }]));
    assert_eq!(of("test")["cron"], json!([{ "name": "own", "command": "x" }]));
    assert_eq!(of("live")["applications"][0]["databases"], json!([{ "engine": "redis" }]));
    assert_eq!(of("live")["applications"][1], json!({ "domain": "b.test", "port": 80, "env": { "A": "k" } }));
    assert_eq!(of("live")["cron"], json!([{ "name": "of-b", "command": "x", "app": "b.test" }]));
    assert_fault(render(&files), "depends on the environment");
    for (top, only, fault) in [
        (
            "environments: {live: {}}",
            "[lvie]",
            "m.yaml:2:40: applications[0].only: names no environment; did you mean `live`?",
        ),
        ("environments: {live: {}}", "[]", "must list the environments"),
        ("name: x", "[live]", "the manifest has none"),
    ] {
        assert_fault(render(&[("m.yaml", &format!("{top}\napplications: [{{domain: a.test, only: {only}}}]"))]), fault);
    }
}
