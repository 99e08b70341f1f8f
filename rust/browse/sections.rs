//! A page's cases, each in one section and the worst first, then filtered.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::cards::Card;
use crate::compare::{Comparison, Concern, Delta, Outcome, Scope};
use crate::document::{BaselineAnswers, Case, Run, Status, Verdict};
use crate::json::Text;
use crate::number::steps;

/// The most serious first. A case is in the first section that one of its checks is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Worse,
    Differs,
    Failing,
    Unjudged,
    Edited,
    Dropped,
    Suspended,
    Calibration,
    Improved,
    AddedOrRemoved,
    Unchanged,
    Passing,
    /// Has no case: it selects the rows on the whole run.
    Aggregates,
}

impl Section {
    pub fn is_quiet(self) -> bool {
        matches!(self, Self::Unchanged | Self::Passing)
    }
}

/// Which cases are wanted. An empty text selects everything.
#[derive(Debug, Default, Deserialize)]
pub struct Selection {
    pub section: Option<Section>,
    /// A part of the case id, in any letter case.
    pub case: String,
    /// A part of the id, of a reason or of what was recorded, in any letter case.
    pub text: String,
    /// The cases in whose declaration the caller found `text`.
    pub declaring: Vec<Text>,
    /// The name of a check that moved. In a quiet `section`, of any check.
    pub check: String,
    pub group: String,
    pub start: usize,
    pub limit: usize,
    /// The limit for cases that are unchanged, passing or new.
    pub unremarkable_limit: usize,
}

/// One check on one case.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub case_id: &'a str,
    pub section: Section,
    /// Orders the lines of a card, and by its first line the cards of a section.
    pub rank: (u32, i64),
    /// None for a suspension.
    pub verdict: Option<&'a Verdict>,
    /// The index of its row in the comparison.
    pub row: Option<u32>,
}

/// What a page is about.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Gate(&'a Comparison),
    Diff(&'a Comparison),
    Alone(&'a Run),
}

/// The lines of all cases, each case's together, and where their answers are.
pub struct CaseList<'a> {
    pub subject: Subject<'a>,
    pub run: &'a Run,
    pub comparison: Option<&'a Comparison>,
    pub answers_now: BaselineAnswers<'a>,
    pub answers_before: Option<BaselineAnswers<'a>>,
    lines: Vec<Line<'a>>,
}

/// The names that the cases can be filtered by.
#[derive(Debug, Serialize)]
pub struct Filters<'a> {
    checks: BTreeSet<&'a str>,
    groups: BTreeSet<&'a str>,
}

impl<'a> CaseList<'a> {
    /// `runs` are the stored runs behind either side, if that is a baseline.
    pub fn new(subject: Subject<'a>, runs: &[&'a Run]) -> Self {
        let (run, comparison, mut lines) = match subject {
            Subject::Gate(compared) => (&*compared.run, Some(compared), gate_lines(compared)),
            Subject::Diff(compared) => (&*compared.run, Some(compared), diff_lines(compared)),
            Subject::Alone(run) => (run, None, run_lines(run)),
        };
        if !matches!(subject, Subject::Diff(_)) {
            lines.extend(run.results.iter().filter(|case| case.suspended).map(suspension));
        }
        for case in lines.chunk_by_mut(|a, b| a.case_id == b.case_id) {
            case.sort_by_key(|line| (line.section, line.rank));
        }
        let answers = |side| BaselineAnswers::new(side, runs.iter().copied());
        let answers_before = comparison.map(|compared| answers(&compared.baseline));
        Self { subject, run, comparison, answers_now: answers(run), answers_before, lines }
    }

    /// The lines of each selected case, by section.
    pub fn sections(&self, selection: &Selection) -> BTreeMap<Section, Vec<&[Line<'a>]>> {
        let (id, text) = (selection.case.to_lowercase(), selection.text.to_lowercase());
        let declaring: HashSet<&str> = selection.declaring.iter().map(Text::as_str).collect();
        let has = |whole: &str, part: &str| part.is_empty() || whole.to_lowercase().contains(part);
        let mut sections = BTreeMap::<_, Vec<_>>::new();
        for lines in self.lines.chunk_by(|a, b| a.case_id == b.case_id) {
            let Some(section) = section_for(lines, selection) else { continue };
            let (case_id, card) = (lines[0].case_id, || Card::new(self, lines));
            if has(case_id, &id)
                && (selection.group.is_empty() || card().group == Some(&selection.group))
                && (has(case_id, &text)
                    || declaring.contains(case_id)
                    || card().texts().iter().flatten().any(|whole| has(whole, &text)))
            {
                sections.entry(section).or_default().push(lines);
            }
        }
        sections.values_mut().for_each(|cases| cases.sort_by_key(|lines| lines[0].rank));
        sections
    }

    pub fn filters(&self) -> Filters<'a> {
        let sides = [Some(self.run), self.comparison.map(|compared| &*compared.baseline)];
        let cases = sides.into_iter().flatten().flat_map(|run| run.results.iter());
        let checks = self.lines.iter().filter_map(|line| Some(line.verdict?.assertion.as_str()));
        // Hashing first, since there are few names and many lines.
        let sorted = |names: HashSet<_>| names.into_iter().collect();
        Filters {
            checks: sorted(checks.collect()),
            groups: sorted(cases.filter_map(|case| case.group.as_deref()).collect()),
        }
    }
}

