use std::fmt;
use std::str::FromStr;

use super::{Name, VariableName, led};

/// A database engine under the name that the server lists it by.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Engine(String);

impl Engine {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The engine of an instance that Noust runs beside the host's own.
    pub fn of_instance(&self, instance: &str) -> Self {
        Self(format!("{}@{instance}", self.family()))
    }

    /// Without its instance.
    pub fn family(&self) -> &str {
        self.0.split('@').next().unwrap_or_default()
    }

    /// The variable that a link writes when it is given none.
    pub fn default_variable(&self) -> VariableName {
        VariableName(if self.family() == "redis" { "REDIS_URL" } else { "DATABASE_URL" }.into())
    }
}

impl Name for Engine {
    const PATTERN: &str = "^[A-Za-z0-9][A-Za-z0-9@._-]{0,39}$";
}

impl FromStr for Engine {
    type Err = String;

    /// An engine that is not known here is left to the server, which may be newer.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let canonical = match text.as_str() {
            "postgres" | "pg" | "pgsql" => "postgresql",
            "mariadb" | "maria" => "mysql",
            "redis-server" | "valkey" | "valkey-server" => "redis",
            "mongo" | "mongod" => "mongodb",
            "ch" | "click-house" => "clickhouse",
            other if led(other, 40, "@._-") => other,
            _ => return Err("must be an engine such as postgresql, mysql, redis, mongodb or clickhouse".into()),
        };
        Ok(Self(canonical.to_owned()))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
