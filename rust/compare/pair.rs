//! Lining up two runs: by case id, then by assertion id, then by occurrence.

use std::cmp::Ordering;
use std::ops::Range;

use foldhash::HashSet;

use super::classify::decide;
use super::is_strict;
use super::row::{At, Role, Row, Scope};
use crate::document::{Case, Cases, Run, Verdict};

/// Walks two sorted sequences together, pairing the items that `order` finds equal.
pub(super) fn merge<T>(
    left: impl IntoIterator<Item = T>,
    right: impl IntoIterator<Item = T>,
    order: impl Fn(&T, &T) -> Ordering,
) -> impl Iterator<Item = (Option<T>, Option<T>)> {
    let (mut left, mut right) = (left.into_iter().peekable(), right.into_iter().peekable());
    std::iter::from_fn(move || {
        let first = match (left.peek(), right.peek()) {
            (Some(a), Some(b)) => order(a, b),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => return None,
        };
        Some((left.next_if(|_| first.is_le()), right.next_if(|_| first.is_ge())))
    })
}

/// The order by id of a list of verdicts, kept from case to case since it seldom changes.
#[derive(Default)]
pub(super) struct Order<'a> {
    of: &'a [Verdict],
    /// Each verdict's position, and how many before it have its id.
    sorted: Vec<(u32, u32)>,
}

impl<'a> Order<'a> {
    /// Takes up another list, and says whether its ids differ from the last one's.
    pub fn follow(&mut self, verdicts: &'a [Verdict]) -> bool {
        let ids = |verdicts: &'a [Verdict]| verdicts.iter().map(|verdict| &verdict.assertion_id);
        let changed = !ids(verdicts).eq(ids(self.of));
        self.of = verdicts;
        if changed {
            let id = |at: u32| &verdicts[at as usize].assertion_id;
            self.sorted = (0..verdicts.len() as u32).map(|at| (at, 0)).collect();
            self.sorted.sort_by_key(|&(at, _)| id(at));
            for twins in self.sorted.chunk_by_mut(|a, b| id(a.0) == id(b.0)) {
                twins.iter_mut().zip(0..).for_each(|(twin, occurrence)| twin.1 = occurrence);
            }
        }
        changed
    }

    pub fn iter(&self) -> impl Iterator<Item = Slot<'a>> {
        self.sorted.iter().map(|&(at, occurrence)| Slot {
            at,
            occurrence,
            verdict: &self.of[at as usize],
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub at: u32,
    pub occurrence: u32,
    pub verdict: &'a Verdict,
}

struct Pairing<'a> {
    run: &'a Run,
    baseline: &'a Run,
    now: Order<'a>,
    before: Order<'a>,
    rows: Vec<Row>,
    /// Any case may be the one whose expectation was edited.
    any_edited: bool,
}

/// A case and its position in its document.
type Entry<'a> = (u32, &'a Case);

/// The rows by case id, then the aggregates'; and the indices of the cases' rows as they are stored.
///
/// Cases are paired in the order in which they lie in memory, which is three times as fast.
pub(super) fn rows(run: &Run, baseline: &Run, any_edited: bool) -> (Vec<Row>, Vec<u32>) {
    let (now, before) = (&*run.results, &*baseline.results);
    let mut pairing = Pairing {
        run,
        baseline,
        now: Order::default(),
        before: Order::default(),
        rows: Vec::new(),
        any_edited,
    };
    pairing.rows.reserve(now.iter().map(|case| case.verdicts.len()).sum());
    let (mut spans, mut is_paired) = (Vec::with_capacity(now.len()), vec![false; before.len()]);
    for (at, found) in before.positions(now.iter().map(|case| case.case_id.as_str())).enumerate() {
        found.inspect(|&found| is_paired[found] = true);
        spans.push(pairing.add_case(Some((at, now)), found.map(|at| (at, before))));
    }
    let removed = before.by_id().iter().filter(|&&at| !is_paired[at]);
    let removed: Vec<_> =
        removed.map(|&at| (&before[at], pairing.add_case(None, Some((at, before))))).collect();
    let of_cases = pairing.rows.len();
    pairing.now.follow(&run.aggregate);
    pairing.before.follow(&baseline.aggregate);
    pairing.add(None, None);

    let kept = now.by_id().iter().map(|&at| (&now[at], spans[at].clone()));
    let (mut rows, mut as_stored) = (Vec::with_capacity(pairing.rows.len()), vec![0; of_cases]);
    for (kept, removed) in merge(kept, removed, |a, b| a.0.case_id.cmp(&b.0.case_id)) {
        for at in kept.or(removed).into_iter().flat_map(|(_, span)| span) {
            as_stored[at] = rows.len() as u32;
            rows.push(pairing.rows[at]);
        }
    }
    rows.extend(&pairing.rows[of_cases..]);
    (rows, as_stored)
}

