use super::*;
use crate::documents::compose::tests::Repository;
use crate::documents::compose::{Given, InProcess};

fn text(text: &str) -> Wanted {
    Wanted::Text(Secret::new(text))
}

fn revision(tag: Option<&str>) -> Wanted {
    Wanted::Revision { name: "4f2c9e0d6a51b7c38e9f10a2b4c6d8e0f1a3b5c7".into(), tag: tag.map(String::from) }
}

/// The one file that is edited for a field of `a.test`, in the environment `live` if there are any.
fn amended(files: &[(&str, &str)], keys: &str, wanted: Wanted) -> Result<String, String> {
    amended_beside(Vec::new(), files, keys, wanted)
}

fn amended_beside(others: Vec<Reading>, files: &[(&str, &str)], keys: &str, wanted: Wanted) -> Result<String, String> {
    let environment = files[0].1.contains("live").then(|| "live".into());
    let own = Reading {
        name: String::new(),
        path: files[0].0.into(),
        choices: Choices { environment, ..Choices::default() },
    };
    let (repository, keys) = (Repository(files), keys.split(' ').map(String::from).collect());
    let mut amender = Amender::new(&repository, own, others, || InProcess)?;
    let spot = Spot { resource: ResourceId::application("a.test").unwrap(), is_declared: false, keys };
    amender.amend(&[Amendment { spot, wanted }]).remove(0)?;
    let [rewrite] = &Vec::from_iter(amender.into_patch().0.into_values())[..] else { panic!("not one file") };
    Ok(String::from_utf8(rewrite.after.clone().unwrap()).unwrap())
}

/// `old` stands where `@` is, and must turn into `new`, with either kind of line end.
#[track_caller]
fn assert_edit(frame: &str, keys: &str, wanted: &Wanted, old: &str, new: &str) {
    for line_end in ["\n", "\r\n"] {
        let file = |part| format!("\u{feff}# é\nversion: 1\n{}", frame.replace('@', part)).replace('\n', line_end);
        assert_eq!(amended(&[("m.yaml", &file(old))], keys, wanted.clone()), Ok(file(new)));
    }
}

#[test]
fn a_value_keeps_its_quotes_where_they_can_hold_it() {
    let frame = "applications:\n- domain: a.test\n  env:\n    A: @ # why\n\n    B: é\n";
    for (old, wanted, new) in [
        ("one", "two", "two"),
        ("4", "8", "8"),
        ("one", "no", "\"no\""),
        ("one", "a: [b] #c", "\"a: [b] #c\""),
        ("one\n      more", "two", "two"),
        ("'it''s'", "\"it's\"", "'\"it''s\"'"),
        ("'one'", "a\nb", "\"a\\nb\""),
        ("\"o\\\"ne\"", "two", "\"two\""),
        ("&name !!str one", "two", "&name !!str two"),
    ] {
        assert_edit(frame, "env A", &text(wanted), old, new);
    }
    let frame = "applications:\n- domain: a.test\n  env:\n    A: @\n\n    # of B\n    B: x";
    assert_edit(frame, "env A", &text("two"), "|- # why\n      one\n      more", "\"two\" # why");
    let frame = "applications:\n- domain: a.test\n  limits:\n    tasks_max:@\n    memory_max_mb: 64\n";
    assert_edit(frame, "limits tasks_max", &Wanted::Typed("32".into()), "", " 32");
    assert_edit(frame, "limits tasks_max", &Wanted::Typed("32".into()), " ~", " 32");
    assert_edit(frame, "limits tasks_max", &Wanted::Null, " 32", " null");
}

#[test]
fn what_is_taken_out_takes_only_its_own_line_or_comma() {
    for (frame, keys, old) in [
        ("  env:\n    # stays\n@    B: y\n", "env A", "    A: x # goes\n"),
        ("  env:\n@", "env A", "    A: |\n      x\n"),
        ("  env: {@B: y}", "env A", "A: x, "),
        ("  env: { B: y@ }", "env A", ", A: {from_env: X}"),
        ("  env: {@}", "env A", "A: x"),
        ("  env: {\n@    B: y }", "env A", "    A: x, # goes\n"),
        ("  domains:\n  - b.test\n@", "domains c.test", "  - C.test\n"),
        ("  domains: [@b.test]", "domains c.test", "c.test, "),
        ("@  port: 80", "backups", "  backups:\n    schedule: daily\n    retention_days: 3\n"),
    ] {
        assert_edit(&format!("applications:\n- domain: a.test\n{frame}"), keys, &Wanted::Absent, old, "");
    }
}

