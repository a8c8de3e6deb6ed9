//! From format 1, which named resources and steps by the text that people read, to format 2.
//!
//! It works on JSON alone, so that no later change of a type can change what it does.

use rusqlite::{Connection, Result, params};
use serde_json::{Map, Value, json};

use super::Json;

type Object = Map<String, Value>;
type Column = Option<Json<Object>>;

pub fn convert(db: &Connection) -> Result<()> {
    let mut query = db.prepare("SELECT name, record, controls, settled FROM format_1_targets")?;
    for row in query.query_map([], |row| row.try_into())? {
        let (name, record, controls, settled): (String, Column, Column, Option<Vec<u8>>) = row?;
        let [mut state, mut controls] = [record, controls].map(|json| json.map(|json| json.0).unwrap_or_default());
        let names = Names { applications: texts(state.get("applications")).map(String::from).collect() };
        let plan = take_last_plan(&mut state, &names);
        convert_state(&mut state, &names);
        rekey(&mut controls, "suspended_applications", "suspended_applications", |text| names.resource(text));

        if let Some(server) = state.get("server").and_then(Value::as_str) {
            db.execute("INSERT INTO managers VALUES (NULL, ?1, ?2, ?3)", params![server, name, settled])?;
        }
        let [controls, state] = [controls, state].map(|object| Value::Object(object).to_string());
        db.execute("INSERT INTO targets VALUES (?1, 0, ?2, ?3)", [&name, &controls, &state])?;
        db.execute("INSERT INTO last_plans VALUES (?1, ?2)", [name, plan.to_string()])?;
    }
    drop(query);
    db.execute_batch("DROP TABLE format_1_targets")
}

fn take_last_plan(state: &mut Object, names: &Names) -> Value {
    let [view, counts, due, expiry] = ["plan", "counts", "due", "token_expires_at"].map(|key| state.remove(key));
    let due: Vec<_> = texts(due.as_ref()).map(|text| names.step(text)).collect();
    match view {
        None | Some(Value::Null) => Value::Null,
        Some(view) => {
            json!({ "view": view, "counts": counts.unwrap_or(json!({})), "due": due, "token_expires_at": expiry })
        }
    }
}

fn convert_state(state: &mut Object, names: &Names) {
    state.retain(|key, value| key != "found" && *value != "");
    let [anchor, inputs, claims, applications] =
        ["anchor", "inputs", "claims", "applications"].map(|key| state.remove(key));
    if let Some((origin, commit)) =
        anchor.as_ref().and_then(|anchor| Some((anchor["source"].as_str()?, &anchor["commit"])))
    {
        state.insert("anchors".into(), json!({ reference_in(origin): commit }));
        state.insert("source".into(), json!({ "origin": origin, "path": "" }));
    }
    state.insert("inputs".into(), json!({ "with_secrets": inputs }));
    let described = texts(claims.as_ref()).chain(texts(applications.as_ref()));
    state.insert("described".into(), described.map(|text| names.resource(text)).collect());

    for job in state.get_mut("jobs").and_then(Value::as_array_mut).into_iter().flatten() {
        *job = json!({ "step": job["step"].as_str().map(|text| names.step(text)), "id": job["id"] });
    }
    rekey(state, "failures", "failures", |text| names.step(text));
    rekey(state, "rejections", "rejections", |text| names.step(text));
    rekey(state, "debts", "pending", |text| names.resource(text));
    rekey(state, "schedules", "schedules", |text| names.resource(text));
    rekey(state, "repeats", "flaps", |text| {
        let (field, resource) = text.rsplit_once(" of ").unwrap_or_default();
        format!("{} {field}", names.resource(resource))
    });
}

/// An origin is an address, which may hold spaces, and then a reference.
fn reference_in(origin: &str) -> &str {
    let starts = [" branch ", " tag ", " semver ", " commit "].into_iter().filter_map(|word| origin.rfind(word));
    let start = origin.strip_suffix(" default branch").map(str::len).or(starts.max());
    start.map_or(origin, |space| &origin[space + 1..])
}

/// Tells which resource a text meant.
struct Names {
    applications: Vec<String>,
}

impl Names {
    fn is_application(&self, text: &str) -> bool {
        self.applications.iter().any(|application| application == text)
    }

    fn resource(&self, text: &str) -> String {
        let names_its_kind = ["server:", "cron:", "placement:"].iter().any(|prefix| text.starts_with(prefix));
        match text.matches('/').count() {
            0 if names_its_kind && !self.is_application(text) => text.into(),
            0 => format!("application:{text}"),
            1 => format!("project:{text}"),
            _ => format!("environment:{text}"),
        }
    }

    fn step(&self, text: &str) -> String {
        let (operation, name) = text.split_once(' ').unwrap_or_default();
        let kind = match operation.split_once('.').unwrap_or_default() {
            ("declaration", "prune") if !self.is_application(name) => "cron",
            ("app" | "declaration", _) => "application",
            (kind, _) => kind,
        };
        format!("{operation} {kind}:{name}")
    }
}

fn texts(list: Option<&Value>) -> impl Iterator<Item = &str> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

fn rekey(object: &mut Object, from: &str, to: &str, new_key: impl Fn(&str) -> String) {
    let entries = if let Some(Value::Object(entries)) = object.remove(from) { entries } else { Object::new() };
    object.insert(to.into(), entries.into_iter().map(|(key, value)| (new_key(&key), value)).collect());
}