impl<'a> Pairing<'a> {
    /// Gives the indices of the case's rows.
    fn add_case(
        &mut self,
        now: Option<(usize, &'a Cases)>,
        before: Option<(usize, &'a Cases)>,
    ) -> Range<usize> {
        let [now, before] = [now, before].map(|side| side.map(|(at, all)| (at as u32, &all[at])));
        let start = self.rows.len();
        self.now.follow(now.map_or(&[], |(_, case)| &case.verdicts));
        self.before.follow(before.map_or(&[], |(_, case)| &case.verdicts));
        self.add(now, before);
        start..self.rows.len()
    }

    /// Adds the rows of one case; with no case on either side, those of the aggregates.
    fn add(&mut self, now_case: Option<Entry>, before_case: Option<Entry>) {
        let case = now_case.or(before_case).map(|(_, case)| case);
        let scope = if case.is_some() { Scope::Case } else { Scope::Run };
        let role = case.map_or(Role::default(), |case| Role {
            canary: case.canary,
            calibration: case.calibration.is_some(),
            reviewed: case.reviewed.as_ref().map(|reviewed| reviewed.good),
            suspended: case.suspended,
        });
        let band = now_case.and_then(|(_, case)| case.calibration.as_deref());
        let locate = |entry: Option<Entry>, slot: Slot| {
            entry.map_or(At::Aggregate(slot.at), |(case, _)| At::Case(case, slot.at))
        };
        // A change cannot loosen the gate that judges it, so other expectations pair with nothing.
        let expectation_edited =
            now_case.zip(before_case).is_some_and(|((_, now), (_, before))| {
                !now.suspended && (self.any_edited || now.expects_other_than(before))
            });
        let same_id = if expectation_edited { Ordering::Greater } else { Ordering::Equal };
        let mut one_sided = Vec::new();
        for (now, before) in merge(self.now.iter(), self.before.iter(), |a, b| {
            a.verdict.assertion_id.cmp(&b.verdict.assertion_id).then(same_id)
        }) {
            let slot = now.or(before).expect("a pair has a side");
            if now.is_none() || before.is_none() {
                one_sided.push((self.rows.len(), slot.verdict.assertion.as_str()));
            }
            self.rows.push(Row {
                now: now.map(|slot| locate(now_case, slot)),
                before: before.map(|slot| locate(before_case, slot)),
                scope,
                role,
                decision: decide(
                    now.map(|slot| slot.verdict),
                    before.map(|slot| slot.verdict),
                    scope,
                    role,
                    is_strict(self.run, self.baseline, &slot.verdict.assertion_id),
                ),
                gate_effect: None,
                repeat: slot.occurrence > 0,
                unpaired: false,
                expectation_edited,
                dropped: now.is_none() && !role.suspended && !slot.verdict.errored(),
                out_of_band: band
                    .zip(now)
                    .is_some_and(|(band, slot)| band.is_left_by(slot.verdict)),
                contradicts: role.reviewed.is_some()
                    && now_case
                        .zip(now)
                        .is_some_and(|((_, case), slot)| case.is_contradicted_by(slot.verdict)),
            });
        }
        if one_sided.len() > 1 {
            mark_edited(&mut self.rows, &one_sided);
        }
    }
}

/// A name that is both `new` and `missing` on one case is a check whose id changed.
fn mark_edited(rows: &mut [Row], one_sided: &[(usize, &str)]) {
    let is_new = |row: &Row| row.now.is_some();
    let present: HashSet<(&str, bool)> =
        one_sided.iter().map(|&(at, name)| (name, is_new(&rows[at]))).collect();
    for &(at, name) in one_sided {
        let row = &mut rows[at];
        if present.contains(&(name, !is_new(row))) {
            (row.unpaired, row.dropped) = (!row.role.has_fixed_answer(), false);
        }
    }
}
