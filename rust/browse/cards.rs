//! The card of one case: its checks, and on each side the answer that explains them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::sections::{CaseList, Filters, Line, Section, Selection, Subject};
use crate::compare::{Concern, Delta, Half, Outcome, Scope, Step, with_edits_joined};
use crate::document::{Band, Case, ErrorKind, Listed, Num, Response, Run, Status, Verdict};

/// The answers on a card, besides the one that explains it.
const OTHER_ANSWERS: usize = 4;
/// A section's cards end here, in bytes of users' text. No page could show more.
const SECTION_BYTES: usize = 32 << 20;

#[derive(Serialize)]
pub struct Cards<'a> {
    sections: BTreeMap<Section, Listed<Card<'a>>>,
    /// The rows of aggregates and of red gates, the worst first.
    run_rows: Vec<usize>,
    #[serde(flatten)]
    filters: Filters<'a>,
}

pub fn cards<'a>(case_list: &CaseList<'a>, selection: &Selection) -> Cards<'a> {
    let window = |(section, cases): (Section, Vec<&[Line<'a>]>)| {
        let is_unremarkable = section.is_quiet() || section == Section::AddedOrRemoved;
        let limit = if is_unremarkable { selection.unremarkable_limit } else { selection.limit };
        let mut bytes = 0;
        let cards = cases.iter().skip(selection.start).take(limit);
        let first = cards.map(|lines| Card::new(case_list, lines)).take_while(|card| {
            let has_room = bytes < SECTION_BYTES;
            bytes += card.texts().iter().flatten().map(|text| text.len()).sum::<usize>();
            has_room
        });
        (section, Listed { count: cases.len(), first: first.collect() })
    };
    let sections = case_list.sections(selection).into_iter().map(window).collect();
    Cards {
        sections,
        run_rows: run_rows(case_list.subject, selection),
        filters: case_list.filters(),
    }
}

fn run_rows(subject: Subject, selection: &Selection) -> Vec<usize> {
    let (comparison, mut rows) = match subject {
        Subject::Gate(comparison) => (comparison, Vec::new()),
        Subject::Diff(comparison) => (comparison, comparison.widest_first()),
        Subject::Alone(_) => return Vec::new(),
    };
    let delta = |&index: &usize| comparison.delta(index).expect("an index of its own");
    if let Subject::Gate(_) = subject {
        let last_first = (0..comparison.deltas().len()).rev();
        rows.extend(last_first.take_while(|index| delta(index).row.scope == Scope::Run));
        rows.reverse();
        rows.retain(|index| {
            delta(index).row.decision.step != Step::Gate || delta(index).concern() != Concern::None
        });
        rows.sort_by_key(|index| (delta(index).concern(), delta(index).row.rank()));
    }
    rows.retain(|index| {
        let is_named = || delta(index).verdict.assertion == selection.check;
        delta(index).row.scope == Scope::Run && (selection.check.is_empty() || is_named())
    });
    rows
}

/// What a page's filter needs of a case: its id, its group, the checks that moved, and the starts
/// of the input, of the answers before and now, and of all its other texts together.
#[derive(Serialize)]
pub struct IndexEntry<'a>(&'a str, Option<&'a str>, Vec<&'a str>, [String; 4]);

/// An entry for every case that changed, in the order of the cards. `length` is in characters.
pub fn index<'a>(
    case_list: &CaseList<'a>,
    length: usize,
) -> BTreeMap<Section, Vec<IndexEntry<'a>>> {
    let entry = |lines: &&[Line<'a>]| {
        let card = Card::new(case_list, lines);
        let moved = card.checks.iter().filter(|check| check.moved).map(|check| check.check);
        let texts = card.texts().map(|texts| {
            let lines = texts.iter().flat_map(|text| "\n".chars().chain(text.chars()));
            lines.skip(1).take(length).collect()
        });
        IndexEntry(card.case_id, card.group, moved.collect(), texts)
    };
    let changed = case_list.sections(&Selection::default()).into_iter().filter(|s| !s.0.is_quiet());
    changed.map(|(section, cases)| (section, cases.iter().map(entry).collect())).collect()
}

#[derive(Serialize)]
pub struct Card<'a> {
    case_id: &'a str,
    pub(super) group: Option<&'a str>,
    canary: bool,
    band: Option<&'a Band>,
    /// What a person said of its fixed answer.
    good: Option<bool>,
    error_kind: Option<ErrorKind>,
    suspended_reason: Option<&'a str>,
    /// Whether the run says what the case declared.
    has_digest: bool,
    /// It declared something else on the other side.
    edited: bool,
    /// None where the target was not asked about the case.
    before: Option<Answers<'a>>,
    now: Option<Answers<'a>>,
    checks: Vec<Check<'a>>,
}

