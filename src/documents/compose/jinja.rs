//! Jinja in one value. No message quotes the value.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Output, State, Template, UndefinedBehavior, Value};
use serde_json::Value as Json;

use super::expressions::{Answer, Failure, Question};
use super::shield::unshield;
use crate::documents::yaml;

const FUEL_OF_ONE_VALUE: u64 = 50_000;

static JINJA: LazyLock<Environment> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    // Comments get signs that no value can hold, because a shell writes `${#list}`.
    let syntax = SyntaxConfig::builder().comment_delimiters("\0#", "#\0").keep_trailing_newline(true).build();
    jinja.set_syntax(syntax.unwrap_or_default());
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_fuel(Some(FUEL_OF_ONE_VALUE));
    jinja.set_recursion_limit(yaml::MAX_DEPTH);
    jinja.set_formatter(print);
    jinja.add_filter("join", join);
    jinja.remove_global("debug");
    jinja
});

pub fn answer(Question { source, variables }: &Question) -> Result<Answer, Failure> {
    let template = JINJA.template_from_str(source).map_err(|error| failure(&error))?;
    match variables {
        Some(variables) => evaluate(&template, variables),
        None => Ok(Answer { names: names_in(&template), ..Answer::default() }),
    }
}

fn names_in(template: &Template) -> BTreeSet<String> {
    let is_variable = |name: &String| JINJA.globals().all(|(global, _)| global != name);
    template.undeclared_variables(false).into_iter().filter(is_variable).collect()
}

/// A value that is one expression keeps its type; any other is text.
fn evaluate(template: &Template, variables: &BTreeMap<String, Json>) -> Result<Answer, Failure> {
    let context = Value::from_pairs(variables.iter().map(|(name, value)| (name.as_str(), value_of(value))));
    let rendered = template.render_captured(context).map_err(|error| {
        let missing = names_in(template).into_iter().find(|name| !variables.contains_key(name));
        let explains = matches!(error.kind(), ErrorKind::UndefinedError | ErrorKind::InvalidOperation);
        missing.filter(|_| explains).map_or_else(|| failure(&error), Failure::Undefined)
    })?;
    let mut fuel = rendered.state().fuel_levels().map_or(0, |(used, _)| used);
    let value = match rendered.state().get_extension::<Printed>().map_or(&[][..], |printed| &printed.0) {
        [only] if text_of(only).unwrap_or_default() == rendered.output() => written_out(only, 0, &mut fuel)?,
        printed if printed.iter().any(|value| text_of(value).is_none()) => {
            return Err(Failure::Other("puts a list or a mapping inside text: use a filter such as `join`".into()));
        }
        _ => unshield(rendered.output()).into(),
    };
    Ok(Answer { value, fuel, ..Answer::default() })
}

/// Null is undefined, or it would turn into the word `None` at the first filter.
fn value_of(json: &Json) -> Value {
    match json {
        Json::Null => Value::UNDEFINED,
        Json::Bool(truth) => Value::from(*truth),
        Json::Number(number) => {
            number.as_i64().map(Value::from).or(number.as_f64().map(Value::from)).unwrap_or_default()
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(value_of).collect::<Vec<_>>().into(),
        Json::Object(entries) => {
            let given = entries.iter().filter(|(_, value)| !value.is_null());
            Value::from_pairs(given.map(|(key, value)| (key.as_str(), value_of(value))))
        }
    }
}

/// Jinja's own takes an undefined item for an empty one.
fn join(items: &Value, separator: Option<&str>) -> Result<String, Error> {
    let texts: Option<Vec<_>> = items.try_iter()?.map(|item| text_of(&item)).collect();
    let texts = texts.filter(|_| !items.is_undefined()).ok_or(ErrorKind::UndefinedError)?;
    Ok(texts.join(separator.unwrap_or_default()))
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
        (InvalidOperation, _) => {
            "its expression mixes types that do not go together: for a number in quotes, use `| int`".into()
        }
        (kind, _) => format!("its expression fails: {kind}"),
    })
}

/// A list can be made lazily, or hold one long text many times, so writing it out costs fuel too.
fn written_out(value: &Value, depth: usize, fuel: &mut u64) -> Result<Json, Failure> {
    const FUEL_OF_A_NODE: u64 = 10;
    *fuel += FUEL_OF_A_NODE + value.as_str().map_or(0, str::len) as u64 / 64;
    let parts = || value.try_iter().map_err(|error| failure(&error));
    match (value.kind(), text_of(value)) {
        _ if depth > yaml::MAX_DEPTH || *fuel > FUEL_OF_ONE_VALUE => Err(Failure::Runaway),
        (ValueKind::String, Some(text)) => Ok(unshield(&text).into()),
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
