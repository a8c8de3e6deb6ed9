use std::time::Duration;

use croner::parser::{CronParser, Seconds};
use serde_json::{Value, json};

use crate::documents::yaml::{FromYaml, Node, Reader, Span};

#[derive(Debug, Clone, PartialEq)]
pub enum Schedule {
    Every(Duration),
    /// With a field for seconds, in UTC.
    Cron(String),
}

impl FromYaml for Schedule {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| {
            let expression = match text.split_whitespace().count() {
                5 => format!("0 {}", text.trim()),
                6 => text.trim().to_owned(),
                _ => {
                    return text
                        .parse()
                        .map(|Span(period)| Self::Every(period))
                        .map_err(|fault| format!("{fault}, or a cron expression of five fields"));
                }
            };
            // As the scheduler reads it.
            let parser = CronParser::builder().seconds(Seconds::Required).dom_and_dow(true).build();
            let cron = parser.parse(&expression).map_err(|error| format!("is not a cron expression: {error}"))?;
            match cron.find_next_occurrence(&chrono::DateTime::UNIX_EPOCH, false) {
                Ok(_) => Ok(Self::Cron(expression)),
                Err(_) => Err("is a cron expression for a time that never comes".into()),
            }
        })
    }

    fn schema() -> Value {
        json!({ "type": ["string", "integer"] })
    }
}
