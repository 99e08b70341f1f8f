//! One question for each check, over all of its cases: did it get worse, beyond its noise?
//!
//! Every check gets its mean change. One with a gate also gets a row of its own, which then
//! answers for the check's cases.

mod rule;
mod statistics;

use foldhash::HashMap;
use serde::Serialize;

use super::Comparison;
use super::classify::{Decision, Outcome, Step};
use super::pair::merge;
use super::row::{At, Role, Row, Scope};
use crate::document::{Gate, Num, Run, Verdict};
use crate::json::Text;
use rule::{GateResult, Pair};
use statistics::Sums;

#[derive(Debug, Serialize)]
pub struct Paired {
    check: Text,
    assertion_id: Text,
    /// The ordinary cases that are scored on both sides.
    cases: u64,
    before: Option<Num>,
    after: Option<Num>,
    mean_change: Option<Num>,
    /// The 95% interval of the mean change; none for a single case.
    interval: Option<(Num, Num)>,
    rose: u64,
    fell: u64,
    /// Without a gate, it is red in a way that noise alone would explain.
    looks_like_noise: bool,
    gate: Option<GateResult>,
}

/// The rows of one check that are ordinary and scored on both sides.
#[derive(Default)]
struct Check<'a> {
    name: Option<&'a str>,
    /// As the run and the baseline declare it.
    gates: [Option<&'a Gate>; 2],
    sums: Sums,
    regressed: bool,
    /// Noise moves scores as far up as down, so a fall that dwarfs every rise is none.
    largest_rise: i64,
    largest_fall: i64,
    /// Kept only under a gate.
    pairs: Vec<Pair<'a>>,
}

impl Check<'_> {
    fn is_gated(&self) -> bool {
        self.gates != [None, None]
    }
}

fn check_name<'a>(run: &'a Run, baseline: &'a Run, id: &'a str) -> &'a str {
    let mut verdicts = run.results.verdicts().chain(baseline.results.verdicts());
    verdicts.find(|verdict| verdict.assertion_id == id).map_or(id, |verdict| &verdict.assertion)
}

/// What a gate's row and rule are called.
pub(super) fn gate_name(run: &Run, baseline: &Run, id: &str) -> Text {
    format!("{}[paired]", check_name(run, baseline, id)).into()
}

impl Comparison {
    pub(super) fn judge_checks(&mut self) {
        let mut paired: Vec<Paired> =
            self.checks().into_iter().map(|(id, check)| self.summarise(id, &check)).collect();
        paired.sort_by(|a, b| (&a.check, &a.assertion_id).cmp(&(&b.check, &b.assertion_id)));
        for check in &mut paired {
            let Some(result) = &mut check.gate else { continue };
            for (row, gate_effect) in std::mem::take(&mut result.rows) {
                self.rows[row].gate_effect = Some(gate_effect);
            }
            self.add_gate_row(&check.assertion_id, [check.after, check.before], result.outcome);
        }
        self.paired = paired;
    }

    fn checks(&self) -> HashMap<&str, Check<'_>> {
        let mut checks: HashMap<&str, Check> = HashMap::default();
        for (now, before) in
            merge(&self.run.gates, &self.baseline.gates, |a, b| a.assertion_id.cmp(&b.assertion_id))
        {
            let id = &now.or(before).expect("a pair has a side").assertion_id;
            checks.insert(id, Check { gates: [now, before], ..Check::default() });
        }
        for (row, delta) in self
            .deltas()
            .enumerate()
            .filter(|(_, delta)| delta.row.is_ordinary() && !delta.row.repeat)
        {
            let Some(pair) = Pair::of(row, delta) else { continue };
            let check = checks.entry(&delta.verdict.assertion_id).or_default();
            check.name.get_or_insert(&delta.verdict.assertion);
            check.sums.add(pair.before_steps, pair.change_steps);
            check.largest_rise = check.largest_rise.max(pair.change_steps);
            check.largest_fall = check.largest_fall.max(-pair.change_steps);
            check.regressed |= delta.row.outcome() == Outcome::Regressed;
            if check.is_gated() {
                check.pairs.push(pair);
            }
        }
        checks
    }

    fn summarise(&self, id: &str, check: &Check) -> Paired {
        let sums = &check.sums;
        let interval = sums.interval();
        let spans_zero = interval.is_some_and(|(low, high)| low.0 <= 0.0 && 0.0 <= high.0);
        Paired {
            check: check.name.unwrap_or_else(|| check_name(&self.run, &self.baseline, id)).into(),
            assertion_id: id.into(),
            cases: sums.count,
            before: sums.mean_before().map(Num::from),
            after: sums.mean_after().map(Num::from),
            mean_change: sums.mean_change().map(Num::from),
            interval,
            rose: sums.rose,
            fell: sums.fell,
            looks_like_noise: !check.is_gated()
                && check.regressed
                && spans_zero
                && 2 * sums.rose >= sums.fell
                && 4 * check.largest_rise >= check.largest_fall,
            gate: GateResult::of(check.gates, sums, &check.pairs),
        }
    }

    /// Files a gate's row among the aggregates', with the two means for scores.
    fn add_gate_row(&mut self, id: &Text, means: [Option<Num>; 2], outcome: Outcome) {
        let name = gate_name(&self.run, &self.baseline, id);
        let [now, before] = means.map(|mean| {
            self.means.push(Verdict::derived(name.clone(), id.clone(), mean));
            Some(At::Mean(self.means.len() as u32 - 1))
        });
        let at = self.rows.partition_point(|row| {
            row.scope == Scope::Case || self.delta_of(row).verdict.assertion_id <= *id
        });
        let row = Row {
            now,
            before,
            scope: Scope::Run,
            role: Role::default(),
            decision: Decision::new(outcome, Step::Gate),
            gate_effect: None,
            repeat: false,
            unpaired: false,
            expectation_edited: false,
            dropped: false,
            out_of_band: false,
        };
        self.rows.insert(at, row);
    }
}