impl<'a> Card<'a> {
    pub(super) fn new(case_list: &CaseList<'a>, lines: &[Line<'a>]) -> Self {
        let case_id = lines[0].case_id;
        let find = |run: &'a Run| Some(&run.results[run.results.position(case_id)?]);
        let (now, before) =
            (find(case_list.run), case_list.comparison.and_then(|c| find(&c.baseline)));
        let case = now.or(before).expect("a line has a case");
        let delta = |line: &Line| case_list.comparison?.delta(line.row? as usize);
        let checks = lines.iter().filter_map(|line| Check::new(case_list, line, delta(line), case));
        let [verdict_now, verdict_before] = match delta(&lines[0]) {
            Some(delta) => [delta.now, delta.before],
            None => [lines[0].verdict, None],
        };
        // What shows a change is the worst answer of the lower side, beside a typical one.
        let rose = verdict_now.zip(verdict_before).is_some_and(|(a, b)| a.score > b.score);
        let is_asked = |case: &&Case| !case.suspended && !case.has_fixed_answer();
        let answers_before = before.filter(is_asked).zip(case_list.answers_before.as_ref());
        Self {
            case_id,
            group: case.group.as_deref().or_else(|| before?.group.as_deref()),
            canary: case.canary,
            band: case.calibration.as_deref(),
            good: case.reviewed.as_ref().map(|reviewed| reviewed.good),
            error_kind: now.and_then(|now| now.error_kind),
            suspended_reason: case.suspended_reason.as_deref(),
            has_digest: now.is_some_and(|now| now.digest.is_some()),
            edited: (now.and_then(|now| now.digest).zip(before.and_then(|before| before.digest)))
                .is_some_and(|(now, before)| now != before),
            before: answers_before
                .filter(|_| !case.suspended)
                .map(|(case, answers)| Answers::new(answers.of(case), verdict_before, rose)),
            now: (now.filter(is_asked))
                .map(|case| Answers::new(case_list.answers_now.of(case), verdict_now, !rose)),
            checks: with_edits_joined(checks),
        }
    }

    /// The input, the answer before, the answer now, and all the other texts of users.
    pub(super) fn texts(&self) -> [Vec<&'a str>; 4] {
        let shown = |side: &Option<Answers<'a>>| side.as_ref().and_then(|side| side.shown);
        let (before, now) = (shown(&self.before), shown(&self.now));
        let mut rest: Vec<&str> = self.checks.iter().filter_map(|check| check.reason).collect();
        rest.extend(self.suspended_reason);
        for response in [now, before].into_iter().flatten() {
            let calls = response.tool_calls.iter().flatten();
            let in_calls = calls.flat_map(|call| [&call.tool, &call.arguments, &call.result]);
            rest.extend(in_calls.flatten().chain(response.context.iter().flatten()).map(|t| &**t));
        }
        rest.extend([&self.now, &self.before].into_iter().flatten().flat_map(|side| &side.others));
        let output = |side: Option<&'a Response>| side.and_then(|side| side.output.as_deref());
        let input = |side: Option<&'a Response>| side.and_then(|side| side.input.as_deref());
        rest.extend(input(before).filter(|&old| Some(old) != input(now)));
        let [input, before, now] = [input(now), output(before), output(now)].map(Vec::from_iter);
        [input, before, now, rest]
    }
}

/// One side's recorded answers to a case.
#[derive(Default, Serialize)]
struct Answers<'a> {
    shown: Option<&'a Response>,
    /// Which sample is shown, from 1; how many there are; and what it scored, if that is known.
    sample: (usize, usize, Option<Num>),
    /// The first few other outputs, each once.
    others: Vec<&'a str>,
}

impl<'a> Answers<'a> {
    /// Shows the sample that `verdict` scored `lowest`, or else the one nearest to its mean.
    fn new(responses: &'a [Response], verdict: Option<&Verdict>, lowest: bool) -> Self {
        if responses.iter().all(|response| response.withheld) {
            return Self::default();
        }
        let count = responses.len();
        let scored = verdict.filter(|verdict| verdict.samples.len() == count).and_then(|verdict| {
            let aim = if lowest { 0.0 } else { verdict.score?.0 };
            let samples = verdict.samples.iter().copied().enumerate();
            samples.min_by(|a, b| (a.1.0 - aim).abs().total_cmp(&(b.1.0 - aim).abs()))
        });
        let named = || sample_named_by(verdict?).filter(|&at| at < count);
        let at = scored.map(|(at, _)| at).or_else(named).unwrap_or(0);
        let mut outputs = Vec::from_iter(responses[at].output.as_deref());
        let own = outputs.len();
        for output in responses.iter().filter_map(|response| response.output.as_deref()) {
            if outputs.len() < own + OTHER_ANSWERS && !outputs.contains(&output) {
                outputs.push(output);
            }
        }
        let sample = (at + 1, count, scored.map(|(_, score)| score));
        Self { shown: Some(&responses[at]), sample, others: outputs.split_off(own) }
    }
}

