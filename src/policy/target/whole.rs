//! A target's state with the parts that the store keeps apart or not at all, for `#[serde(with)]`.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::last_plan::Findings;
use super::{LastPlan, TargetState, Volatile};

#[derive(Serialize, Deserialize)]
struct Whole<'a> {
    stored: Cow<'a, TargetState>,
    plan: Option<(Cow<'a, LastPlan>, Cow<'a, Findings>)>,
    volatile: Cow<'a, Volatile>,
}

pub fn serialize<S: Serializer>(state: &Arc<TargetState>, serializer: S) -> Result<S::Ok, S::Error> {
    let plan = state.last_plan.as_deref().map(|plan| (Cow::Borrowed(plan), Cow::Borrowed(&plan.findings)));
    Whole { stored: Cow::Borrowed(state), plan, volatile: Cow::Borrowed(&state.volatile) }.serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<TargetState>, D::Error> {
    let Whole { stored, plan, volatile } = Whole::deserialize(deserializer)?;
    let last_plan =
        plan.map(|(plan, findings)| Arc::new(LastPlan { findings: findings.into_owned(), ..plan.into_owned() }));
    Ok(Arc::new(TargetState { last_plan, volatile: volatile.into_owned(), ..stored.into_owned() }))
}
