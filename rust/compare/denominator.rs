//! How many cases an aggregate was measured over, read from its metadata.

use serde::Serialize;

use crate::document::{Verdict, split_group};

const CELLS: [&str; 4] = ["true_positive", "false_positive", "true_negative", "false_negative"];
const EXCLUSIONS: [&str; 5] = [
    "errored_excluded",
    "suspended_excluded",
    "unlabelled_excluded",
    "canary_excluded",
    "calibration_excluded",
];

fn considered(verdict: &Verdict) -> Option<i64> {
    let considered = verdict.metadata.int("considered").filter(|&count| count >= 0)?;
    let cells: Option<i128> =
        CELLS.iter().map(|key| verdict.metadata.int(key).map(i128::from)).sum();
    cells.is_none_or(|sum| sum == i128::from(considered)).then_some(considered)
}

fn exclusions(verdict: &Verdict) -> impl Iterator<Item = (&'static str, i64)> {
    EXCLUSIONS.into_iter().filter_map(|key| Some((key, verdict.metadata.int(key)?)))
}

/// The cases considered and those excluded.
fn seen(verdict: &Verdict) -> Option<i64> {
    exclusions(verdict).try_fold(considered(verdict)?, |sum, (_, count)| {
        (count >= 0).then(|| sum.saturating_add(count))
    })
}

/// The same cases were seen and others were counted, so the two scores measure different things.
pub fn moved(now: &Verdict, before: &Verdict) -> bool {
    considered(now).is_some_and(|count| considered(before).is_some_and(|was| was != count))
        && seen(now) == seen(before)
}

#[derive(Debug, Serialize)]
pub struct Denominator {
    considered: i64,
    excluded: Vec<(&'static str, i64)>,
}

impl Denominator {
    /// The verdict's own account, if it adds up against the run's numbers of cases.
    pub fn of(
        verdict: &Verdict,
        cases: usize,
        unsuspended: impl FnOnce() -> usize,
    ) -> Option<Self> {
        let (considered, seen) = considered(verdict).zip(seen(verdict))?;
        let whole = split_group(&verdict.assertion).is_some() || seen == cases as i64;
        let excluded = exclusions(verdict).filter(|&(_, count)| count > 0).collect();
        (whole && considered <= unsuspended() as i64).then_some(Self { considered, excluded })
    }
}
