//! An aggregate's denominator: how many cases it was measured over, read from its metadata.

use serde::{Serialize, Serializer};

use super::row::Scope;
use crate::document::{Origin, Verdict, split_group};

const CELLS: [&str; 4] = ["true_positive", "false_positive", "true_negative", "false_negative"];
const EXCLUSIONS: [&str; 6] = [
    "errored_excluded",
    "suspended_excluded",
    "unlabelled_excluded",
    "canary_excluded",
    "calibration_excluded",
    "reviewed_excluded",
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

/// The numbers of cases before and now, if the same were seen and others were counted. The two
/// scores then measure different things.
pub fn moved(now: &Verdict, before: &Verdict, scope: Scope) -> Option<[i64; 2]> {
    let differing = |count: fn(&Verdict) -> Option<i64>| {
        Some([count(before)?, count(now)?]).filter(|[before, now]| before != now)
    };
    // Over unlabelled cases only a rise is set aside: suspending the cases that fail is no
    // improvement, and a fall still counts.
    let counts = if scope == Scope::Run && needs_no_labels(now, before) {
        differing(with_unlabelled).filter(|_| now.score > before.score)
    } else {
        differing(considered)
    };
    counts.filter(|_| seen(now) == seen(before))
}

/// No document says so. It shows where no case has a label, or a user's own aggregate met a case
/// without one, since a suite refuses that for an aggregate that needs them.
fn needs_no_labels(now: &Verdict, before: &Verdict) -> bool {
    let met_unlabelled = |side: &&Verdict| side.metadata.int("unlabelled_excluded") > Some(0);
    [now, before].iter().all(|side| considered(side) == Some(0))
        || (now.origin == Some(Origin::Foreign) && [now, before].iter().any(met_unlabelled))
}

fn with_unlabelled(verdict: &Verdict) -> Option<i64> {
    let unlabelled = verdict.metadata.int("unlabelled_excluded").filter(|&count| count >= 0)?;
    Some(considered(verdict)?.saturating_add(unlabelled))
}

#[derive(Debug, Serialize)]
pub struct Denominator {
    considered: i64,
    #[serde(serialize_with = "as_object")]
    excluded: Vec<(&'static str, i64)>,
}

fn as_object<S: Serializer>(pairs: &[(&str, i64)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().copied())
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
