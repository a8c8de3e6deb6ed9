//! Variables of the server, a team, a project or an environment, which applications refer to.
//!
//! A changed value reaches an application only at its next deployment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::teams::Place;
use crate::simulator::rules::names;
use crate::simulator::rules::secrecy::Secrecy;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /variables/server", "settings.read", list).whole_server(),
    Route::new("POST /variables/server", "settings.manage", set_many).whole_server().sudo(),
    Route::new("PUT /variables/server/{name}", "settings.manage", set).whole_server().sudo(),
    Route::new("GET /teams/{team}/variables", "apps.read", list),
    Route::new("POST /teams/{team}/variables", "apps.manage", set_many).sudo(),
    Route::new("PUT /teams/{team}/variables/{name}", "apps.manage", set).sudo(),
    Route::new("GET /teams/{team}/projects/{project}/variables", "apps.read", list),
    Route::new("POST /teams/{team}/projects/{project}/variables", "apps.manage", set_many).sudo(),
    Route::new("PUT /teams/{team}/projects/{project}/variables/{name}", "apps.manage", set).sudo(),
    Route::new("GET /teams/{team}/projects/{project}/environments/{env}/variables", "apps.read", list),
    Route::new("POST /teams/{team}/projects/{project}/environments/{env}/variables", "apps.manage", set_many).sudo(),
    Route::new("PUT /teams/{team}/projects/{project}/environments/{env}/variables/{name}", "apps.manage", set).sudo(),
];

/// From the widest; a level's position is the number of slugs that name one of its owners.
const LEVELS: [&str; 4] = ["server", "team", "project", "environment"];

#[derive(Deserialize, Serialize)]
struct Variable {
    value: String,
    secret: Option<bool>,
}

/// By owner, such as `server` or `project/acme/web`, then by name.
#[derive(Default, Serialize)]
pub struct SharedVariables(BTreeMap<String, BTreeMap<String, Variable>>);

impl SharedVariables {
    pub fn get(&self, place: &Place, level: &str, name: &str) -> Option<&str> {
        let slugs = [place.team.as_str(), &place.project, &place.environment];
        let owner = Owner(slugs[..LEVELS.iter().position(|known| *known == level)?].to_vec());
        Some(&self.0.get(&owner.key())?.get(name)?.value)
    }

    fn describe(&self, owner: &Owner, unmasked: bool) -> Value {
        let variables = self.0.get(&owner.key()).into_iter().flatten().map(|(name, variable)| {
            let secrecy = Secrecy::of(name, &variable.value, variable.secret);
            json!({ "name": name, "value": secrecy.show(&variable.value, unmasked), "secrecy": secrecy })
        });
        let variables: Vec<_> = variables.collect();
        let label = if owner.0.is_empty() { owner.key() } else { owner.0.join("/") };
        json!({ "scope": owner.level(), "label": label, "variables": variables, "unmasked": unmasked })
    }
}

/// The slugs of a team, its project and that project's environment, as far down as the owner goes.
struct Owner<'a>(Vec<&'a str>);

impl<'a> Owner<'a> {
    fn of(server: &mut Server, call: &'a Call) -> Result<Self, Refusal> {
        let slugs @ [team, project, environment] = ["team", "project", "env"].map(|name| call.optional_parameter(name));
        if let Some(team) = team {
            server.teams.check(team, project, environment)?;
        }
        Ok(Self(slugs.into_iter().flatten().collect()))
    }

    fn level(&self) -> &'static str {
        LEVELS[self.0.len()]
    }

    fn key(&self) -> String {
        [&[self.level()], &self.0[..]].concat().join("/")
    }
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let owner = Owner::of(server, call)?;
    Reply::ok(server.shared_variables.describe(&owner, call.unmasks()?))
}

fn set(server: &mut Server, call: &Call) -> Outcome {
    store(server, call, BTreeMap::from([(call.parameter("name").to_owned(), call.read()?)]))
}

fn set_many(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        variables: BTreeMap<String, Variable>,
    }
    store(server, call, call.read::<Body>()?.variables)
}

fn store(server: &mut Server, call: &Call, variables: BTreeMap<String, Variable>) -> Outcome {
    let owner = Owner::of(server, call)?;
    if let Some(name) = variables.keys().find(|name| !names::is_variable(name)) {
        return Err(Refusal::invalid(format!("'{name}' cannot name a variable")));
    }
    server.shared_variables.0.entry(owner.key()).or_default().extend(variables);
    Reply::ok(server.shared_variables.describe(&owner, false))
}
