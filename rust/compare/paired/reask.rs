//! What an adaptive run asks again, in what order, and when it may stop.
//!
//! The suspects come from `compare` itself, once for each batch of cases. Between two batches
//! each is only followed through its re-asks.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;
use statrs::function::factorial::binomial;

use super::budget::Budget;
use super::suspect::{Confirmations, Cutoff, FEWEST_SAMPLES, Standing, Suspect, is_noisy};
use crate::compare::{Comparison, compare};
use crate::document::{Num, Run};
use crate::error::Result;
use crate::json::Text;
use crate::number::steps;

/// A check with this many confirmed cases is red enough.
const ENOUGH_CONFIRMED: usize = 5;
/// Noise seldom survives this many re-asks, so from then on few calls are wasted by asking ahead.
const LIKELY_BROKEN: usize = 6;

struct Open {
    assertion_id: Text,
    suspect: Suspect,
    in_flight: usize,
}

/// A case's id, and the ids of the checks to apply to one more answer.
pub type Reask = (Text, Vec<Text>);
type Scores = HashMap<Text, Vec<Option<Num>>>;

pub struct Reasker {
    baseline: Arc<Run>,
    fail_fast: bool,
    batches: Vec<Arc<Run>>,
    /// By case, then by check.
    recorded: HashMap<Text, Scores>,
    /// The cases with open suspects by rank, the largest fall first.
    queue: BTreeMap<usize, (Text, Vec<Open>)>,
    ranks: HashMap<Text, usize>,
    confirmed: HashMap<Text, usize>,
    is_red: bool,
}

impl Reasker {
    pub fn new(baseline: Arc<Run>, fail_fast: bool) -> Self {
        let (batches, recorded, queue, ranks, confirmed) = Default::default();
        Self { baseline, fail_fast, batches, recorded, queue, ranks, confirmed, is_red: false }
    }

    /// Takes the first samples of further cases. Unless they are the `last`, it is an early look.
    pub fn add(&mut self, batches: Vec<Arc<Run>>, last: bool) -> Result<()> {
        self.batches.extend(batches);
        let Some(header) = self.batches.last() else { return Ok(()) };
        let cases: Vec<_> = self.batches.iter().flat_map(|run| run.results.to_vec()).collect();
        let mut run = Run::clone(header);
        (run.results, run.aggregate) = (Arc::new(cases.into()), Vec::new());
        let run = self.recorded_in(run, !last);
        self.follow(&compare(Arc::new(run), Arc::clone(&self.baseline))?);
        Ok(())
    }

    fn follow(&mut self, comparison: &Comparison) {
        self.is_red = comparison.tally.counts.regressed > 0
            || comparison.run.contradictions().next().is_some();
        (self.queue, self.ranks, self.confirmed) = Default::default();
        let mut suspects = Vec::new();
        for check in &comparison.paired {
            let Some(cases) = check.gate.as_ref().and_then(|gate| gate.suspects.as_ref()) else {
                continue;
            };
            self.confirmed.insert(check.assertion_id.clone(), cases.confirmed.count);
            if cases.confirmed.count < ENOUGH_CONFIRMED {
                suspects.extend(&cases.to_ask);
            }
        }
        let delta = |row| comparison.delta(row).expect("it is a row of this comparison");
        suspects.sort_by_cached_key(|&(row, _)| (delta(row).change().map(|d| steps(d.0)), row));
        for (row, suspect) in suspects {
            let (case_id, id) = (delta(row).case_id, &delta(row).verdict.assertion_id);
            let scores = self.recorded.get(case_id).and_then(|scores| scores.get(id));
            if scores.is_some_and(|scores| scores.contains(&None)) {
                continue;
            }
            let next = self.ranks.len();
            let rank = *self.ranks.entry(case_id.into()).or_insert(next);
            let (_, open) = self.queue.entry(rank).or_insert_with(|| (case_id.into(), Vec::new()));
            open.push(Open { assertion_id: id.clone(), suspect, in_flight: 0 });
        }
    }

    /// Up to `limit` re-asks, which are in flight until they are recorded.
    pub fn take(&mut self, limit: usize) -> Vec<Reask> {
        let limit = if self.should_stop() { 0 } else { limit };
        let (mut asks, mut broken) = (Vec::new(), self.confirmed.clone());
        for (case_id, suspects) in self.queue.values_mut() {
            let (start, room) = (asks.len(), limit - asks.len());
            if room == 0 {
                break;
            }
            for Open { assertion_id, suspect, in_flight } in suspects {
                let broken = broken.get_mut(assertion_id).expect("every check has a count");
                if *broken >= ENOUGH_CONFIRMED {
                    continue;
                }
                let is_likely = suspect.reasked >= LIKELY_BROKEN;
                *broken += usize::from(is_likely);
                let at_once = if is_likely { suspect.remaining.min(suspect.reasked) } else { 1 };
                let more = at_once.saturating_sub(*in_flight).min(room);
                *in_flight += more;
                asks.resize(asks.len().max(start + more), (case_id.clone(), Vec::new()));
                asks[start..start + more]
                    .iter_mut()
                    .for_each(|ask| ask.1.push(assertion_id.clone()));
            }
        }
        asks
    }

