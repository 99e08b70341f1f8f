//! One question for each check, over all of its cases: did it get worse, beyond its noise?
//!
//! Every check gets its mean change. One with a gate also gets a row of its own, which then
//! answers for the check's cases, and a row for each of its slices.
//!
//! `budget` says which checks have a gate and `rule` when one is red, from the tests in `shift`
//! and `cases`. `reask` serves a run that is under way.

mod budget;
mod cases;
mod reask;
mod rule;
pub(super) mod shift;
mod statistics;
mod suspect;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::classify::{Decision, Outcome, Step};
use super::row::{At, GateEffect, Role, Row, Scope};
use super::{Comparison, is_strict};
use crate::document::{Case, Num, Run, Verdict};
use crate::json::Text;
use crate::number::steps;
pub(super) use budget::Budget;
pub use reask::{Reasker, estimate};
use rule::{GateResult, Test};
pub(super) use statistics::Sums;

#[derive(Debug, Serialize)]
pub struct Paired {
    pub(super) check: Text,
    /// A slice's ends in `[group=…]`.
    pub(super) assertion_id: Text,
    /// Only for a slice.
    group: Option<Text>,
    /// The ordinary cases that are scored on both sides, but for those `carried_over`.
    cases: u64,
    /// The cases whose result is the baseline's own.
    carried_over: u64,
    pub(super) before: Option<Num>,
    pub(super) after: Option<Num>,
    mean_change: Option<Num>,
    /// The 95% interval of the mean change; none for a single case.
    interval: Option<(Num, Num)>,
    rose: u64,
    fell: u64,
    /// Without a gate, it is red in a way that noise alone would explain.
    looks_like_noise: bool,
    gate: Option<GateResult>,
    slices: Vec<Paired>,
    #[serde(skip)]
    pub(super) sums: Sums,
}

impl Paired {
    /// Where a gate found that the mean moved: (assertion id, group), and the way that it went.
    pub(super) fn shifts(&self) -> impl Iterator<Item = ((&str, Option<&str>), Outcome)> {
        std::iter::once(self).chain(&self.slices).filter_map(|one| {
            let gate = one.gate.as_ref()?;
            let key = (self.assertion_id.as_str(), one.group.as_deref());
            (gate.has_shifted() || gate.outcome == Outcome::Improved).then_some((key, gate.outcome))
        })
    }
}

/// One case of a check, scored on both sides.
#[derive(Clone, Copy)]
struct Pair<'a> {
    row: u32,
    change_steps: i32,
    case_id: &'a str,
    /// The run's verdict, then the baseline's.
    verdicts: [&'a Verdict; 2],
}

impl<'a> Pair<'a> {
    fn row(&self) -> usize {
        self.row as usize
    }

    fn change(&self) -> i64 {
        self.change_steps.into()
    }

    fn samples(&self) -> shift::Samples<'a> {
        samples_of(self.verdicts)
    }
}

/// Where one side's samples are means of a `Repeated` check and the other's are not, the other has
/// a single answer, judged several times. That is one sample.
pub(super) fn samples_of(verdicts: [&Verdict; 2]) -> shift::Samples<'_> {
    let are_means = verdicts.iter().any(|verdict| verdict.sample_means);
    verdicts.map(|verdict| {
        if verdict.sample_means == are_means { verdict.draws() } else { verdict.score.as_slice() }
    })
}

#[derive(Default)]
struct Pairs<'a> {
    sums: Sums,
    /// Kept only under a gate.
    list: Vec<Pair<'a>>,
    carried: u64,
    /// The sum of the carried cases' scores, in millionths.
    carried_steps: i64,
}

impl<'a> Pairs<'a> {
    fn add(&mut self, pair: Pair<'a>, before: i64, is_carried: bool, is_gated: bool) {
        if is_carried {
            self.carried += 1;
            self.carried_steps += before;
            return;
        }
        self.sums.add(before, pair.change());
        if pair.verdicts[0].samples.len() != pair.verdicts[1].samples.len() {
            let ranges = pair.verdicts.map(|verdict| verdict.sample_max.zip(verdict.sample_min));
            ranges.iter().flatten().for_each(|(max, min)| self.sums.allow(steps(max.0 - min.0)));
        }
        if is_gated {
            self.list.push(pair);
        }
    }

