use super::*;

fn parse(text: &str) -> Manifest {
    Manifest::parse("m.yaml", text.as_bytes()).unwrap().0
}

fn faults(text: impl AsRef<[u8]>) -> String {
    Manifest::parse("m.yaml", text.as_ref()).unwrap_err().to_string()
}

fn with_application(fields: &str) -> String {
    format!("version: 1\napplications:\n  - domain: a.test\n    {fields}\n")
}

fn value_of(scalar: &str) -> String {
    let manifest = parse(&with_application(&format!("env:\n      A: {scalar}")));
    Values::default().of(manifest.applications[0].env.get("A").unwrap()).unwrap().expose().to_owned()
}

fn warnings(fields: &str) -> String {
    let (_, warnings) = Manifest::parse("m.yaml", with_application(fields).as_bytes()).unwrap();
    warnings.iter().map(ToString::to_string).collect()
}

const CLEAN: &str = "version: 1\napplications:\n  - domain: a.test\n    ssl: false\n    env:\n      A: é😀\n      B: |\n        x\n        y\n";

#[test]
fn an_unknown_key_is_placed_and_the_likely_one_named() {
    assert_eq!(
        faults(with_application("limits:\n      memory_mb: 64")),
        "m.yaml:5:7: applications[0].limits.memory_mb: unknown key; did you mean `memory_max_mb`?"
    );
}

#[test]
fn every_level_is_closed() {
    let text = "version: 1\nzzz: 1\nprojects: [{team: a, project: b, zzz: 1}]\napplications:\n  - {domain: a.test, zzz: 1, env: {A: {zzz: 1}}, \
        limits: {zzz: 1}, health: {zzz: 1}, databases: [{engine: pg, zzz: 1}], backups: {schedule: daily, zzz: 1}}\n\
        cron: [{name: a, command: b, zzz: 1}]\nservers: [{name: a, zzz: 1}]\nplacements: [{domain: a.test, zzz: 1}]\n";
    let faults = faults(text);
    assert_eq!((faults.matches("zzz: unknown key").count(), faults.lines().count()), (11, 11), "{faults}");
}

#[test]
fn all_faults_are_reported_at_once() {
    let text = "version: 1\napplications:\n  - domain: a.test\n    port: 0\n    env: {PORT: 1}\n  - domain: A.test\n  - domian: b.test\ncron: [{name: x}]\n";
    let faults = faults(text);
    let paths: Vec<_> = faults.lines().map(|line| line.split(": ").nth(1).unwrap()).collect();
    assert_eq!(
        paths,
        [
            "applications[0].port",
            "applications[0].env.PORT",
            "applications[1]",
            "applications[2].domian",
            "cron[0].command"
        ]
    );
}

#[test]
fn a_value_is_its_text() {
    for text in ["1.10", "004", "yes", "No", "1e3", "0x1F", "1_000", "12:30", "2026-01-01", ".inf", "+1", "${HOME}"] {
        assert_eq!(value_of(text), text);
    }
    assert_eq!(value_of("''"), "");
    assert_eq!(value_of("'null'"), "null");
    assert_eq!(value_of("!!str ~"), "~");
    assert_eq!(value_of("\" a\\nb \""), " a\nb ");
}

#[test]
fn a_value_of_the_wrong_shape_is_refused() {
    for fields in [
        "env: [A=1]",
        "env: {A: [1]}",
        "env: {A: }",
        "domains: b.test",
        "databases: {engine: pg}",
        "limits: 5",
        "ssl:",
        "port: true",
        "branch: [a]",
    ] {
        assert!(faults(with_application(fields)).contains("applications[0]."), "{fields}");
    }
    assert!(faults("version: 1\nprojects: [{team: a, project: b, environments: staging}]").contains("must be a list"));
    assert!(faults("version: 1\ncron: [{name: a, command: b, schedule: }]").contains("has no value"));
}

