//! What a reviewer reads first: a line for each check, the groups that moved, the worst cases.

use std::collections::VecDeque;
use std::hash::Hash;
use std::mem::swap;

use foldhash::HashMap;
use serde::Serialize;

use super::Comparison;
use super::classify::{Outcome, Step};
use super::delta::Delta;
use super::paired::Sums;
use super::row::{At, Concern, GateEffect, Scope};
use crate::document::{Listed, Num, Run, split_group};
use crate::number::steps;

const CASES_LISTED: usize = 50;

#[derive(Debug, Serialize)]
pub struct Overview<'a> {
    /// The checks and the aggregates, the most serious first.
    checks: Vec<CheckLine<'a>>,
    groups: Vec<CheckLine<'a>>,
    worst: Listed<WorstCase<'a>>,
    /// The rows of gates and aggregates that need a look, the worst first.
    run_rows: Vec<usize>,
    names: HashMap<&'a str, String>,
}

/// The most serious first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Worse,
    Errored,
    Edited,
    Removed,
    Incomparable,
    New,
    Better,
    Same,
}

#[derive(Debug, Serialize)]
struct CheckLine<'a> {
    check: &'a str,
    assertion_id: &'a str,
    scope: Scope,
    group: Option<&'a str>,
    status: Status,
    /// The ordinary cases that are scored on both sides.
    cases: u64,
    /// Over those cases. Where there is none, each side's own mean, and no `change`.
    before: Option<Num>,
    after: Option<Num>,
    change: Option<Num>,
    interval: Option<(Num, Num)>,
    worse: u64,
    better: u64,
    errored: u64,
}

/// A case that needs a look, with the indices of the rows that say why, the worst first.
#[derive(Debug, Serialize)]
pub struct WorstCase<'a> {
    pub case_id: &'a str,
    pub rows: Vec<usize>,
}

/// The rows of one check or aggregate, or those of one group of its cases.
struct Totals<'a> {
    first: Delta<'a>,
    first_index: usize,
    pairs: Sums,
    /// The scores that have no counterpart: before, and now.
    unpaired: [Sums; 2],
    worse: u64,
    better: u64,
    errored: u64,
}

impl<'a> Totals<'a> {
    fn new(first: Delta<'a>) -> Self {
        let (pairs, unpaired) = Default::default();
        Self { first, first_index: usize::MAX, pairs, unpaired, worse: 0, better: 0, errored: 0 }
    }

    fn add(&mut self, delta: Delta, outcome: Outcome) {
        match [delta.before, delta.now].map(|side| Some(steps(side?.score?.0))) {
            [Some(before), Some(now)] => self.pairs.add(before, now - before),
            [Some(before), None] => self.unpaired[0].add(before, 0),
            [None, Some(now)] => self.unpaired[1].add(now, 0),
            [None, None] => {}
        }
        match outcome {
            _ if !delta.row.is_counted() => {}
            Outcome::Regressed => self.worse += 1,
            Outcome::Improved => self.better += 1,
            Outcome::Unchanged => {}
            _ => self.errored += u64::from(delta.concern() == Concern::Errored),
        }
    }

    fn line(&self, group: Option<&'a str>) -> CheckLine<'a> {
        let (first, pairs) = (self.first, &self.pairs);
        let [before, after] = match pairs.count {
            0 => self.unpaired.each_ref().map(Sums::mean_before),
            _ => [pairs.mean_before(), pairs.mean_after()],
        };
        let status = match () {
            _ if self.worse > 0 => Status::Worse,
            _ if self.errored > 0 => Status::Errored,
            _ if first.row.decision.denominator_moved => Status::Incomparable,
            _ if self.better > 0 => Status::Better,
            _ if pairs.count > 0 => Status::Same,
            _ if first.row.unpaired => Status::Edited,
            _ if first.row.dropped => Status::Removed,
            _ if first.before.is_none() => Status::New,
            _ => Status::Same,
        };
        CheckLine {
            check: &first.verdict.assertion,
            assertion_id: &first.verdict.assertion_id,
            scope: first.row.scope,
            group,
            status,
            cases: if first.row.scope == Scope::Case { pairs.count } else { 0 },
            before: before.map(Num::from),
            after: after.map(Num::from),
            change: pairs.mean_change().map(Num::from),
            interval: pairs.interval(),
            worse: self.worse,
            better: self.better,
            errored: self.errored,
        }
    }
}

/// `Totals` by key. Cases list their checks in one order, so the next is mostly the last plus one.
#[derive(Default)]
struct Table<'a> {
    totals: Vec<(Key<'a>, Totals<'a>)>,
    positions: HashMap<Key<'a>, usize>,
    next: usize,
}