    fn summary(&self, check: &str, id: &str, group: Option<&str>) -> Paired {
        let sums = &self.sums;
        let carried_mean = statistics::mean(self.carried_steps, self.carried);
        Paired {
            check: check.into(),
            assertion_id: sliced(id, group),
            group: group.map(Text::from),
            cases: sums.count,
            carried_over: self.carried,
            before: sums.mean_before().or(carried_mean).map(Num::from),
            after: sums.mean_after().or(carried_mean).map(Num::from),
            mean_change: sums.mean_change().map(Num::from),
            interval: sums.interval(),
            rose: sums.rose,
            fell: sums.fell,
            looks_like_noise: false,
            gate: None,
            slices: Vec::new(),
            sums: *sums,
        }
    }
}

/// The rows of one check that are ordinary and scored on both sides.
#[derive(Default)]
struct Check<'a> {
    name: Option<&'a str>,
    is_gated: bool,
    pairs: Pairs<'a>,
    /// By group. Each with the positions of its pairs among the check's.
    slices: HashMap<&'a str, (Pairs<'a>, Vec<usize>)>,
    regressed: bool,
    /// Noise moves scores as far up as down, so a fall that dwarfs every rise is none.
    largest_rise: i64,
    largest_fall: i64,
}

impl Check<'_> {
    fn looks_like_noise(&self) -> bool {
        let sums = &self.pairs.sums;
        self.regressed
            && sums.interval().is_some_and(|(low, high)| low.0 <= 0.0 && 0.0 <= high.0)
            && 2 * sums.rose >= sums.fell
            && 4 * self.largest_rise >= self.largest_fall
    }
}

fn sliced(name: &str, group: Option<&str>) -> Text {
    group.map_or_else(|| name.into(), |group| format!("{name}[group={group}]").into())
}

fn check_name<'a>(run: &'a Run, baseline: &'a Run, id: &'a str) -> &'a str {
    let mut verdicts = run.results.verdicts().chain(baseline.results.verdicts());
    verdicts.find(|verdict| verdict.assertion_id == id).map_or(id, |verdict| &verdict.assertion)
}

/// What a gate's row and rule are called.
pub(super) fn gate_name(run: &Run, baseline: &Run, id: &str) -> Text {
    format!("{}[paired]", check_name(run, baseline, id)).into()
}

/// The rows that a gate answers for, by index.
type RowEffects = Vec<(u32, GateEffect)>;

impl Comparison {
    pub(super) fn judge_checks(&mut self, budget: &Budget) {
        let mut effects = RowEffects::new();
        let checks = self.checks(budget).into_iter();
        let mut paired: Vec<_> =
            checks.map(|(id, check)| self.judge(id, &check, budget, &mut effects)).collect();
        paired.sort_by(|a, b| (&a.check, &a.assertion_id).cmp(&(&b.check, &b.assertion_id)));
        for (row, effect) in effects {
            self.rows[row as usize].gate_effect = Some(effect);
        }
        for check in &paired {
            std::iter::once(check).chain(&check.slices).for_each(|one| self.add_gate_row(one));
        }
        let cases = self.rows.partition_point(|row| row.scope == Scope::Case);
        let mut of_the_run = self.rows.split_off(cases);
        of_the_run.sort_by_key(|row| self.delta_of(row).verdict.assertion_id.clone());
        self.rows.append(&mut of_the_run);
        self.paired = paired;
    }