    /// One check's score on one re-ask. An error leaves its suspect open, and ends its re-asks.
    pub fn record(&mut self, case_id: &str, id: &str, score: Option<Num>) {
        self.recorded.entry(case_id.into()).or_default().entry(id.into()).or_default().push(score);
        let Some(rank) = self.ranks.get(case_id) else { return };
        let Some((_, suspects)) = self.queue.get_mut(rank) else { return };
        let Some(at) = suspects.iter().position(|open| open.assertion_id == id) else { return };
        let open = &mut suspects[at];
        open.in_flight = open.in_flight.saturating_sub(1);
        score.inspect(|&score| open.suspect.record(score));
        let standing = open.suspect.standing();
        if score.is_none() || standing != Standing::Open {
            suspects.remove(at);
        }
        if suspects.is_empty() {
            self.queue.remove(rank);
        }
        if standing == Standing::Confirmed {
            self.confirm(id);
        }
    }

    fn confirm(&mut self, id: &str) {
        self.is_red = true;
        let count = self.confirmed.entry(id.into()).or_default();
        *count += 1;
        if *count == ENOUGH_CONFIRMED {
            self.queue.retain(|_, (_, suspects)| {
                suspects.retain(|open| open.assertion_id != id);
                !suspects.is_empty()
            });
        }
    }

    pub fn should_stop(&self) -> bool {
        self.fail_fast && self.is_red
    }

    /// How many cases are still to be asked again.
    pub fn open(&self) -> usize {
        if self.should_stop() { 0 } else { self.queue.len() }
    }

    /// The re-asks of the cases that are open.
    pub fn estimate(&self) -> Estimate<'_> {
        let (mut estimate, mut fewest) = (Estimate::default(), usize::MAX);
        for (_, suspects) in self.queue.values().take(self.open()) {
            let (mut expected, mut most) = (0.0, 0);
            for Open { assertion_id, suspect, .. } in suspects {
                let calls = estimate.checks.entry(assertion_id).or_default();
                calls.expected += suspect.expected_reasks();
                calls.most += suspect.remaining;
                expected = suspect.expected_reasks().max(expected);
                (most, fewest) = (most.max(suspect.remaining), fewest.min(suspect.remaining));
            }
            estimate.target.expected += expected;
            estimate.target.most += most;
        }
        Estimate { to_confirm: fewest.min(estimate.target.most), ..estimate }
    }

    /// `run` with the recorded scores after the re-asks that it already holds.
    pub fn recorded_in(&self, mut run: Run, stopped_early: bool) -> Run {
        if stopped_early {
            run.adaptive.get_or_insert_default().stopped_early = true;
        }
        for (case_id, scores) in &self.recorded {
            let Some(at) = run.results.position(case_id) else { continue };
            for verdict in Arc::make_mut(&mut run.results).verdicts_mut(at) {
                if let Some(scores) = scores.get(&verdict.assertion_id) {
                    verdict.reasks = [&verdict.reasks[..], scores].concat().into();
                }
            }
        }
        run
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Calls {
    /// If nothing changed.
    expected: f64,
    /// If every case were cleared only by its last re-ask.
    most: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Estimate<'a> {
    target: Calls,
    checks: BTreeMap<&'a str, Calls>,
    to_confirm: usize,
}

/// The re-asks of a run with this header, which takes `first` samples of each of the cases `ids`.
pub fn estimate<'a>(run: &Run, baseline: &'a Run, ids: &[&str], first: usize) -> Estimate<'a> {
    let (budget, mut estimate) = (Budget::of(run, baseline), Estimate::default());
    let gates = budget.gates.iter().filter(|(_, gated)| budget.adaptive && !gated.strict);
    let mut confirmations: HashMap<&str, _> = gates
        .map(|(id, gated)| (id.as_str(), Confirmations::new(gated.alpha(), budget.verdicts)))
        .collect();
    let mut known = HashMap::default();
    let mut expected = |samples, checks| {
        *known.entry((samples, checks)).or_insert_with(|| expected_reasks(samples, first, checks))
    };
    let mut fewest = None;
    let cases = baseline.results.find_all(ids.iter().copied()).flatten();
    for case in cases.filter(|case| case.is_subject()) {
        let (mut samples, mut noisy, mut most) = (0, 0, 0);
        for verdict in case.verdicts.iter().filter(|v| v.samples.len() >= FEWEST_SAMPLES) {
            let Some(of_check) = confirmations.get_mut(&*verdict.assertion_id) else { continue };
            let needed = of_check.needed(Cutoff::of(&verdict.samples, [verdict; 2]));
            let reasks = needed.saturating_sub(first);
            let calls = estimate.checks.entry(&verdict.assertion_id).or_default();
            calls.most += reasks;
            most = most.max(reasks);
            fewest = Some(reasks.min(fewest.unwrap_or(reasks)));
            if is_noisy(verdict) {
                (samples, noisy) = (verdict.samples.len(), noisy + 1);
                calls.expected += expected(samples, 1);
            }
        }
        estimate.target.most += most;
        estimate.target.expected += expected(samples, noisy);
    }
    Estimate { to_confirm: fewest.unwrap_or(0), ..estimate }
}

/// A case is asked once more as long as any of its noisy `checks` has only been worse.
fn expected_reasks(samples: usize, first: usize, checks: i32) -> f64 {
    let all_worse = |streak: usize| 1.0 / binomial((samples + streak) as u64, streak as u64);
    (first..first + 100).map(|streak| 1.0 - (1.0 - all_worse(streak)).powi(checks)).sum()
}