/// The scores of samples leave out errors, so then only the reason says which sample it explains.
fn sample_named_by(verdict: &Verdict) -> Option<usize> {
    let (_, rest) = verdict.reason.as_deref()?.split_once("); sample ")?;
    rest.split_once(':')?.0.parse::<usize>().ok()?.checked_sub(1)
}

#[derive(Serialize)]
struct Check<'a> {
    check: &'a str,
    /// The outcome, or the status where there is no baseline.
    mark: &'static str,
    moved: bool,
    before: Option<Num>,
    now: Option<Num>,
    /// The threshold, if the score is below it.
    below: Option<Num>,
    reason: Option<&'a str>,
    samples: &'a [Num],
    reasks: &'a [Option<Num>],
    /// The index of its row, where the scores alone do not say what happened.
    row: Option<u32>,
}

impl<'a> Check<'a> {
    fn new(
        case_list: &CaseList,
        line: &Line<'a>,
        delta: Option<Delta<'a>>,
        case: &Case,
    ) -> Option<Self> {
        let verdict = line.verdict?;
        let now = delta.map_or(Some(verdict), |delta| delta.now);
        let moved = !line.section.is_quiet();
        let (mark, needs_words) = match (case_list.subject, delta) {
            (Subject::Gate(_), Some(delta)) => (mark_of(delta, line.section), !is_plain(delta)),
            (Subject::Diff(_), _) => (if moved { "differs" } else { "unchanged" }, moved),
            _ => (mark_alone(verdict, case), false),
        };
        let limits = delta.filter(|d| d.by_baseline_limits()).and_then(|d| d.before).or(now);
        let score = now.and_then(|now| now.score);
        Some(Self {
            check: &verdict.assertion,
            mark,
            moved,
            before: delta.and_then(|delta| delta.before?.score),
            now: score,
            below: (limits.map(|limits| limits.threshold))
                .filter(|&bar| !case.has_fixed_answer() && score.is_some_and(|score| score < bar)),
            reason: now.and_then(|now| now.reason.as_deref()),
            samples: now.map_or(&[], |now| &now.samples),
            reasks: now.map_or(&[], |now| &now.reasks),
            row: line.row.filter(|_| needs_words && (moved || delta.is_some_and(has_changed))),
        })
    }
}

impl<'a> Half for Check<'a> {
    type Name = &'a str;

    fn half(&self) -> Option<(&'a str, bool)> {
        (self.mark == "edited").then_some((self.check, self.before.is_none()))
    }

    fn before(&mut self) -> &mut Option<Num> {
        &mut self.before
    }
}

fn has_changed(delta: Delta) -> bool {
    delta.change() != Some(Num(0.0))
}

/// Its two scores and its threshold are all there is to say.
fn is_plain(delta: Delta) -> bool {
    let is_usual = matches!(delta.concern(), Concern::Regressed | Concern::None);
    is_usual
        && delta.change().is_some()
        && delta.row.gate_effect.is_none()
        && delta.floor().is_none()
        && !delta.by_baseline_limits()
}

fn mark_of(delta: Delta, section: Section) -> &'static str {
    match (delta.concern(), delta.row.outcome()) {
        (Concern::Contradicted, _) => "contradicted",
        (Concern::OutOfBand, _) => "out_of_band",
        (Concern::Unpaired | Concern::Replacement, _) => "edited",
        (Concern::Errored, _) | (_, Outcome::Errored) => "errored",
        (_, Outcome::Improved) => "improved",
        (_, Outcome::New) => "new",
        (_, Outcome::Missing) => "missing",
        (_, Outcome::Unchanged) if section != Section::Worse => "unchanged",
        _ => "regressed",
    }
}

fn mark_alone(verdict: &Verdict, case: &Case) -> &'static str {
    match (verdict.status, &case.calibration) {
        (Status::Error, _) => "errored",
        (_, Some(band)) if band.is_left_by(verdict) => "out_of_band",
        _ if case.is_contradicted_by(verdict) => "contradicted",
        _ if case.has_fixed_answer() => "pass",
        (status, _) => status.name(),
    }
}