/// An assertion id, and a group.
type Key<'a> = (&'a str, Option<&'a str>);

impl<'a> Table<'a> {
    fn add(&mut self, key: Key<'a>, (index, delta): (usize, Delta<'a>), outcome: Outcome) {
        let mut at = if self.next < self.totals.len() { self.next } else { 0 };
        if self.totals.get(at).is_none_or(|(found, _)| *found != key) {
            at = *self.positions.entry(key).or_insert_with(|| {
                self.totals.push((key, Totals::new(delta)));
                self.totals.len() - 1
            });
        }
        let totals = &mut self.totals[at].1;
        if index < totals.first_index {
            (totals.first_index, totals.first) = (index, delta);
        }
        totals.add(delta, outcome);
        self.next = at + 1;
    }

    /// By their first rows, so that the order of the stored cases changes nothing.
    fn in_order(&self) -> impl Iterator<Item = &(Key<'a>, Totals<'a>)> {
        let mut all: Vec<_> = self.totals.iter().collect();
        all.sort_by_key(|(_, totals)| totals.first_index);
        all.into_iter()
    }
}

/// The gates whose mean moved beyond the noise, with the way that it went.
type Shifts<'a> = HashMap<Key<'a>, Outcome>;

impl Comparison {
    pub fn overview(&self) -> Overview<'_> {
        let (shifts, mut by_check) = (self.shifts(), Table::default());
        let (mut checks, mut groups, mut run_rows) = (Vec::new(), Vec::new(), Vec::new());
        let (mut has_moved, mut flagged) = (false, Vec::new());
        for (index, delta) in self.deltas_as_stored() {
            let (row, outcome) = (delta.row, self.direction(delta, &shifts));
            if row.scope == Scope::Run {
                if delta.concern() < Concern::Unpaired {
                    run_rows.push((delta.concern(), row.rank(), delta.change_in_steps(), index));
                }
                if row.decision.step != Step::Gate {
                    let line = aggregate_line(delta);
                    if line.group.is_some() { &mut groups } else { &mut checks }.push(line);
                }
                continue;
            }
            has_moved |= matches!(outcome, Outcome::Regressed | Outcome::Improved);
            flagged.extend(self.flagged(index, delta, &shifts));
            if row.is_ordinary() && !row.repeat {
                by_check.add((&delta.verdict.assertion_id, None), (index, delta), outcome);
            }
        }
        flagged.sort_unstable_by_key(|row| row.index);
        checks.extend(by_check.in_order().map(|(_, totals)| totals.line(None)));
        let has_groups = |run: &Run| run.results.iter().any(|case| case.group.is_some());
        if has_moved && (has_groups(&self.run) || has_groups(&self.baseline)) {
            groups.extend(self.group_lines(&by_check, &shifts));
        }
        groups.retain(|line| line.worse + line.better > 0);
        let mut checks = with_edits_joined(checks);
        checks.sort_by_key(|line| (line.status, line.scope, line.fall(), line.check));
        groups.sort_by_key(|line| (line.status, line.fall(), line.group, line.check));
        run_rows.sort_unstable();
        let (count, first) = ranked_cases(&flagged, CASES_LISTED);
        let run_rows = run_rows.into_iter().map(|(.., index)| index).collect();
        Overview {
            checks,
            groups,
            worst: Listed { count, first },
            run_rows,
            names: self.check_names(),
        }
    }

    /// By assertion id, `name[2]` and so on for a check whose name an earlier one has, as in pytest.
    pub(super) fn check_names(&self) -> HashMap<&str, String> {
        let (mut names, mut seen) = (HashMap::default(), HashMap::<&str, Vec<&str>>::default());
        if self.paired.is_sorted_by(|a, b| a.check < b.check) {
            return names;
        }
        for verdict in self.run.results.verdicts() {
            let (id, ids) =
                (verdict.assertion_id.as_str(), seen.entry(&verdict.assertion).or_default());
            if !ids.contains(&id) {
                ids.push(id);
                names.extend(
                    (ids.len() > 1).then(|| (id, format!("{}[{}]", verdict.assertion, ids.len()))),
                );
            }
        }
        names
    }

    /// The cases that need a look: by their most serious row, then by the sum of their falls.
    pub fn worst_cases(&self) -> Vec<WorstCase<'_>> {
        let shifts = self.shifts();
        let rows = self.deltas_as_stored().filter(|(_, delta)| delta.row.scope == Scope::Case);
        let mut flagged: Vec<_> =
            rows.filter_map(|(index, delta)| self.flagged(index, delta, &shifts)).collect();
        flagged.sort_unstable_by_key(|row| row.index);
        ranked_cases(&flagged, usize::MAX).1
    }

    fn flagged<'a>(&self, index: usize, delta: Delta<'a>, shifts: &Shifts) -> Option<Flagged<'a>> {
        let concern = match delta.concern() {
            concern if concern < Concern::Unpaired => (concern, delta.row.rank().1),
            _ if self.shift_of(delta, shifts)? == Outcome::Regressed
                && delta.change_in_steps() < 0 =>
            {
                (Concern::Regressed, true)
            }
            _ => return None,
        };
        Some(Flagged { concern, change: delta.change_in_steps(), index, case_id: delta.case_id })
    }

    /// A line for each group of each check, but for a group that holds all of the check's cases.
    fn group_lines<'a>(&'a self, checks: &Table, shifts: &Shifts) -> Vec<CheckLine<'a>> {
        let mut table = Table::default();
        for (index, delta) in self.deltas_as_stored() {
            if delta.row.is_ordinary()
                && !delta.row.repeat
                && let Some(group) = self.group_of(delta)
            {
                let key = (delta.verdict.assertion_id.as_str(), Some(group));
                table.add(key, (index, delta), self.direction(delta, shifts));
            }
        }
        let cases = |id| checks.totals[checks.positions[&(id, None)]].1.pairs.count;
        let parts = table.in_order().filter(|(key, totals)| totals.pairs.count < cases(key.0));
        // Where a whole check shifted, every rise and fall is counted, also in groups that held.
        let has_held = |line: &CheckLine| {
            shifts.contains_key(&(line.assertion_id, None))
                && !shifts.contains_key(&(line.assertion_id, line.group))
                && line.worse.min(line.better) > 0
                && line.interval.is_some_and(|(low, high)| low.0 < 0.0 && 0.0 < high.0)
        };
        parts.map(|(key, totals)| totals.line(key.1)).filter(|line| !has_held(line)).collect()
    }

    /// The baseline's, as for a gate's slices, or else the run's.
    fn group_of(&self, delta: Delta) -> Option<&str> {
        let sides = [(&self.baseline, delta.row.before), (&self.run, delta.row.now)];
        sides.into_iter().find_map(|(run, at)| match at? {
            At::Case(case, _) => run.results[case as usize].group.as_deref(),
            _ => None,
        })
    }

    fn shifts(&self) -> Shifts<'_> {
        self.paired.iter().flat_map(|check| check.shifts()).collect()
    }

    /// A row's outcome. A gate excuses single cases, but where it found that their mean shifted,
    /// those that rose are better; and if it shifted down, those that fell are worse.
    fn direction(&self, delta: Delta, shifts: &Shifts) -> Outcome {
        match self.shift_of(delta, shifts).map(|shift| (shift, delta.change_in_steps())) {
            Some((Outcome::Regressed, ..=-1)) => Outcome::Regressed,
            Some((_, 1..)) => Outcome::Improved,
            _ => delta.row.outcome(),
        }
    }

    /// For a row that its gate excused, the way that the mean of its group or its check shifted.
    fn shift_of(&self, delta: Delta, shifts: &Shifts) -> Option<Outcome> {
        use GateEffect::{Cleared, Excused};
        if shifts.is_empty() || !matches!(delta.row.gate_effect, Some(Excused | Cleared)) {
            return None;
        }
        let id = delta.verdict.assertion_id.as_str();
        shifts.get(&(id, self.group_of(delta))).or_else(|| shifts.get(&(id, None))).copied()
    }
}

