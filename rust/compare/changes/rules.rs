//! The rules that each run was judged by, read back from its verdicts.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::Serialize;

use super::Change;
use crate::compare::pair::{Order, merge};
use crate::compare::paired::gate_name;
use crate::compare::row::Scope;
use crate::document::{Gate, Num, Run, Verdict, split_group};
use crate::json::{Text, Value};

#[derive(Clone, Debug, Serialize)]
pub struct RuleDelta {
    rule: Text,
    assertion_id: Text,
    scope: Scope,
    outcome: Change,
    direction: &'static str,
    field: &'static str,
    expansion: &'static str,
    before: Value,
    after: Value,
}

const LOOSENED: &str = "loosened";
const TIGHTENED: &str = "tightened";

impl RuleDelta {
    fn new(rule: &str, assertion_id: &str, scope: Scope, outcome: Change) -> Self {
        let direction = match outcome {
            Change::New => TIGHTENED,
            Change::Missing => LOOSENED,
            _ => "",
        };
        let (before, after) = (Value::Null, Value::Null);
        Self {
            rule: rule.into(),
            assertion_id: assertion_id.into(),
            scope,
            outcome,
            direction,
            field: "",
            expansion: "",
            before,
            after,
        }
    }

    /// This rule's row for a field whose value changed.
    fn changed(&self, field: &'static str, after: Value, before: Value, is_looser: bool) -> Self {
        let direction = if is_looser { LOOSENED } else { TIGHTENED };
        Self { outcome: Change::Changed, direction, field, before, after, ..self.clone() }
    }

    fn unknown(&self, field: &'static str, after: Value, before: Value) -> Self {
        Self { outcome: Change::Unknown, field, before, after, ..self.clone() }
    }

    /// The row, if any, for a field that both sides' verdicts may have established.
    fn field<T: Copy + PartialEq + Into<Value>>(
        &self,
        field: &'static str,
        now: Stated<T>,
        before: Stated<T>,
        is_looser: fn(&T, &T) -> bool,
    ) -> Option<Self> {
        match (now.one(), before.one()) {
            (now, before) if now == before => None,
            (Some(now), Some(before)) => {
                Some(self.changed(field, now.into(), before.into(), is_looser(&now, &before)))
            }
            (now, before) => Some(self.unknown(field, now.into(), before.into())),
        }
    }
}

/// What the verdicts of one rule say of one of its fields.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stated<T> {
    #[default]
    Nothing,
    One(T),
    Several,
}

impl<T: Copy + PartialEq> Stated<T> {
    fn add(&mut self, value: T) {
        *self = if *self == Self::Nothing || *self == Self::One(value) {
            Self::One(value)
        } else {
            Self::Several
        };
    }

    fn one(self) -> Option<T> {
        if let Self::One(value) = self { Some(value) } else { None }
    }
}

#[derive(Clone, Copy, Default)]
struct Rule<'a> {
    name: &'a str,
    threshold: Stated<f64>,
    tolerance: Stated<f64>,
    samples: Stated<i64>,
    width: Stated<Option<f64>>,
}

impl Rule<'_> {
    fn add(&mut self, verdict: &Verdict, same_config: bool) {
        self.threshold.add(verdict.threshold.0);
        self.tolerance.add(verdict.tolerance.0);
        self.width.add(verdict.floor_standard_errors.map(|Num(width)| width));
        // Sampling is in `config_hash`. Under one hash, the `samples` in the metadata of a verdict
        // that was not sampled is the check's own.
        let is_own = same_config && !verdict.sampled() && !verdict.errored();
        let asked = verdict.metadata.int("samples").filter(|_| !is_own);
        if let Some(samples) = asked.or((!verdict.errored()).then_some(1)) {
            self.samples.add(samples);
        }
    }

    fn deltas(self, before: Self, row: &RuleDelta) -> [Option<RuleDelta>; 4] {
        let mut samples = row.field("samples", self.samples, before.samples, i64::lt);
        if let Some(samples) = samples.as_mut().filter(|_| row.scope == Scope::Run) {
            samples.direction = "";
        }
        let width = "floor_standard_errors";
        [
            row.field("threshold", self.threshold, before.threshold, f64::lt),
            row.field("tolerance", self.tolerance, before.tolerance, f64::gt),
            samples,
            match self.width.one().and(before.width.one()) {
                None => Some(row.unknown(width, Value::Null, Value::Null)),
                Some(_) => row.field(width, self.width, before.width, Option::gt),
            },
        ]
    }
}