#[test]
fn no_message_quotes_a_value() {
    for fields in [
        "env: {PASSWORD=hunter2}",
        "env: [hunter2]",
        "env: {A: [hunter2]}",
        "env: {A: \"hunter2\\t\"}",
        "env: {A: \"hunter2}",
        "env: {A: !hunter2 }",
        "env: {A: *hunter2}",
        "env: {PORT: hunter2}",
        "env:\n      A: hunter2: x",
        "port: hunter2",
    ] {
        let faults = faults(with_application(fields));
        assert!(!faults.contains("hunter2"), "{faults}");
    }
}

#[test]
fn other_encodings_and_line_ends_read_like_a_clean_file() {
    let marked = format!("\u{feff}{CLEAN}");
    let files: [Vec<u8>; 9] = [
        marked.clone().into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(),
        [b"# caf\xe9\n", CLEAN.as_bytes()].concat(),
        format!("%YAML 1.1\n---\n{CLEAN}...\n---\n").into(),
    ];
    for (index, bytes) in files.iter().enumerate() {
        assert_eq!(Manifest::parse("m.yaml", bytes).unwrap().0, parse(CLEAN), "file {index}");
    }
}

#[test]
fn json_reads_like_yaml() {
    let json = "{\n\t\"version\":\t1,\n\t\"applications\":[{\"domain\":\"a.test\",\"ssl\":false,\"env\":{\"A\":\"\\u00e9\\ud83d\\ude00\",\"B\":\"x\\ny\\n\"}}]\n}";
    assert_eq!(parse(json), parse(CLEAN));
    assert!(faults("# note\n{\"version\": 2}").starts_with("m.yaml:2:13: version"));

    let env: serde_json::Map<_, _> = (0..100).map(|index| (format!("V{index}"), "".into())).collect();
    let applications: Vec<_> =
        (0..200).map(|index| serde_json::json!({ "domain": format!("a{index}.test"), "env": env })).collect();
    assert_eq!(
        parse(&serde_json::json!({ "version": 1, "applications": applications }).to_string()).applications.len(),
        200
    );
}

#[test]
fn an_ambiguous_file_is_refused_with_the_cause() {
    assert!(faults(b"version: 1\nname: caf\xe9\n").contains("m.yaml:2:7: has bytes that are not UTF-8"));
    assert!(faults("version: 1\nname: a\nname: b\n").contains("m.yaml:3:1: repeats the key of line 2"));
    assert!(faults("version: 1\n---\nversion: 1\n").contains("second document"));
    assert!(faults("version: 1\n\0name: a\n").contains("NUL"));
    assert!(faults("# nothing\n").contains("is empty"));
    assert!(faults("version: 1\ncron:\n\t- name: a\n").contains("line 3 is indented with a tab"));
    assert!(faults("```yaml\nversion: 1\n```\n").contains("Markdown fence"));
    assert!(faults("version:\u{a0}1\nname: a\n").contains("line 1 has a no-break space"));
    assert!(faults("version:\u{a0}1\n\nname: a\n").contains("line 1 has a no-break space"));
}

#[test]
fn anchors_and_merges_are_expanded() {
    let merged =
        "version: 1\napplications:\n  - &base {domain: a.test, port: 1, ssl: off}\n  - {<<: *base, domain: b.test}\n";
    let spelled = "version: 1\napplications:\n  - {domain: a.test, port: 1, ssl: false}\n  - {domain: b.test, port: 1, ssl: false}\n";
    assert_eq!(parse(merged), parse(spelled));
}