/// A case's row that needs a look. The fields are in the order in which a case's rows are ranked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Flagged<'a> {
    /// Then whether the row by itself may be noise.
    concern: (Concern, bool),
    change: i64,
    index: usize,
    case_id: &'a str,
}

/// How many cases these rows are of, and the first `limit` of them.
fn ranked_cases<'a>(rows: &[Flagged<'a>], limit: usize) -> (usize, Vec<WorstCase<'a>>) {
    let cases: Vec<_> = rows.chunk_by(|a, b| a.case_id == b.case_id).collect();
    let rank = |(position, rows): (usize, &&[Flagged])| {
        let fall: i64 = rows.iter().map(|row| row.change.min(0)).sum();
        (rows.iter().map(|row| row.concern).min(), fall, position)
    };
    let mut ranked: Vec<_> = cases.iter().enumerate().map(rank).collect();
    if ranked.len() > limit {
        ranked.select_nth_unstable(limit);
        ranked.truncate(limit);
    }
    ranked.sort_unstable();
    let worst = ranked.iter().map(|&(.., position)| {
        let mut rows = cases[position].to_vec();
        rows.sort_unstable();
        WorstCase { case_id: rows[0].case_id, rows: rows.iter().map(|row| row.index).collect() }
    });
    (cases.len(), worst.collect())
}

