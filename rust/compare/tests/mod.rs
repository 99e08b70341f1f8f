//! The comparison's rules, from documents as text to answers as JSON.

mod adaptive;
mod causes;
mod changes;
mod diff;
mod explain;
mod health;
mod overview;
mod paired;
mod properties;
mod provenance;
mod reask;
mod rows;
mod schema;
mod shift;

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Comparison, Context, GateVerdict, compare};
use crate::document::Run;

/// `base` with the members of `more` set, and its status and sample range made to fit.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    if let Some(threshold) = base["threshold"].as_f64() {
        let passes = base["score"].as_f64().map(|score| score >= threshold);
        base["status"] =
            json!(passes.map_or("error", |passes| if passes { "pass" } else { "fail" }));
    }
    if let Some(samples) = base["samples"].as_array().cloned() {
        let samples = || samples.iter().filter_map(Value::as_f64);
        base["sample_min"] = json!(samples().reduce(f64::min));
        base["sample_max"] = json!(samples().reduce(f64::max));
    }
    base
}

/// A verdict of the check `quality`, at a threshold of 0.5 and no tolerance unless `more` differs.
pub fn verdict(score: impl Serialize, more: Value) -> Value {
    let base = json!({"assertion": "quality", "assertion_id": "q", "reason": "so it is", "score": score, "threshold": 0.5, "tolerance": 0.0});
    with(base, more)
}

pub fn scored(score: impl Serialize) -> Value {
    verdict(score, json!({}))
}

pub fn case(id: &str, verdicts: impl Serialize) -> Value {
    json!({"case_id": id, "suspended": false, "verdicts": verdicts})
}

/// A case with one verdict.
pub fn plain(id: &str, score: impl Serialize) -> Value {
    case(id, [scored(score)])
}

pub fn canary(id: &str, score: f64) -> Value {
    with(plain(id, score), json!({"canary": true}))
}

pub fn calibration(id: &str, score: f64) -> Value {
    let band = json!({"assertion_id": "q", "check": "quality", "low": 0.4, "high": 0.6});
    with(plain(id, score), json!({"calibration": band}))
}

/// An answer that a person called `good`, or did not.
pub fn reviewed(id: &str, good: bool, score: f64) -> Value {
    with(
        plain(id, score),
        json!({"reviewed": {"assertion_id": "q", "check": "quality", "good": good}}),
    )
}

pub fn suspended(id: &str) -> Value {
    with(case(id, [(); 0]), json!({"suspended": true, "suspended_reason": "down"}))
}

pub fn run(cases: impl Serialize, more: Value) -> Arc<Run> {
    let base = json!({
        "schema_version": 21, "tenant": "acme", "environment": "staging", "suite": "support",
        "config_hash": "0123456789abcdef", "created_at": "2026-03-02", "redacted": false,
        "projected": false, "target_config": {}, "judge_config": {}, "results": cases,
    });
    Arc::new(Run::from_bytes(with(base, more).to_string().as_bytes()).unwrap())
}

pub fn of_cases(now: impl Serialize, before: impl Serialize) -> Comparison {
    compare(run(now, json!({})), run(before, json!({}))).unwrap()
}

/// Two runs with one steady case, which differ in their other members.
pub fn of_headers(now: Value, before: Value) -> Comparison {
    compare(run([plain("a", 1.0)], now), run([plain("a", 1.0)], before)).unwrap()
}

impl Comparison {
    fn verdict(&self, context: Context) -> GateVerdict<'_> {
        super::verdict(&self.run, Some(self), context)
    }

    fn is_worse(&self) -> bool {
        self.verdict(Context::default()).causes.contains(&super::Cause::Worse)
    }
}

/// The names of the causes for which a comparison gives no answer.
pub fn causes(comparison: &Comparison) -> Vec<String> {
    serde_json::from_value(json!(comparison.verdict(Context::default()).unjudged_causes)).unwrap()
}

pub fn details(comparison: &Comparison) -> Value {
    json!(comparison.details(&Vec::from_iter(0..comparison.deltas().len())))
}

/// For each object of an array, the array of its values at the spaced `keys`.
pub fn columns(objects: &Value, keys: &str) -> Value {
    objects.as_array().unwrap().iter().map(|object| pick(object, keys)).collect()
}

pub fn pick(object: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| object[key].clone()).collect()
}
