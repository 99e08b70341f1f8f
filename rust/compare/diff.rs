//! Two runs side by side, neither of them the baseline. This gates nothing.

use std::cmp::Reverse;

use serde::Serialize;

use super::Comparison;
use super::classify::Step;
use super::delta::{Delta, Interval};
use super::row::Scope;
use crate::document::{Num, Status, Verdict, split_group};
use crate::number::steps;

/// In the order in which a summary lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Differs,
    OnlyLeft,
    OnlyRight,
    Errored,
    Same,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Favours {
    Left,
    Right,
    Neither,
}

/// An item of `checks` in `diff --json full`: no reason, and no metadata.
#[derive(Debug, Serialize)]
pub struct CheckDifference<'a> {
    assertion: &'a str,
    case_id: &'a str,
    delta: Option<Num>,
    favours: Favours,
    flipped: bool,
    intervals_disjoint: bool,
    intervals_overlap: bool,
    left: Option<Num>,
    left_interval: Option<Interval>,
    outcome: Outcome,
    right: Option<Num>,
    right_interval: Option<Interval>,
    scope: Scope,
    tolerance: Num,
}

impl<'a> CheckDifference<'a> {
    /// The baseline's side of `row` is the left, and the run's the right.
    pub fn of(row: Delta<'a>) -> Self {
        let mut check = Self {
            assertion: &row.before.unwrap_or(row.verdict).assertion,
            case_id: row.case_id,
            delta: row.change(),
            favours: Favours::Neither,
            flipped: false,
            intervals_disjoint: false,
            intervals_overlap: false,
            left: row.before.and_then(|left| left.score),
            left_interval: None,
            outcome: Outcome::Errored,
            right: row.now.and_then(|right| right.score),
            right_interval: None,
            scope: row.row.scope,
            tolerance: Num(0.0),
        };
        match (row.before, row.now, check.delta) {
            (_, None, _) => check.outcome = Outcome::OnlyLeft,
            (None, ..) => check.outcome = Outcome::OnlyRight,
            (Some(left), Some(right), Some(Num(delta))) => {
                check.weigh(left, right, delta, row.row.role.reviewed == Some(false))
            }
            _ => {}
        }
        check
    }

