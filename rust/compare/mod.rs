//! Did anything get worse? The answer comes from two documents and nothing else.
//!
//! `pair` lines the verdicts up, `classify` decides each row, `paired` judges each check over all
//! of its cases, and `tally` counts. `changes` says what else differs between the two runs.
//! `verdict` makes the exit code of it all.

mod changes;
mod classify;
mod delta;
mod denominator;
mod diff;
mod exit_code;
mod noise;
mod overview;
mod pair;
mod paired;
mod row;
mod shape;
mod tally;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::Serialize;

pub use changes::Changes;
pub use classify::{Outcome, Step};
pub use delta::{Delta, Interval};
pub use diff::CheckDifference;
pub use exit_code::{Cause, Context, GateVerdict, exit_code, verdict};
pub use overview::{Half, WorstCase, with_edits_joined};
pub use paired::{Reasker, estimate};
pub use row::{Concern, GateEffect, Scope};
pub use tally::Tally;

use crate::document::{Run, Verdict};
use crate::error::{Error, Result};
use crate::parallel::on_threads;
use paired::{Budget, Paired};
use row::{At, Row};

pub struct Comparison {
    pub run: Arc<Run>,
    pub baseline: Arc<Run>,
    pub changes: Changes,
    /// Each check's mean change over its cases, and what its gate made of it.
    pub paired: Vec<Paired>,
    pub tally: Tally,
    rows: Vec<Row>,
    /// The indices of the cases' rows, in the order of the run's cases.
    as_stored: Vec<u32>,
    /// The means that the rows of paired gates show in place of verdicts.
    means: Vec<Verdict>,
}

/// All of a comparison but its rows.
#[derive(Serialize)]
pub struct Summary<'a> {
    #[serde(flatten)]
    tally: &'a Tally,
    #[serde(flatten)]
    changes: &'a Changes,
    paired: &'a [Paired],
}

pub fn compare(run: Arc<Run>, baseline: Arc<Run>) -> Result<Comparison> {
    if run.tenant != baseline.tenant {
        return Err(Error::DifferentTenants {
            run: run.tenant.clone(),
            baseline: baseline.tenant.clone(),
        });
    }
    if run.projected != baseline.projected {
        return Err(Error::DifferentRegimes {
            projected: if run.projected { "run" } else { "baseline" },
        });
    }
    let whole = Arc::clone(&baseline);
    let baseline = if run.is_partial() { Arc::new(whole.narrowed_to(&run)) } else { baseline };
    // A checksum tells that an expectation was edited, but not which, so that all of them count.
    let any_edited = whole.expects_as(&run) == Some(false);
    let ((rows, as_stored), (mut changes, budget)) = on_threads(2, || {
        rayon::join(
            || pair::rows(&run, &baseline, any_edited),
            || rayon::join(|| Changes::between(&run, &baseline), || Budget::of(&run, &whole)),
        )
    });
    changes.provenance.unknown_expectation_edited = any_edited;
    let (paired, tally, means) = Default::default();
    let mut comparison =
        Comparison { run, baseline, changes, paired, tally, rows, as_stored, means };
    comparison.judge_checks(&budget);
    comparison.tally = Tally::of(&comparison);
    Ok(comparison)
}

/// Either side's mark holds, so that a change cannot take it away.
fn is_strict(run: &Run, baseline: &Run, assertion_id: &str) -> bool {
    run.strict.contains(assertion_id) || baseline.strict.contains(assertion_id)
}

impl Comparison {
    pub fn summary(&self) -> Summary<'_> {
        Summary { tally: &self.tally, changes: &self.changes, paired: &self.paired }
    }

    /// One for each verdict on either side: cases by id, then aggregates and gates.
    pub fn deltas(&self) -> impl ExactSizeIterator<Item = Delta<'_>> + Clone {
        self.rows.iter().map(|row| self.delta_of(row))
    }

    /// The same with their indices, for a pass whose order is free: this one has few cache misses.
    fn deltas_as_stored(&self) -> impl Iterator<Item = (usize, Delta<'_>)> {
        let of_cases = self.as_stored.iter().map(|&index| index as usize);
        let indices = of_cases.chain(self.as_stored.len()..self.rows.len());
        indices.map(|index| (index, self.delta_of(&self.rows[index])))
    }

    pub fn delta(&self, index: usize) -> Option<Delta<'_>> {
        self.rows.get(index).map(|row| self.delta_of(row))
    }

    fn delta_of<'a>(&'a self, row: &'a Row) -> Delta<'a> {
        let find = |run: &'a Run, at| match at {
            At::Case(case, verdict) => {
                let case = &run.results[case as usize];
                (case.case_id.as_str(), &case.verdicts[verdict as usize])
            }
            At::Aggregate(verdict) => ("", &run.aggregate[verdict as usize]),
            At::Mean(verdict) => ("", &self.means[verdict as usize]),
        };
        let now = row.now.map(|at| find(&self.run, at));
        let before = row.before.map(|at| find(&self.baseline, at));
        let (case_id, verdict) = now.or(before).expect("a row has a side");
        Delta {
            row,
            case_id,
            verdict,
            now: now.map(|side| side.1),
            before: before.map(|side| side.1),
        }
    }
}
