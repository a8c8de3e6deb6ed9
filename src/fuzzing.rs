//! What the fuzzers of tests/fuzz call. It is compiled only for them, and for the test of their saved cases.

mod replies;

use std::sync::LazyLock;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use chrono::{DateTime, Utc};
pub use replies::replies;
use serde_json::json;

use crate::adapters::git::TrustedKeys;
use crate::adapters::noust::event_stream::EventParser;
use crate::api::http::Verifier;
use crate::config::Config;
use crate::documents::compose::{self, Choices, Composer, EntryKind, Files, InProcess, Listed, Root};
use crate::documents::declaration::Declaration;
use crate::documents::yaml;
use crate::model::secret::Secret;

/// A form feed parts the files of one input, which are named `0`, `1` and so on.
struct Parts<'a>(Vec<&'a [u8]>);

impl<'a> Parts<'a> {
    fn of(input: &'a [u8]) -> Self {
        Self(input.split(|byte| *byte == b'\x0c').collect())
    }
}

impl Files for Parts<'_> {
    fn read(&self, path: &str, _: u64) -> Result<Vec<u8>, String> {
        path.parse()
            .ok()
            .and_then(|index: usize| self.0.get(index))
            .map(|part| part.to_vec())
            .ok_or_else(|| "no such file".into())
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, String> {
        let files = (0..self.0.len()).map(|index| Listed { name: index.to_string(), kind: EntryKind::File });
        Ok(files.filter(|_| folder.is_empty()).collect())
    }
}

/// What is rendered means what the files meant.
pub fn manifest(input: &[u8]) {
    let name = || Some("a".to_owned());
    let choices = Choices { environment: name(), target: name(), branch: name(), ..Choices::default() };
    let mut parts = Parts::of(input);
    let Ok(composed) = compose::from_repository(&parts, "0", &choices, &InProcess) else { return };
    let roots = [Root { path: "0".into(), bytes: parts.0[0].into(), folder: String::new() }];
    let (document, _) = Composer { files: &parts, roots: &roots, choices: &choices, evaluator: &InProcess }
        .render()
        .expect("it composed");
    let rendered = yaml::emit(&document);
    parts.0[0] = rendered.as_bytes();
    match compose::from_repository(&parts, "0", &choices, &InProcess) {
        Ok(again) => assert!(again.manifest == composed.manifest, "it means something else:\n{rendered}"),
        Err(faults) => assert!(faults.to_string().contains("the limit"), "{faults}\n{rendered}"),
    }
}

pub fn placeholders(input: &[u8]) {
    let application = json!({
        "domain": "a.test", "databases": [{ "shared": "s", "id": "db" }],
        "files": [{ "name": "f", "content": String::from_utf8_lossy(input) }],
    });
    let document = json!({
        "version": 1, "vars": { "n": 2, "t": "text", "l": [1, "b"], "m": { "k": null } },
        "shared": { "s": { "engine": "pg", "name": "s" } }, "applications": [application, { "domain": "b.test" }],
    });
    manifest(yaml::emit(&document).as_bytes());
}

pub fn configuration(input: &[u8]) {
    if let Ok(config) = Config::parse("config", input) {
        let windows = config.targets.values().filter_map(|target| target.windows.as_ref());
        assert!(windows.filter_map(|windows| windows.hold(now())?.until).all(|end| end > now()));
    }
}

pub fn declaration(input: &[u8]) {
    if let Err(faults) = Declaration::parse("declaration", input) {
        assert!(faults.into_iter().all(|fault| fault.origin.line > 0 && !fault.message.is_empty()));
    }
}

/// Lines of headers, then the body in parts. No input holds the secret, so none is authentic.
pub fn webhook(input: &[u8]) {
    let Parts(parts) = Parts::of(input);
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
        Some((HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(value.trim_ascii()).ok()?))
    };
    let headers: HeaderMap = parts[0].split(|byte| *byte == b'\n').take(100).filter_map(header).collect();
    if let Some(mut verifier) = Verifier::new(&Secret::new("whsec_c2VjcmV0IG9mIHRoZSBmdXp6ZXI="), &headers, now()) {
        parts[1..].iter().for_each(|chunk| verifier.update(chunk));
        assert!(!verifier.is_authentic());
    }
}

/// A signature, and perhaps a file of keys. No key that we trust has signed this text.
pub fn signature(input: &[u8]) {
    static TRUSTED: LazyLock<TrustedKeys> = LazyLock::new(|| {
        let files = [
            &include_bytes!("adapters/git/trust/fixtures/ed25519.pub")[..],
            include_bytes!("adapters/git/trust/fixtures/ada.asc"),
        ];
        TrustedKeys::parse(&files.map(|file| (String::new(), file.to_vec()))).expect("they are keys")
    });
    let (signature, keys) = input.split_at(input.iter().position(|byte| *byte == b'\x0c').unwrap_or(input.len()));
    assert!(TRUSTED.verify(signature, b"never signed", now()).is_err());
    if let Ok(keys) = TrustedKeys::parse(&[(String::new(), keys.trim_ascii_start().to_vec())]) {
        drop(keys.verify(signature, include_bytes!("adapters/git/trust/fixtures/commit"), now()));
    }
}

/// A server's event stream. Where it is cut into chunks, here at each form feed or after each byte, changes nothing.
pub fn events(input: &[u8]) {
    let parse = |chunks: &[&[u8]]| {
        let (mut parser, mut events) = (EventParser::default(), Vec::new());
        let end = chunks.iter().try_for_each(|chunk| parser.push(chunk, &mut events));
        (events, end.map(|()| parser.is_between_events()))
    };
    let Parts(chunks) = Parts::of(input);
    let stream = chunks.concat();
    let whole = parse(&[&stream]);
    assert!(whole.0.iter().all(|event| !event.name.contains(['\r', '\n']) && !event.data.contains(&b'\r')));
    assert_eq!(parse(&chunks), whole);
    assert_eq!(parse(&stream.chunks(1).collect::<Vec<_>>()), whole);
}

fn now() -> DateTime<Utc> {
    DateTime::from_timestamp(1_750_000_000, 0).expect("it is in range")
}

#[test]
fn every_saved_case_passes() {
    type Target = (&'static str, fn(&[u8]));
    let targets: [Target; 8] = [
        ("manifest", manifest),
        ("placeholders", placeholders),
        ("configuration", configuration),
        ("declaration", declaration),
        ("webhook", webhook),
        ("signature", signature),
        ("replies", replies),
        ("events", events),
    ];
    for (name, target) in targets {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/cases").join(name);
        let cases: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!cases.is_empty(), "{name}");
        for case in cases {
            println!("{}", case.display());
            target(&std::fs::read(case).unwrap());
        }
    }
}
