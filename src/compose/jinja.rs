//! Jinja in one value. No message quotes the value.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::thread;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Output, State, Template, UndefinedBehavior, Value};
use serde_json::Value as Json;

use crate::manifest::server_references;
use crate::yaml;

/// A unit of fuel is one instruction, or 64 bytes.
const FUEL_OF_ONE_VALUE: u64 = 50_000;
const FUEL_OF_A_MANIFEST: u64 = 2_000_000;
/// A failure does not say what it used.
const FUEL_OF_A_FAILURE: u64 = 10_000;

const MAX_SOURCE_BYTES: usize = 16 * 1024;

/// Stands for the `{{` of one of Noust's own references. No value can hold it.
const SHIELD: char = yaml::UNDECODED;

static JINJA: LazyLock<Environment> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    // Comments get signs that no value can hold, because a shell writes `${#list}`.
    let syntax = SyntaxConfig::builder().comment_delimiters("\0#", "#\0").keep_trailing_newline(true).build();
    jinja.set_syntax(syntax.unwrap_or_default());
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_fuel(Some(FUEL_OF_ONE_VALUE));
    jinja.set_recursion_limit(yaml::MAX_DEPTH);
    jinja.set_formatter(print);
    // One would print every variable, and the other lets a loop build a value too deep to free.
    jinja.remove_global("debug");
    jinja.remove_global("namespace");
    jinja
});

pub enum Failure {
    Undefined(String),
    Runaway,
    Other(String),
}

#[derive(Default)]
pub struct Fuel {
    used: u64,
}

impl Fuel {
    fn burn(&mut self, fuel: u64) -> Result<(), Failure> {
        self.used += fuel;
        if self.used > FUEL_OF_A_MANIFEST { Err(Failure::Runaway) } else { Ok(()) }
    }
}

/// The text with Noust's own references hidden from Jinja, unless that leaves nothing to expand.
pub fn shield(text: &str) -> Option<String> {
    let is_jinja = |text: &str| text.contains("{{") || text.contains("{%");
    if !is_jinja(text) {
        return None;
    }
    let (mut shielded, mut done) = (String::new(), 0);
    for reference in server_references(text) {
        shielded.push_str(text.get(done..reference.offset)?);
        shielded.push(SHIELD);
        done = reference.offset + "{{".len();
    }
    shielded.push_str(&text[done..]);
    is_jinja(&shielded).then_some(shielded)
}

pub fn has_expression(text: &str) -> bool {
    shield(text).is_some_and(|shielded| shielded.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}")))
}

/// The text that expands to `text`.
pub fn escape(text: &str) -> String {
    let escape =
        |shielded: String| shielded.replace("{{", "{{ '{{' }}").replace("{%", "{{ '{%' }}").replace(SHIELD, "{{");
    shield(text).map_or_else(|| text.into(), escape)
}

/// The variables that it may ask for.
pub fn names(source: &str) -> Result<BTreeSet<String>, Failure> {
    with_template(source, |template| Ok(names_in(template)))
}

fn names_in(template: &Template) -> BTreeSet<String> {
    let is_variable = |name: &String| JINJA.globals().all(|(global, _)| global != name);
    template.undeclared_variables(false).into_iter().filter(is_variable).collect()
}

/// A value that is one expression keeps its type; any other is text.
pub fn evaluate(source: &str, context: BTreeMap<String, Value>, fuel: &mut Fuel) -> Result<Json, Failure> {
    with_template(source, |template| {
        let rendered = template.render_captured(Value::from(context.clone()));
        let levels = rendered.as_ref().ok().and_then(|rendered| rendered.state().fuel_levels());
        fuel.burn(levels.map_or(FUEL_OF_A_FAILURE, |(used, _)| used))?;
        let rendered = rendered.map_err(|error| {
            let missing = names_in(template).into_iter().find(|name| !context.contains_key(name));
            missing
                .filter(|_| error.kind() == ErrorKind::UndefinedError)
                .map_or_else(|| failure(&error), Failure::Undefined)
        })?;
        match rendered.state().get_extension::<Printed>().map_or(&[][..], |printed| &printed.0) {
            [only] if text_of(only).unwrap_or_default() == rendered.output() => written_out(only, 0, fuel),
            printed if printed.iter().any(|value| text_of(value).is_none()) => {
                Err(Failure::Other("puts a list or a mapping inside text: use a filter such as `join`".into()))
            }
            _ => written_out(&rendered.output().into(), 0, fuel),
        }
    })
}