/// A case is under a section that was asked for if any of its checks is, but for a quiet one.
fn section_for(lines: &[Line], selection: &Selection) -> Option<Section> {
    let own = lines[0].section;
    let is_wanted = |line: &Line| {
        let is_named = line.verdict.is_some_and(|verdict| verdict.assertion == selection.check);
        (selection.check.is_empty() || is_named)
            && match selection.section {
                Some(wanted) if wanted.is_quiet() => wanted == own,
                Some(wanted) => wanted == line.section,
                None => selection.check.is_empty() || !line.section.is_quiet(),
            }
    };
    lines.iter().any(is_wanted).then(|| selection.section.unwrap_or(own))
}

/// In the order of the terminal's worst cases, and then by the size of the change.
fn gate_lines(comparison: &Comparison) -> Vec<Line<'_>> {
    let mut places = HashMap::default();
    for (case, place) in comparison.worst_cases().iter().zip(0..) {
        places.extend(case.rows.iter().zip(0..).map(|(&row, within)| (row, (place, within))));
    }
    let rows = comparison.deltas().enumerate();
    let line = |(index, delta): (usize, _)| {
        let place = places.get(&index).copied();
        let section = section_of(delta, place.is_some())?;
        let change = delta.change_in_steps();
        let size = if section == Section::Improved { -change } else { change };
        Some(line_of(delta, index, section, place.unwrap_or((u32::MAX, size))))
    };
    let mut lines = Vec::with_capacity(rows.len());
    lines.extend(rows.filter(|(_, delta)| delta.row.scope == Scope::Case).filter_map(line));
    lines
}

fn line_of(delta: Delta<'_>, index: usize, section: Section, rank: (u32, i64)) -> Line<'_> {
    let (verdict, row) = (Some(delta.verdict), Some(index as u32));
    Line { case_id: delta.case_id, section, rank, verdict, row }
}

fn section_of(delta: Delta, needs_a_look: bool) -> Option<Section> {
    Some(match (delta.concern(), delta.row.outcome()) {
        (Concern::Suspended, _) => return None, // The run has a line for the whole case.
        (Concern::Contradicted | Concern::Regressed | Concern::CanaryRose, _) => Section::Worse,
        (Concern::Errored, _) => Section::Unjudged,
        (Concern::Unpaired | Concern::Replacement, _) => Section::Edited,
        (Concern::Dropped, _) => Section::Dropped,
        _ if delta.row.role.has_fixed_answer() => Section::Calibration,
        (_, Outcome::Errored) => Section::Unjudged,
        (_, Outcome::New | Outcome::Missing) => Section::AddedOrRemoved,
        (_, Outcome::Improved) => Section::Improved,
        _ if needs_a_look => Section::Worse, // It fell with the mean of its check.
        _ => Section::Unchanged,
    })
}

/// The cases that differ, in a diff's order.
fn diff_lines(comparison: &Comparison) -> Vec<Line<'_>> {
    let places: HashMap<usize, u32> = comparison.widest_first().into_iter().zip(0..).collect();
    let rows = comparison.verdict_rows().filter(|(_, delta)| delta.row.scope == Scope::Case);
    rows.map(|(index, delta)| match places.get(&index) {
        Some(&place) => line_of(delta, index, Section::Differs, (place, 0)),
        None => line_of(delta, index, Section::Unchanged, (0, 0)),
    })
    .collect()
}

/// A run's own verdicts, those furthest below their threshold first.
fn run_lines(run: &Run) -> Vec<Line<'_>> {
    let verdicts = run.results.iter().flat_map(|case| case.verdicts.iter().map(move |v| (case, v)));
    verdicts
        .map(|(case, verdict)| {
            let section = match verdict.status {
                Status::Error => Section::Unjudged,
                _ if case.is_contradicted_by(verdict) => Section::Failing,
                _ if case.has_fixed_answer() => Section::Calibration,
                Status::Fail => Section::Failing,
                Status::Pass => Section::Passing,
            };
            let in_band = !case.calibration.as_ref().is_some_and(|band| band.is_left_by(verdict));
            let margin = verdict.score.map_or(0, |score| steps(score.0 - verdict.threshold.0));
            let rank = (in_band.into(), margin);
            Line { case_id: &case.case_id, section, rank, verdict: Some(verdict), row: None }
        })
        .collect()
}

fn suspension(case: &Case) -> Line<'_> {
    let section = Section::Suspended;
    Line { case_id: &case.case_id, section, rank: (0, 0), verdict: None, row: None }
}