#[test]
fn a_revision_is_added_or_replaced_with_its_tag() {
    let (commit, other) = (revision(None).text().unwrap().to_owned(), "a".repeat(40));
    let frame = "applications:\n  - domain: a.test # it\n@    port: 80\n";
    for (old, tag, new) in [
        (String::new(), Some("v2"), "# v2"),
        (format!("    revision: {other} # v1\n"), Some("v2"), "# v2"),
        (format!("    revision: {other} # v1\n"), None, ""),
        (format!("    revision: {other} # ask first\n"), Some("v2"), "# ask first"),
    ] {
        let new = format!("    revision: {}\n", format!("{commit} {new}").trim());
        assert_edit(frame, "revision", &revision(tag), &old, &new);
    }
    let json = format!(", \"revision\": \"{commit}\"");
    assert_edit("applications: [{\"domain\": \"a.test\"@}]", "revision", &revision(Some("v2")), "", &json);
}

#[test]
fn a_value_is_changed_in_the_variable_that_gives_it() {
    let used = "applications: [{domain: a.test, env: {A: 'https://{{ site.host }}/'}}]\n";
    let frame = format!(
        "vars: {{site: '{{{{ own }}}}'}}\nenvironments: {{test: {{own: {{host: x}}}}, live: {{own: {{host: @}}}}}}\n{used}"
    );
    assert_edit(&frame, "env A", &text("https://new/"), "old", "new");
    assert_edit(&frame, "env A", &text("https://{{ x }}${y}/"), "old", "\"{{ '{{' }} x }}$${y}\"");
}

#[test]
fn an_edit_that_would_do_more_or_less_is_refused() {
    let environments = "environments: {test: {}, live: {}}";
    for (top, env, reason) in [
        (environments, "A: x", "would also change the environment test"),
        ("vars: {v: x}", "A: '{{ v }}', B: '{{ v }}'", "would also change env.B of a.test"),
        ("vars: {}", "A: &a x, B: *a", "would also change env.B of a.test"),
        ("vars: {v: x}", "A: '{{ v | upper }}'", "an expression works it out"),
        ("vars: {v: x}", "A: 'old-{{ v }}'", "an expression works it out"),
        ("vars: {}", "A: {from_env: X}", "no secret is written"),
    ] {
        let manifest = format!("version: 1\n{top}\napplications: [{{domain: a.test, env: {{{env}}}}}]");
        let refusal = amended(&[("m.yaml", &manifest)], "env A", text("new")).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
    let entry = "applications: [{domain: a.test, env: {A: x}}]";
    let files = [("m.yaml", &*format!("version: 1\nincludes: low.yaml\n{entry}")), ("low.yaml", entry)];
    assert!(amended(&files, "env A", Wanted::Null).unwrap_err().contains("would make the manifest invalid"));
    assert!(amended(&files, "env A", Wanted::Absent).unwrap_err().contains("would not be enough"));
}

#[test]
fn what_cannot_be_composed_is_not_taken_to_stay_as_it_is() {
    let manifest = "version: 1\nenvironments: {test: {}, live: {own: x}}\n\
                    applications: [{domain: a.test, env: {OWN: '{{ own }}', SHARED: x}}, \
                    {domain: b.test, only: [test], env: {A: x}}]";
    let files = [("m.yaml", manifest)];
    let refusal = amended(&files, "env SHARED", text("new")).unwrap_err();
    assert!(refusal.contains("might also change the environment test, which cannot be composed"), "{refusal}");
    assert_eq!(amended(&files, "env OWN", text("new")), Ok(manifest.replace("own: x", "own: new")));

    // Its target has the variable that it lacks, and so tells that it has no such application.
    let manifest = manifest.replace("a.test,", "a.test, only: [live],").replace("A: x", "A: '{{ own }}'");
    let variables = [("own".parse().unwrap(), Given { text: Secret::new("y"), is_bare: false })].into_iter().collect();
    let choices = Choices { environment: Some("test".into()), variables, ..Choices::default() };
    let target = Reading { name: String::new(), path: "m.yaml".into(), choices };
    let edited = amended_beside(vec![target], &[("m.yaml", &manifest)], "env SHARED", text("new"));
    assert_eq!(edited, Ok(manifest.replace("SHARED: x", "SHARED: new")));
}

#[test]
fn a_broken_target_stands_in_the_way_only_if_it_may_read_the_file() {
    for (path, theirs, is_refused) in [
        ("missing.yaml", "", false),
        ("other.yaml", "version: 1\nvars: {a: b}\ncron: '{{ undefined }}'", false),
        ("other.yaml", "version: 1\nincludes: m.yaml\ncron: '{{ undefined }}'", true),
        ("other.yaml", "version: 1\nincludes: [m.yaml", true),
    ] {
        let files = [("m.yaml", "version: 1\napplications: [{domain: a.test, env: {A: x}}]"), ("other.yaml", theirs)];
        let other = Reading { name: "the target other".into(), path: path.into(), choices: Choices::default() };
        let outcome = amended_beside(vec![other], &files, "env A", text("new"));
        assert_eq!(
            outcome.is_err_and(|why| why.contains("might also change the target other")),
            is_refused,
            "{theirs}"
        );
    }
}