/// Jinja recurses once for each link of a chain such as `1+1+…`, so a long source gets a stack to match.
fn with_template<T: Send>(
    source: &str,
    work: impl FnOnce(&Template) -> Result<T, Failure> + Send,
) -> Result<T, Failure> {
    const FITS_ANY_STACK: usize = 200;
    const STACK_FOR_A_BYTE: usize = 8 * 1024;
    let run = || work(&JINJA.template_from_str(source).map_err(|error| failure(&error))?);
    match source.len() {
        ..FITS_ANY_STACK => run(),
        length @ ..=MAX_SOURCE_BYTES => thread::scope(|scope| {
            let deep = thread::Builder::new().stack_size((length + 1024) * STACK_FOR_A_BYTE).spawn_scoped(scope, run);
            deep.ok().and_then(|deep| deep.join().ok()).unwrap_or(Err(Failure::Runaway))
        }),
        _ => Err(Failure::Other("has expressions, and is longer than the limit of 16 KiB for such a value".into())),
    }
}

#[derive(Default)]
struct Printed(Vec<Value>);

fn print(output: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    if value.is_none() {
        return Err(ErrorKind::UndefinedError.into());
    }
    let value = if value.is_undefined() { Value::from("") } else { value.clone() };
    output.write_str(&text_of(&value).unwrap_or_default())?;
    state.get_or_insert_extension_with(Printed::default).0.push(value);
    Ok(())
}

fn text_of(value: &Value) -> Option<String> {
    match value.kind() {
        ValueKind::Bool => Some(value.is_true().to_string()),
        ValueKind::Number | ValueKind::String => Some(value.to_string()),
        _ => None,
    }
}

fn failure(error: &Error) -> Failure {
    use ErrorKind::*;
    Failure::Other(match (error.kind(), error.detail()) {
        (OutOfFuel, _) => return Failure::Runaway,
        (UndefinedError, _) => {
            "uses a key or an item that is undefined, or null: give it a value, or a `default`".into()
        }
        (SyntaxError, detail) => {
            format!(
                "is not a valid expression ({}); for the signs themselves, write {{{{ '{{{{' }}}}",
                detail.unwrap_or("syntax")
            )
        }
        (UnknownFilter | UnknownTest | UnknownFunction | UnknownMethod, Some(detail)) => detail.into(),
        (kind, _) => format!("its expression fails: {kind}"),
    })
}

/// A list can be made lazily, or hold one long text many times, so writing it out costs fuel too.
fn written_out(value: &Value, depth: usize, fuel: &mut Fuel) -> Result<Json, Failure> {
    const FUEL_OF_A_NODE: u64 = 10;
    fuel.burn(FUEL_OF_A_NODE + value.as_str().map_or(0, str::len) as u64 / 4)?;
    let parts = || value.try_iter().map_err(|error| failure(&error));
    match (value.kind(), text_of(value)) {
        _ if depth > yaml::MAX_DEPTH => Err(Failure::Runaway),
        (ValueKind::String, Some(text)) => Ok(text.replace(SHIELD, "{{").into()),
        (_, Some(text)) => Ok(text.parse().unwrap_or(text.into())),
        (ValueKind::None, _) => Ok(Json::Null),
        (ValueKind::Seq | ValueKind::Iterable, _) => parts()?.map(|item| written_out(&item, depth + 1, fuel)).collect(),
        (ValueKind::Map, _) => {
            let entry = |key: Value| {
                written_out(&key, depth + 1, fuel)?;
                Ok((key.to_string(), written_out(&value.get_item(&key).unwrap_or_default(), depth + 1, fuel)?))
            };
            parts()?.map(entry).collect()
        }
        _ => Err(failure(&ErrorKind::UndefinedError.into())),
    }
}
