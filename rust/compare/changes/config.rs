//! The settings of the target or of the judge.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Change;
use crate::document::{Config, PROMPT_DIGESTS};
use crate::json::{Text, Value};

#[derive(Debug, Serialize)]
pub struct ConfigDelta {
    field: Text,
    outcome: Change,
    before: Option<Value>,
    after: Option<Value>,
    withheld: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct ConfigChanges {
    deltas: Vec<ConfigDelta>,
    pub changed: bool,
    /// The names, never the values, of private settings that both sides hold and that differ.
    private_changed: Vec<Text>,
    /// And of those that do not differ.
    private_same: Vec<Text>,
}

impl ConfigChanges {
    pub fn between(now: &Config, before: &Config) -> Self {
        let private = |same: bool| {
            let names = now.values.iter().filter(|&(name, value)| {
                (now.is_private(name) || before.is_private(name))
                    && before.values.get(name).is_some_and(|was| is_equal(value, was) == same)
            });
            names.map(|(name, _)| name.into()).collect()
        };
        let deltas = deltas(&now.redacted(), &before.redacted());
        Self {
            changed: deltas.iter().any(|delta| delta.outcome.is_known_change()),
            private_changed: private(false),
            private_same: private(true),
            deltas,
        }
    }

    pub(super) fn echoes_the_model(&self) -> bool {
        let shown = |field| {
            let delta = self
                .deltas
                .iter()
                .find(|delta| delta.field == field && (field == "model" || !delta.withheld))?;
            delta.after.as_ref().filter(|value| **value != Value::Null).map(Value::shown)
        };
        shown("model").is_some_and(|model| Some(model) == shown("resolved_model"))
    }
}

fn deltas(now: &Config, before: &Config) -> Vec<ConfigDelta> {
    let recorded = now.is_recorded() && before.is_recorded();
    let delta =
        |field: &str, after: Option<Value>, was: Option<Value>, withheld: bool| ConfigDelta {
            field: field.into(),
            outcome: if recorded && !withheld {
                Change::between(after.as_ref(), was.as_ref(), is_equal)
            } else {
                Change::Unknown
            },
            before: was,
            after,
            withheld,
        };
    let identity =
        |side: &Config, label| side.identities.get::<Text>(label).cloned().map(Value::Text);
    let labels = now.identities.union(&before.identities);
    let mut deltas: Vec<_> = labels
        .map(|label| delta("judge", identity(now, label), identity(before, label), false))
        .collect();
    // With several judges, a value is not any one judge's.
    if now.identities.len() <= 1 && before.identities.len() <= 1 {
        let withheld: BTreeSet<&str> =
            now.withheld.union(&before.withheld).map(Text::as_str).collect();
        let names: BTreeSet<&str> =
            now.values.keys().chain(before.values.keys()).chain(withheld.iter().copied()).collect();
        let value = |side: &Config, name| side.values.get(name).cloned();
        // Older schemas have no digest of a prompt, so one that is absent is not known to differ.
        let is_comparable = |name: &&str| {
            !PROMPT_DIGESTS.contains(name)
                || (now.values.contains(name) && before.values.contains(name))
        };
        deltas.extend(names.into_iter().filter(is_comparable).map(|name| {
            delta(name, value(now, name), value(before, name), withheld.contains(name))
        }));
    }
    deltas
}

/// Python's `==`, under which `1`, `1.0` and `True` are one value.
fn is_equal(a: &Value, b: &Value) -> bool {
    let whole = |value: &Value| match value {
        Value::Bool(flag) => Some(u8::from(*flag).to_string()),
        Value::Int(_) | Value::BigInt(_) => Some(value.shown()),
        // Adding zero turns -0.0 into 0.0.
        Value::Float(float) if float.fract() == 0.0 => Some(format!("{:.0}", float + 0.0)),
        _ => None,
    };
    a == b || whole(a).is_some_and(|digits| Some(digits) == whole(b))
}