    /// On an answer that a person `rejected`, the lower score is the better one.
    fn weigh(&mut self, left: &Verdict, right: &Verdict, delta: f64, rejected: bool) {
        let side = |is_right| if is_right != rejected { Favours::Right } else { Favours::Left };
        self.tolerance = Num(left.tolerance.0.max(right.tolerance.0));
        self.flipped = left.status != right.status;
        (self.outcome, self.favours) = if self.flipped {
            (Outcome::Differs, side(right.status == Status::Pass))
        } else if delta.abs() <= self.tolerance.0 {
            (Outcome::Same, Favours::Neither)
        } else {
            (Outcome::Differs, side(delta.is_sign_positive()))
        };
        if self.flipped {
            return;
        }
        (self.left_interval, self.right_interval) = (Interval::of(left), Interval::of(right));
        if let (Some(a), Some(b)) = (&self.left_interval, &self.right_interval) {
            self.intervals_overlap = a.min <= b.max && b.min <= a.max;
            self.intervals_disjoint = !self.intervals_overlap;
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct DifferenceCounts {
    total: usize,
    differing: usize,
    favours_left: usize,
    favours_right: usize,
    within_tolerance: usize,
    only_left: usize,
    only_right: usize,
    errored: usize,
    /// Differing checks that are sampled on both sides.
    interval_pairs: usize,
    /// Favoured, with no sample within the other side's range.
    left_exceeds: usize,
    right_exceeds: usize,
}

impl DifferenceCounts {
    fn add(&mut self, check: &CheckDifference) {
        self.total += 1;
        self.differing += usize::from(check.outcome != Outcome::Same);
        *match (check.outcome, check.favours) {
            (Outcome::Differs, Favours::Left) => &mut self.favours_left,
            (Outcome::Differs, _) => &mut self.favours_right,
            (Outcome::Same, _) => &mut self.within_tolerance,
            (Outcome::OnlyLeft, _) => &mut self.only_left,
            (Outcome::OnlyRight, _) => &mut self.only_right,
            (Outcome::Errored, _) => &mut self.errored,
        } += 1;
        if check.outcome == Outcome::Differs {
            let apart = check.intervals_disjoint;
            self.interval_pairs += usize::from(apart || check.intervals_overlap);
            self.left_exceeds += usize::from(apart && check.favours == Favours::Left);
            self.right_exceeds += usize::from(apart && check.favours == Favours::Right);
        }
    }
}

/// A check's mean in both runs, over the cases that both scored; or an aggregate's two scores.
#[derive(Debug, Serialize)]
pub struct MeanDifference<'a> {
    assertion_id: &'a str,
    cases: u64,
    change: Option<Num>,
    check: String,
    /// The side that the whole interval favours.
    favours: Favours,
    interval: Option<(Num, Num)>,
    left: Option<Num>,
    right: Option<Num>,
    scope: Scope,
}

impl Comparison {
    /// The checks by name, then the aggregates, but for those of single groups.
    pub fn mean_differences(&self) -> Vec<MeanDifference<'_>> {
        let tested = self.paired.iter().filter(|check| check.sums.count > 1).count();
        let mut names = self.check_names();
        let scored = self.paired.iter().filter(|check| check.before.is_some());
        let checks = scored.map(|check| {
            let (id, interval) =
                (check.assertion_id.as_str(), check.sums.simultaneous_interval(tested));
            MeanDifference {
                assertion_id: id,
                cases: check.sums.count,
                change: Some(check.sums.mean_change().unwrap_or(0.0).into()),
                check: names.remove(id).unwrap_or_else(|| check.check.as_str().into()),
                favours: match interval {
                    Some((Num(low), _)) if low > 0.0 => Favours::Right,
                    Some((_, Num(high))) if high < 0.0 => Favours::Left,
                    _ => Favours::Neither,
                },
                interval,
                left: check.before,
                right: check.after,
                scope: Scope::Case,
            }
        });
        let of_the_run = self.rows.partition_point(|row| row.scope == Scope::Case);
        let aggregates = (self.rows[of_the_run..].iter().map(|row| self.delta_of(row)))
            .filter(|delta| delta.row.decision.step != Step::Gate)
            .filter(|delta| split_group(&delta.verdict.assertion).is_none())
            .map(|delta| MeanDifference {
                assertion_id: &delta.verdict.assertion_id,
                cases: 0,
                change: delta.change(),
                check: delta.verdict.assertion.as_str().into(),
                favours: Favours::Neither,
                interval: None,
                left: delta.before.and_then(|left| left.score),
                right: delta.now.and_then(|right| right.score),
                scope: Scope::Run,
            });
        checks.chain(aggregates).collect()
    }

    /// The rows of stored verdicts, with their indices. A paired gate has no say in a diff.
    pub fn verdict_rows(&self) -> impl Iterator<Item = (usize, Delta<'_>)> {
        self.deltas().enumerate().filter(|(_, delta)| delta.row.decision.step != Step::Gate)
    }

    pub fn difference_counts(&self) -> DifferenceCounts {
        let mut counts = DifferenceCounts::default();
        let rows = self.deltas_as_stored().filter(|(_, row)| row.row.decision.step != Step::Gate);
        rows.for_each(|(_, row)| counts.add(&CheckDifference::of(row)));
        counts
    }

    /// The rows that are not the same: by outcome, then flips first, then by the size of the gap.
    pub fn widest_first(&self) -> Vec<usize> {
        let rank = |(index, row)| {
            let check = CheckDifference::of(row);
            let gap = check.delta.map_or(0, |delta| steps(delta.0).abs());
            (check.outcome != Outcome::Same).then_some((
                check.outcome,
                !check.flipped,
                Reverse(gap),
                index,
            ))
        };
        let mut ranked: Vec<_> = self.verdict_rows().filter_map(rank).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., index)| index).collect()
    }
}