    fn checks<'a>(&'a self, budget: &'a Budget) -> HashMap<&'a str, Check<'a>> {
        let mut checks: HashMap<&str, Check> = HashMap::default();
        for (id, gated) in &budget.gates {
            let slices = gated.groups.iter().map(|group| (group.as_str(), Default::default()));
            checks
                .insert(id, Check { is_gated: true, slices: slices.collect(), ..Check::default() });
        }
        let baseline_key = self.baseline.key();
        for (row, delta) in self.deltas_as_stored() {
            let Some((now, before)) = delta.now.zip(delta.before) else { continue };
            let Some((after, was)) = now.score.zip(before.score) else { continue };
            if !delta.row.is_ordinary() || delta.row.repeat {
                continue;
            }
            let (was, change) = (steps(was.0), steps(after.0) - steps(was.0));
            let (case_id, verdicts) = (delta.case_id, [now, before]);
            let pair = Pair { row: row as u32, change_steps: change as i32, case_id, verdicts };
            let origin = case_at(&self.run, delta.row.now).carried_from.as_deref();
            // The baseline may itself have taken the result over from an older run. Keys sort by time.
            let is_carried = origin.is_some_and(|origin| {
                origin == baseline_key || (origin < &*baseline_key && now.draws() == before.draws())
            });
            let check = checks.entry(&now.assertion_id).or_default();
            check.name.get_or_insert(&now.assertion);
            check.largest_rise = check.largest_rise.max(change);
            check.largest_fall = check.largest_fall.max(-change);
            check.regressed |= delta.row.outcome() == Outcome::Regressed;
            if !check.slices.is_empty()
                && let Some(group) = &case_at(&self.baseline, delta.row.before).group
                && let Some((slice, _)) = check.slices.get_mut(group.as_str())
            {
                slice.add(pair, was, is_carried, true);
            }
            check.pairs.add(pair, was, is_carried, check.is_gated);
        }
        for Check { pairs, slices, .. } in checks.values_mut() {
            pairs.list.sort_unstable_by_key(Pair::row);
            for (slice, positions) in slices.values_mut() {
                slice.list.sort_unstable_by_key(Pair::row);
                let position = |pair: &Pair| pairs.list.partition_point(|one| one.row < pair.row);
                positions.extend(slice.list.iter().map(position));
            }
        }
        // Only a declared gate is an error for having nothing to pair, and only in a whole run.
        checks.retain(|&id, check| {
            let is_due = !(budget.early || (budget.adaptive && self.run.trial));
            check.name.is_some() || (is_due && budget.gates[id].declared != [false; 2])
        });
        checks
    }

    fn judge(&self, id: &str, check: &Check, budget: &Budget, rows: &mut RowEffects) -> Paired {
        let name = check.name.unwrap_or_else(|| check_name(&self.run, &self.baseline, id));
        let (summary, pairs) = (check.pairs.summary(name, id, None), &check.pairs.list);
        let Some(gated) = budget.gates.get(id) else {
            let looks_like_noise = check.looks_like_noise()
                && !self.baseline.is_for_baseline()
                && !is_strict(&self.run, &self.baseline, id);
            return Paired { looks_like_noise, ..summary };
        };
        let (mut result, mut effects) = Test::new(budget, gated, &check.pairs).of_check();
        pairs.iter().zip(&mut effects).for_each(|(pair, effect)| result.settle(pair, effect));
        let (mut slices, mut shifted_rows) = (Vec::new(), HashSet::default());
        for (&group, (slice, positions)) in &check.slices {
            if slice.sums.count + slice.carried == 0 {
                continue;
            }
            let gate = Test::new(budget, gated, slice).of_slice();
            positions.iter().for_each(|&at| gate.settle(&pairs[at], &mut effects[at]));
            if gate.has_shifted() {
                shifted_rows.extend(slice.list.iter().map(Pair::row));
            }
            slices.push(Paired { gate: Some(gate), ..slice.summary(name, id, Some(group)) });
        }
        slices.sort_by(|a, b| a.group.cmp(&b.group));
        let has_shifted = result.has_shifted();
        if let Some(suspects) = &mut result.suspects {
            suspects.to_ask.retain(|(row, _)| !has_shifted && !shifted_rows.contains(row));
        }
        rows.reserve(pairs.len());
        rows.extend(
            pairs.iter().zip(effects).filter_map(|(pair, effect)| Some((pair.row, effect?))),
        );
        Paired { gate: Some(result), slices, ..summary }
    }

    /// Adds a gate's row, with the two means for scores.
    fn add_gate_row(&mut self, check: &Paired) {
        let Some(gate) = &check.gate else { return };
        let name = sliced(&format!("{}[paired]", check.check), check.group.as_deref());
        let [now, before] = [check.after, check.before].map(|mean| {
            self.means.push(Verdict::derived(name.clone(), check.assertion_id.clone(), mean));
            Some(At::Mean(self.means.len() as u32 - 1))
        });
        self.rows.push(Row {
            now,
            before,
            scope: Scope::Run,
            role: Role::default(),
            decision: Decision::new(gate.outcome, Step::Gate),
            gate_effect: None,
            repeat: false,
            unpaired: false,
            expectation_edited: false,
            dropped: false,
            out_of_band: false,
            contradicts: false,
        });
    }
}

fn case_at(run: &Run, at: Option<At>) -> &Case {
    let Some(At::Case(case, _)) = at else { unreachable!("a pair has a case on both sides") };
    &run.results[case as usize]
}