type Key<'a> = (Scope, &'a str, u32);

fn rules(run: &Run, same_config: bool) -> Vec<(Key<'_>, Rule<'_>)> {
    let mut rules = Vec::new();
    let mut index: BTreeMap<Key, usize> = BTreeMap::new();
    let mut order = Order::default();
    // The rule of each verdict in `order`, looked up again only when the ids change.
    let mut in_order = Vec::new();
    let lists = run.results.iter().map(|case| (Scope::Case, &*case.verdicts));
    for (scope, verdicts) in lists.chain([(Scope::Run, &*run.aggregate)]) {
        if order.follow(verdicts) || scope == Scope::Run {
            in_order.clear();
            in_order.extend(order.iter().map(|slot| {
                *index.entry((scope, &slot.verdict.assertion_id, slot.occurrence)).or_insert_with(
                    || {
                        rules.push(Rule { name: &slot.verdict.assertion, ..Rule::default() });
                        rules.len() - 1
                    },
                )
            }));
        }
        order
            .iter()
            .zip(&in_order)
            .for_each(|(slot, &rule)| rules[rule].add(slot.verdict, same_config));
    }
    index.into_iter().map(|(key, rule)| (key, rules[rule])).collect()
}

pub fn deltas(run: &Run, baseline: &Run) -> Vec<RuleDelta> {
    let same_config = run.config_hash == baseline.config_hash;
    let (mut now, mut before) =
        rayon::join(|| rules(run, same_config), || rules(baseline, same_config));
    // The samples of a run for a baseline are not the suite's setting.
    if run.is_for_baseline() || baseline.is_for_baseline() {
        now.iter_mut().chain(&mut before).for_each(|(_, rule)| rule.samples = Stated::Nothing);
    }
    let sampled = now.iter().chain(&before).any(|(_, rule)| rule.samples.one() > Some(1));
    let families: HashSet<&str> =
        before.iter().filter_map(|(_, rule)| Some(split_group(rule.name)?.0)).collect();
    // A run in which no case was judged says nothing of the rules for cases.
    if [&now, &before].iter().any(|side| side.first().is_none_or(|(key, _)| key.0 != Scope::Case)) {
        now.retain(|(key, _)| key.0 == Scope::Run);
        before.retain(|(key, _)| key.0 == Scope::Run);
    }
    let mut deltas = Vec::new();
    for (now, before) in merge(now, before, |a, b| a.0.cmp(&b.0)) {
        let ((scope, id, _), rule) = now.or(before).expect("a pair has a side");
        let mut row =
            RuleDelta::new(rule.name, id, scope, Change::between(now, before, |_, _| true));
        if let Some((_, was)) = now.and(before) {
            deltas.extend(rule.deltas(was, &row).into_iter().flatten());
            continue;
        }
        if let Some((family, _)) =
            split_group(rule.name).filter(|_| scope == Scope::Run && before.is_none())
        {
            row.expansion = if families.contains(family) { "new_group" } else { "now_grouped" };
        }
        deltas.push(row);
    }
    gate_deltas(run, baseline, &mut deltas);
    // The agreement that samples need is in the hash, but in no verdict.
    if sampled && !same_config {
        deltas.push(RuleDelta::new("min_agreement", "", Scope::Run, Change::Unknown));
    }
    deltas
}

fn gate_deltas(run: &Run, baseline: &Run, deltas: &mut Vec<RuleDelta>) {
    for (now, before) in
        merge(&run.gates, &baseline.gates, |a, b| a.assertion_id.cmp(&b.assertion_id))
    {
        let id = &now.or(before).expect("a pair has a side").assertion_id;
        let row = RuleDelta::new(
            &gate_name(run, baseline, id),
            id,
            Scope::Run,
            Change::between(now, before, |_, _| true),
        );
        let Some((now, before)) = now.zip(before) else {
            deltas.push(row);
            continue;
        };
        let limit = |gate: &Gate| Stated::One(gate.max_case_drop);
        let fields = [
            row.field("alpha", Stated::One(now.alpha), Stated::One(before.alpha), f64::lt),
            row.field("min_drop", Stated::One(now.min_drop), Stated::One(before.min_drop), f64::gt),
            row.field("max_case_drop", limit(now), limit(before), |now, was| {
                now.unwrap_or(f64::INFINITY) > was.unwrap_or(f64::INFINITY)
            }),
        ];
        deltas.extend(fields.into_iter().flatten());
    }
}
