//! The findings for `explain`'s text. Many share all their figures, and are worded only once.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{Finding, Kind, Subject};
use crate::compare::{Concern, Delta, GateEffect, Scope, Step};
use crate::document::{Num, is_default};
use crate::json;
use crate::number::steps;

/// What the sentence about a finding rests on: the fields of `digline.core.reasons.FindingFacts`.
#[derive(Serialize)]
struct FindingFacts<'a> {
    kind: Kind,
    scope: Scope,
    before: Option<Num>,
    after: Option<Num>,
    delta: Option<Num>,
    /// The threshold and the tolerance.
    limits: Option<(Num, Num)>,
    #[serde(flatten)]
    noise: Option<Noise>,
    #[serde(flatten)]
    decided: Option<Decided<'a>>,
}

#[derive(Serialize)]
struct Noise {
    noise_min: Num,
    noise_max: Num,
    noise_samples: usize,
}

#[derive(Serialize)]
struct Decided<'a> {
    step: Step,
    concern: Concern,
    #[serde(skip_serializing_if = "Option::is_none")]
    gate_effect: Option<GateEffect>,
    #[serde(skip_serializing_if = "is_default")]
    times_worse: usize,
    by_baseline_limits: bool,
    /// The numbers of cases before and now, where they keep the scores from comparing.
    #[serde(skip_serializing_if = "Option::is_none")]
    denominators: Option<[i64; 2]>,
    /// The id of the check whose gate this row is.
    #[serde(skip_serializing_if = "Option::is_none")]
    gate: Option<&'a str>,
}

impl<'a> FindingFacts<'a> {
    fn of(finding: Finding<'a>) -> Self {
        let fact = finding.fact();
        Self {
            kind: finding.kind,
            scope: fact.scope,
            before: fact.before,
            after: fact.after,
            delta: fact.delta,
            limits: finding.limits().map(|limits| (limits.threshold, limits.tolerance)),
            noise: fact.noise_min.zip(fact.noise_max).map(|(noise_min, noise_max)| Noise {
                noise_min,
                noise_max,
                noise_samples: fact.noise_samples,
            }),
            decided: match finding.subject {
                Subject::Row(delta) => Some(Decided::of(delta)),
                _ => None,
            },
        }
    }
}

impl<'a> Decided<'a> {
    fn of(delta: Delta<'a>) -> Self {
        let decision = delta.row.decision;
        Self {
            step: decision.step,
            concern: delta.concern(),
            gate_effect: delta.row.gate_effect,
            times_worse: delta.times_worse(),
            by_baseline_limits: delta.by_baseline_limits(),
            denominators: delta.denominators(),
            gate: (decision.step == Step::Gate).then_some(&delta.verdict.assertion_id),
        }
    }
}

/// `[distinct facts, lines]` as JSON. A line is a case id, a check and the index of its facts.
///
/// Lines are by kind; within a kind gates come first, then the largest moves.
pub fn outline(mut findings: Vec<Finding>) -> String {
    findings.sort_by_cached_key(|finding| {
        let (change, rank) = match finding.subject {
            Subject::Row(delta) => (delta.change(), delta.row.rank()),
            _ => (None, Default::default()),
        };
        (finding.kind, rank, Reverse(change.map_or(0, |change| steps(change.0).abs())))
    });
    let (mut indices, mut distinct) = (HashMap::default(), Vec::<Box<RawValue>>::new());
    let mut lines = Vec::with_capacity(findings.len());
    for finding in findings {
        let facts =
            serde_json::value::to_raw_value(&FindingFacts::of(finding)).expect("keys are strings");
        let index = *indices.entry(facts.get().to_owned()).or_insert_with(|| {
            distinct.push(facts);
            distinct.len() - 1
        });
        lines.push((finding.case_id, finding.verdict().map(|verdict| &verdict.assertion), index));
    }
    json::compact(&(distinct, lines))
}
