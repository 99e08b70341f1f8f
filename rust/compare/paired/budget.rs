//! Which checks and slices have a gate, and so share the one allowance for false alarms.
//!
//! They are counted in the whole baseline, so that neither a change nor a trial can move them.
//!
//! The allowance `alpha` is spent once for the suite: half on shifts, two fifths on single cases
//! and a tenth on early looks. With G gated checks and slices, a shift is tested at `alpha`/2G, and
//! an early look of `--fail-fast` at `alpha`/50G. An early look also needs the whole 95% interval
//! of the change to reach `min_drop`.

use foldhash::HashMap;

use crate::compare::is_strict;
use crate::document::{Gate, Num, Run};
use crate::json::Text;

#[derive(Debug)]
pub struct Gated {
    /// The run's parameters, then the baseline's. The gate is red if it is under either.
    pub sides: [Gate; 2],
    pub declared: [bool; 2],
    /// Its cases are never excused.
    pub strict: bool,
    /// The groups that get a shift test of their own.
    pub groups: Vec<Text>,
}

impl Gated {
    /// The greater `alpha` confirms a case sooner.
    pub fn alpha(&self) -> f64 {
        self.sides[0].alpha.max(self.sides[1].alpha)
    }
}

#[derive(Debug, Default)]
pub struct Budget {
    /// Suspects are asked again, and every check has a gate.
    pub adaptive: bool,
    /// The run stopped early, so its shift is tested as an early look.
    pub early: bool,
    /// By assertion id.
    pub gates: HashMap<Text, Gated>,
    /// The gated checks and slices.
    pub tests: usize,
    /// The ordinary scored verdicts of the gated checks.
    pub verdicts: usize,
}

/// What a document holds of one check.
#[derive(Default)]
struct Census<'a> {
    verdicts: usize,
    tolerance: Num,
    /// For each group, 1 over the least p that its cases could give.
    groups: HashMap<&'a str, f64>,
}

fn census(run: &Run, adaptive: bool) -> HashMap<&str, Census<'_>> {
    let mut checks: HashMap<&str, Census> = HashMap::default();
    for case in run.results.iter().filter(|case| case.is_subject()) {
        for verdict in case.verdicts.iter().filter(|verdict| !verdict.errored()) {
            let check = checks.entry(&verdict.assertion_id).or_default();
            check.verdicts += 1;
            check.tolerance = Num(check.tolerance.0.max(verdict.tolerance.0));
            if let Some(group) = &case.group {
                let values = if adaptive { verdict.draws().len() + 1 } else { 2 };
                *check.groups.entry(group).or_insert(1.0) *= values as f64;
            }
        }
    }
    checks
}

fn declared<'a>(gates: &'a [Gate], id: &str) -> Option<&'a Gate> {
    gates.iter().find(|gate| gate.assertion_id == id)
}

impl Budget {
    pub fn of(run: &Run, baseline: &Run) -> Self {
        let adaptive =
            baseline.is_for_baseline() && run.adaptive.is_some() && run.rejudged_from.is_none();
        let mut budget = Self { adaptive, early: run.stopped_early(), ..Self::default() };
        let (now, before): (&[Gate], &[Gate]) = match (run.trial, adaptive) {
            (true, true) if run.gates.is_empty() => (&baseline.gates, &baseline.gates),
            (true, false) => (&run.gates, &[]),
            _ => (&run.gates, &baseline.gates),
        };
        if !adaptive && now.is_empty() && before.is_empty() {
            return budget;
        }
        let checks = census(baseline, adaptive);
        let scored = run.results.iter().filter(|case| case.is_subject() && case.is_scored());
        let verdicts = scored.flat_map(|case| &case.verdicts);
        let ids = now.iter().chain(before).map(|gate| gate.assertion_id.as_str());
        for id in ids.chain(checks.keys().copied().filter(|_| adaptive)) {
            let gates = [declared(now, id), declared(before, id)];
            let was = checks.get(id).map_or(Num(0.0), |check| check.tolerance);
            let own = verdicts.clone().find(|verdict| verdict.assertion_id == id);
            let tolerances = [own.map_or(was, |verdict| verdict.tolerance), was];
            let side = |side: usize| {
                let gate = gates[side].or(gates[1 - side].filter(|_| !adaptive));
                gate.cloned().unwrap_or_else(|| Gate::by_default(id, tolerances[side]))
            };
            let gated = Gated {
                sides: [0, 1].map(side),
                declared: gates.map(|gate| gate.is_some()),
                strict: is_strict(run, baseline, id),
                groups: Vec::new(),
            };
            budget.gates.insert(id.into(), gated);
        }
        // A gate that the run adds takes nothing from those of the baseline.
        budget.count(&checks, |gated| adaptive || before.is_empty() || gated.declared[1]);
        budget
    }

    fn count(&mut self, checks: &HashMap<&str, Census>, counts: impl Fn(&Gated) -> bool) {
        // Each slice, after the number of tests among which it could still fire.
        let mut slices = Vec::new();
        for (&id, check) in checks {
            let Some(gated) = self.gates.get(id).filter(|gated| counts(gated)) else { continue };
            self.tests += 1;
            self.verdicts += check.verdicts;
            let level = gated.sides[1].alpha / 2.0;
            slices.extend(check.groups.iter().map(|(&group, odds)| (odds * level, id, group)));
        }
        slices.sort_by(|a, b| b.0.total_cmp(&a.0));
        // Slices of one size go together, so that no name decides which of them are tested.
        for equals in slices.chunk_by(|a, b| a.0 == b.0) {
            if equals[0].0 < (self.tests + equals.len()) as f64 {
                break;
            }
            self.tests += equals.len();
            for &(_, id, group) in equals {
                self.gates.get_mut(id).expect("it was counted").groups.push(group.into());
            }
        }
    }

    /// What p may be at most, for a shift or for breaks. Five early looks share a tenth of `alpha`.
    pub fn level(&self, gate: &Gate) -> f64 {
        gate.alpha / if self.early { 50.0 } else { 2.0 } / self.tests.max(1) as f64
    }
}
