//! An application as one YAML file: its export, and applying one.

mod export;
mod sections;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::simulator::rules::secrecy::Secrecy;
use crate::simulator::rules::yaml;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /apps/{domain}/declaration", "secrets.reveal", export::show),
    Route::new("POST /apps/{domain}/apply", "root_equivalent", apply).sudo().approval(),
];

const KEYS: [&str; 10] =
    ["app", "source", "compose", "build", "hooks", "env", "domains", "tasks", "backup", "processes"];
const RUN_COMMANDS: [&str; 3] = ["build", "hooks", "tasks"];

/// What only a declaration sets here. A block is null until the operator has one.
#[derive(Clone, Serialize)]
pub struct Declared {
    keep_releases: Value,
    source: Value,
    pub build: Value,
    pub hooks: Value,
}

impl Declared {
    /// The operator's build block sets the whole of the repository's aside, and `hello` has its start command there.
    pub fn loses_start_command(&self) -> bool {
        self.build.is_object() && self.build["start"].is_null()
    }
}

impl Default for Declared {
    fn default() -> Self {
        Self { keep_releases: 5.into(), source: Value::Null, build: Value::Null, hooks: Value::Null }
    }
}

#[derive(Deserialize)]
struct Body {
    declaration: String,
    #[serde(default)]
    check: bool,
    #[serde(default)]
    confirm: bool,
    #[serde(default)]
    prune: bool,
}

/// Says `applied` whatever became of the steps.
fn apply(server: &mut Server, call: &Call) -> Outcome {
    let (domain, Body { declaration, check, confirm, prune }) = (call.parameter("domain"), call.read()?);
    server.application(domain)?;
    let steps = sections::steps(server, domain, &parse(&declaration)?, prune)?;
    let changes: Vec<_> = (steps.iter())
        .map(|step| {
            let root_equivalent = RUN_COMMANDS.contains(&step.section);
            json!({ "section": step.section, "description": step.part, "root_equivalent": root_equivalent })
        })
        .collect();
    let to_confirm: Vec<_> =
        steps.iter().filter(|step| RUN_COMMANDS.contains(&step.section)).map(|step| &step.part).collect();
    let plan = json!({ "domain": domain, "changes": changes, "confirm": to_confirm, "prune": prune });
    if check {
        return Reply::ok(json!({ "plan": plan, "applied": false, "steps": [] }));
    }
    if !to_confirm.is_empty() && !confirm {
        return Err(Refusal::invalid("The declaration runs commands, and is not confirmed").blaming("confirm"));
    }
    server.idle_application(domain)?;
    let results = steps.into_iter().map(|step| {
        let failure = (step.make)(server, domain).err().map(|refusal| refusal.detail);
        json!({ "part": step.part, "applied": failure.is_none(), "detail": failure.unwrap_or_default() })
    });
    Reply::ok(json!({ "plan": plan, "applied": true, "steps": results.collect::<Vec<_>>() }))
}

fn parse(text: &str) -> Result<Value, Refusal> {
    let document = yaml::load(text).filter(|document| document.is_object() || document.is_null());
    let mut document = document.ok_or_else(|| Refusal::invalid("A declaration is a YAML mapping"))?;
    if let Some(key) =
        document.as_object().into_iter().flat_map(|keys| keys.keys()).find(|key| !KEYS.contains(&&***key))
    {
        return Err(Refusal::invalid(format!("A declaration has no key {key}")).blaming(key));
    }
    for (name, value) in document["env"].as_object_mut().into_iter().flatten() {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if Secrecy::of(name, &text, None).secret || text.contains(char::is_control) {
            return Err(Refusal::invalid(format!("{name} looks like a secret, or has several lines")));
        }
        *value = text.into();
    }
    Ok(document)
}
