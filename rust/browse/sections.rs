//! Rows sorted into the sections of a page, the worst first, then filtered and cut to a window.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::compare::{Comparison, Concern, Delta, Outcome, Scope, Step};
use crate::document::{Band, Case, Listed, Run, Status, Verdict};
use crate::number::steps;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Worse,
    Failing,
    Unjudged,
    Edited,
    Dropped,
    Incomparable,
    Suspended,
    AddedOrRemoved,
    Improved,
    Unchanged,
    Passing,
    Calibration,
    Differs,
    /// Every aggregate, whichever other section holds it too.
    Aggregates,
}

/// Which rows are wanted. An empty text selects everything.
#[derive(Debug, Default, Deserialize)]
pub struct Selection {
    pub section: Option<Section>,
    /// A part of the case id, in any letter case.
    pub case: String,
    /// A check's whole name.
    pub check: String,
    pub start: usize,
    pub limit: usize,
}

pub type Sections<T> = BTreeMap<Section, Listed<T>>;

struct Sorter<'a, Rank, T> {
    selection: &'a Selection,
    case: String,
    rows: BTreeMap<Section, Vec<(Rank, T)>>,
}

impl<'a, Rank: Ord, T> Sorter<'a, Rank, T> {
    fn new(selection: &'a Selection) -> Self {
        Self { selection, case: selection.case.to_lowercase(), rows: BTreeMap::new() }
    }

    fn add(&mut self, section: Section, (case_id, check): (&str, &str), rank: Rank, row: T) {
        if self.selection.section.is_none_or(|wanted| wanted == section)
            && (self.selection.check.is_empty() || self.selection.check == check)
            && (self.case.is_empty() || case_id.to_lowercase().contains(&self.case))
        {
            self.rows.entry(section).or_default().push((rank, row));
        }
    }

    fn finish(self) -> Sections<T> {
        let Selection { start, limit, .. } = *self.selection;
        let window = |(section, mut rows): (Section, Vec<(Rank, T)>)| {
            rows.sort_by(|a, b| a.0.cmp(&b.0));
            let count = rows.len();
            let first = rows.into_iter().skip(start).take(limit).map(|(_, row)| row).collect();
            (section, Listed { count, first })
        };
        self.rows.into_iter().map(window).collect()
    }
}

/// The indices of a comparison's rows. Suspended cases are left to `run_sections`, which has
/// those that were suspended in the baseline too.
pub fn comparison_sections(comparison: &Comparison, selection: &Selection) -> Sections<usize> {
    let mut sorter = Sorter::new(selection);
    for (index, delta) in comparison.deltas().enumerate() {
        let place = (delta.case_id, delta.verdict.assertion.as_str());
        let is_gate = delta.row.decision.step == Step::Gate;
        let change = delta.change().map_or(0, |change| steps(change.0));
        let rose = delta.row.outcome() == Outcome::Improved;
        let rank = (delta.concern(), delta.row.rank(), if rose { -change } else { change });
        if let Some(section) = section_of(delta) {
            sorter.add(section, place, rank, index);
        }
        if delta.row.scope == Scope::Run && !is_gate {
            sorter.add(Section::Aggregates, place, rank, index);
        }
    }
    sorter.finish()
}

fn section_of(delta: Delta) -> Option<Section> {
    Some(match (delta.concern(), delta.row.outcome()) {
        (Concern::Suspended, _) => return None,
        (Concern::Regressed | Concern::CanaryRose, _) => Section::Worse,
        (Concern::Errored, _) => Section::Unjudged,
        (Concern::Unpaired | Concern::Replacement, _) => Section::Edited,
        (Concern::Dropped, _) => Section::Dropped,
        (Concern::Incomparable, _) => Section::Incomparable,
        _ if delta.row.role.calibration => Section::Calibration,
        (_, Outcome::Errored) => Section::Unjudged,
        (_, Outcome::New | Outcome::Missing) => Section::AddedOrRemoved,
        (_, Outcome::Improved) => Section::Improved,
        _ => Section::Unchanged,
    })
}

/// The indices of the rows that a diff lists, in its order.
pub fn difference_sections(comparison: &Comparison, selection: &Selection) -> Sections<usize> {
    let mut sorter = Sorter::new(selection);
    for index in comparison.widest_first() {
        let delta = comparison.delta(index).expect("an index of its own");
        sorter.add(Section::Differs, (delta.case_id, &delta.verdict.assertion), (), index);
    }
    sorter.finish()
}

/// A verdict of a run that is read alone, or a suspended case.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Entry<'a> {
    /// Empty for an aggregate.
    case_id: &'a str,
    verdict: Option<&'a Verdict>,
    suspended_reason: Option<&'a str>,
    canary: bool,
    band: Option<&'a Band>,
}

impl<'a> Entry<'a> {
    fn of(case: &'a Case, verdict: Option<&'a Verdict>) -> Self {
        let is_banded = |band: &&Band| verdict.is_some_and(|v| v.assertion_id == band.assertion_id);
        Self {
            case_id: &case.case_id,
            verdict,
            suspended_reason: case.suspended_reason.as_deref(),
            canary: case.canary,
            band: case.calibration.as_deref().filter(is_banded),
        }
    }
}

/// A run's own verdicts, those furthest below their threshold first.
pub fn run_sections<'a>(run: &'a Run, selection: &Selection) -> Sections<Entry<'a>> {
    let margin = |v: &Verdict| v.score.map_or(i64::MIN, |score| steps(score.0 - v.threshold.0));
    let mut sorter = Sorter::new(selection);
    for case in run.results.iter() {
        if case.suspended {
            sorter.add(Section::Suspended, (&case.case_id, ""), (true, 0), Entry::of(case, None));
        }
        for (place, verdict) in case.places() {
            let section = match verdict.status {
                Status::Error => Section::Unjudged,
                _ if case.calibration.is_some() => Section::Calibration,
                Status::Fail => Section::Failing,
                Status::Pass => Section::Passing,
            };
            let in_band = !case.calibration.as_ref().is_some_and(|band| band.is_left_by(verdict));
            sorter.add(section, place, (in_band, margin(verdict)), Entry::of(case, Some(verdict)));
        }
    }
    for verdict in &run.aggregate {
        let entry = Entry { verdict: Some(verdict), ..Entry::default() };
        sorter.add(Section::Aggregates, ("", &verdict.assertion), (true, margin(verdict)), entry);
    }
    sorter.finish()
}