#[test]
fn an_empty_section_is_omitted() {
    assert_eq!(
        parse(&with_application("limits: {}\n    health:\n    backups: {}\n    env: {}\n    domains: []")),
        parse(&with_application(""))
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(faults(vec![b'#'; 1024 * 1024 + 1]).contains("1 MiB"));
    let applications: String = (0..201).map(|index| format!("  - domain: a{index}.test\n")).collect();
    assert!(
        faults(format!("version: 1\napplications:\n{applications}")).contains("has 201 entries, and the limit is 200")
    );
    assert!(faults("- ".repeat(100_000)).contains("nested deeper"));
    assert!(faults("[".repeat(100_000)).contains("limit"));
    let levels: String =
        (1..30).map(|level| format!("k{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    assert!(faults(format!("k0: &a0 x\n{levels}")).contains("aliases expanded"));
    assert!(faults(format!("[[{}]]", "a,".repeat(400_000))).contains("30,000 commas"));
    assert!(faults("version: &a [*a]").contains("alias inside"));
}

#[test]
fn expected_statuses_take_the_servers_form() {
    for (written, stored) in
        [("200", "200"), ("\"200, 204\"", "200,204"), ("[204, 200-200, 300 - 399]", "204,200,300-399")]
    {
        let manifest = parse(&with_application(&format!("health: {{expect: {written}}}")));
        let health = manifest.applications[0].health.as_ref().unwrap();
        assert_eq!(health.expect.wanted(ToString::to_string), Some(Some(stored.into())));
    }
    assert!(faults(with_application("health: {expect: 299-200}")).contains("status codes"));
}

#[test]
fn what_can_never_be_applied_is_refused() {
    for (fields, cause) in [
        ("env: {PORT: 3000}", "sets PORT itself"),
        ("env: {NODE_ENV: staging}", "NODE_ENV to production"),
        ("env: {NOUST_URL: x}", "sets this variable itself"),
        ("env: {A: \"it's\\ntwo\"}", "line end and a single quote"),
        ("databases: [{engine: postgresql}, {engine: pg, name: second}]", "an `env_var` of its own"),
        ("databases: [{engine: postgresql}, {engine: pg, env_var: B}]", "a `name` of its own"),
        ("source: a\n    recipe: b", "both a source and a recipe"),
        ("health: {path: up}", "start with a slash"),
        ("domains: [b.test]\n  - domain: b.test", "same domain"),
    ] {
        assert!(faults(with_application(fields)).contains(cause), "{fields}");
    }
    assert!(faults("version: 1\ncron: [{name: a, command: \"echo 'x\"}]").contains("never closed"));
    parse(&with_application(
        "env: {NODE_ENV: production}\n    domains: [a.test, b.test, B.test]\n  - {domain: a.test, server: n}",
    ));
}

#[test]
fn what_the_server_would_mangle_is_warned_of() {
    assert!(warnings("env: {A: '\"wrapped\"'}").contains("double quote"));
    assert!(warnings(r"env: {A: '\{{app.URL}}'}").contains("forgets the backslash"));
    assert!(warnings("env: {A: '{{app.PORT}}'}").contains("base port"));
    assert!(warnings("limits: {memory_max_mb: 0512}").contains("read as 330"));
    assert_eq!(warnings("env: {A: '{{app.URL}}', B: 'say \"hi\"'}"), "");
}

#[test]
fn merge_keys_are_read_as_people_and_tools_write_them() {
    let parse = |text: &str| Manifest::parse("m.yaml", text.as_bytes()).unwrap().0;
    let anchors = "version: 1\nx-base: &base {port: 1, ssl: off}\nx-more:\n  - &more {<<: *base, port: 2}\n";
    for merge in
        ["<<: *more", "!!merge <<: *more", "<<: [*more, *base]", "<<: *base\n    <<: *more", "port: 2\n    <<: *base"]
    {
        let merged = parse(&format!("{anchors}applications:\n  - domain: a.test\n    {merge}\n"));
        assert_eq!(merged, parse("version: 1\napplications: [{domain: a.test, port: 2, ssl: false}]"), "{merge}");
    }
    assert!(faults("version: 1\ndefaults: &base {port: 1}").contains("must begin with `x-`"));
    assert!(faults("version: 1\nx-plain: 1").contains("unknown key"));
    assert!(faults("version: 1\napplications: [{<<: *elsewhere}]").contains("in the same file"));
}

#[test]
fn merges_count_towards_the_limit_on_expansion() {
    let level = |n: usize| format!("x-{n}: &a{n} {{<<: [{}]}}\n", vec![format!("*a{}", n - 1); 9].join(", "));
    let text = format!("version: 1\nx-0: &a0 {{a: b}}\n{}", (1..12).map(level).collect::<String>());
    assert!(faults(text).contains("with its aliases expanded"));
}
