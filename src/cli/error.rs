use std::process::ExitCode;

use serde_json::json;

use super::console::{BAD, paint, say_json, tell};
use crate::adapters::noust::{ApiError, Cause};
use crate::daemon::{Refusal, SetupError};
use crate::model::diagnostic::Faults;
use crate::model::secret::printable;

/// Ordered by what a caller most needs to know.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    Waiting,
    Failed,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::Failed => 1,
            Exit::Waiting => 2,
        })
    }
}

#[derive(Debug)]
pub struct Error {
    /// A stable word for programs.
    code: String,
    message: String,
    faults: Option<Faults>,
}

impl Error {
    pub fn new(code: &str, message: impl ToString) -> Self {
        Self { code: code.into(), message: printable(&message.to_string()), faults: None }
    }

    pub fn in_file(code: &str, faults: Faults) -> Self {
        Self { faults: Some(faults.clone()), ..Self::new(code, faults) }
    }

    pub fn report(self, as_json: bool) -> Exit {
        if as_json {
            let mut report = json!({ "ok": false, "error": self.code, "message": self.message });
            if let Some(faults) = &self.faults {
                report["valid"] = (self.code == "secret").into();
                report["diagnostics"] = json!(faults);
            }
            if say_json(&report).is_ok() {
                return Exit::Failed;
            }
        }
        match self.faults {
            Some(_) => self.message.lines().for_each(|fault| tell(format_args!("{} {fault}", paint(BAD, "error:")))),
            None => tell(format_args!("{} {}", paint(BAD, "error:"), self.message)),
        }
        Exit::Failed
    }
}

impl From<clap::Error> for Error {
    fn from(usage: clap::Error) -> Self {
        Self::new("usage", usage.to_string().trim_start_matches("error: ").trim_end())
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::new(if error.cause == Cause::TokenRefused { "token_refused" } else { "server" }, error)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::new(&refusal.code, refusal.message)
    }
}

impl From<SetupError> for Error {
    fn from(error: SetupError) -> Self {
        match error {
            SetupError::Config(faults) => Self::in_file("invalid_config", faults),
            SetupError::Store(error) => Self::new("store", error),
            SetupError::Host(message) => Self::new("host", message),
        }
    }
}
