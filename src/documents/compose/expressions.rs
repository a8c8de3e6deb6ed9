//! Who works an expression out, and how much work a manifest may ask for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::jinja;

/// A unit is one instruction, or 64 bytes.
const FUEL_OF_A_MANIFEST: u64 = 2_000_000;
/// A failure does not say what it used.
const FUEL_OF_A_FAILURE: u64 = 10_000;

#[derive(Serialize, Deserialize)]
pub struct Question {
    pub source: String,
    /// Without them, only the names are wanted.
    pub variables: Option<BTreeMap<String, Json>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    /// The variables that it may ask for.
    pub names: BTreeSet<String>,
    pub value: Json,
    pub fuel: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Failure {
    Undefined(String),
    Runaway,
    Other(String),
}

/// Fuel does not bound one step: `[[0] * 9999] * 9999` is cheap to make, and comparing two of them is one instruction. So
/// whoever answers a stranger's questions must be able to give up on one, which takes a process.
pub trait Evaluator {
    fn answer(&self, question: &Question) -> Result<Answer, Failure>;
}

/// With no bound but fuel.
pub struct InProcess;

impl Evaluator for InProcess {
    fn answer(&self, question: &Question) -> Result<Answer, Failure> {
        jinja::answer(question)
    }
}

pub struct Meter<'a> {
    evaluator: &'a dyn Evaluator,
    fuel: u64,
}

impl<'a> Meter<'a> {
    pub fn new(evaluator: &'a dyn Evaluator) -> Self {
        Self { evaluator, fuel: 0 }
    }

    /// `bytes` is the size of the variables.
    pub fn ask(
        &mut self,
        source: &str,
        variables: Option<BTreeMap<String, Json>>,
        bytes: usize,
    ) -> Result<Answer, Failure> {
        let question = Question { source: source.into(), variables };
        let answer = if is_tame(source) && bytes < 4096 { &InProcess } else { self.evaluator }.answer(&question);
        self.fuel += bytes as u64 / 64 + answer.as_ref().map_or(FUEL_OF_A_FAILURE, |answer| answer.fuel);
        if self.fuel > FUEL_OF_A_MANIFEST { Err(Failure::Runaway) } else { answer }
    }
}

/// Short, and nothing but words and dots between its braces: no operator or call with which to multiply.
fn is_tame(source: &str) -> bool {
    let is_words = |inside: &str| inside.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_. ".contains(&byte));
    source.len() < 200
        && !source.contains("{%")
        && source.split("{{").skip(1).all(|rest| rest.split_once("}}").is_some_and(|(inside, _)| is_words(inside)))
}