impl CheckLine<'_> {
    /// Sorts the greatest fall first, and among lines that are better the greatest rise.
    fn fall(&self) -> i64 {
        let change = self.change.map_or(0, |change| steps(change.0));
        if self.status == Status::Better { -change } else { change }
    }
}

fn aggregate_line(delta: Delta) -> CheckLine {
    let mut totals = Totals::new(delta);
    totals.add(delta, delta.row.outcome());
    let line = totals.line(None);
    match split_group(line.check) {
        Some((check, group)) => CheckLine { check, group: Some(group), ..line },
        None => line,
    }
}

/// A line that may have only one side of an edited check, which has one id before and another now.
pub trait Half {
    type Name: Eq + Hash;

    /// If it has only one: the name that both sides share, and whether this is the new side.
    fn half(&self) -> Option<(Self::Name, bool)>;
    fn before(&mut self) -> &mut Option<Num>;
}

impl<'a> Half for CheckLine<'a> {
    type Name = (Scope, &'a str);

    fn half(&self) -> Option<(Self::Name, bool)> {
        let is_half = self.status == Status::Edited && self.before.and(self.after).is_none();
        is_half.then_some(((self.scope, self.check), self.after.is_some()))
    }

    fn before(&mut self) -> &mut Option<Num> {
        &mut self.before
    }
}

/// One line for each edited check: its new side, with the old one's score.
pub fn with_edits_joined<T: Half>(lines: impl IntoIterator<Item = T>) -> Vec<T> {
    let (mut joined, mut waiting) =
        (Vec::<T>::new(), HashMap::<_, VecDeque<(usize, bool)>>::default());
    for mut line in lines {
        if let Some((name, is_new)) = line.half() {
            let others = waiting.entry(name).or_default();
            if let Some(&(at, _)) = others.front().filter(|other| other.1 != is_new) {
                others.pop_front();
                if is_new {
                    swap(&mut joined[at], &mut line);
                }
                *joined[at].before() = *line.before();
                continue;
            }
            others.push_back((joined.len(), is_new));
        }
        joined.push(line);
    }
    joined
}
