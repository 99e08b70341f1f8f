//! A run's health: its counts of errors and suspensions, before any comparison.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{Agreement, Case, Contradiction, ErrorKind, Num, Run, Verdict};

/// How many of each kind of finding are named; all are counted.
const NAMED: usize = 20;

/// The case ids that a suite declares now.
#[derive(Debug, Default)]
pub struct Declared<'a> {
    /// Not canaries, calibration cases or reviewed answers.
    pub subject: Vec<&'a str>,
    pub watching: Vec<&'a str>,
}

/// A count, and the first few of what was counted.
#[derive(Debug, Serialize)]
pub struct Listed<T> {
    pub count: usize,
    pub first: Vec<T>,
}

impl<T> Listed<T> {
    pub fn push(&mut self, item: T) {
        self.count += 1;
        if self.first.len() < NAMED {
            self.first.push(item);
        }
    }

    pub fn any(&self) -> bool {
        self.count > 0
    }
}

impl<T> Default for Listed<T> {
    fn default() -> Self {
        Self { count: 0, first: Vec::new() }
    }
}

impl<T> FromIterator<T> for Listed<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut listed = Self::default();
        items.into_iter().for_each(|item| listed.push(item));
        listed
    }
}

/// A case id and a check's name.
pub type Place<'a> = (&'a str, &'a str);

#[derive(Debug, Serialize)]
pub struct OutOfBand<'a> {
    pub case_id: &'a str,
    pub check: &'a str,
    pub score: Option<Num>,
    pub samples: &'a [Num],
    pub low: Num,
    pub high: Num,
}

impl Case {
    /// The verdicts of a calibration case that lie outside its band.
    pub fn out_of_band(&self) -> impl Iterator<Item = OutOfBand<'_>> {
        self.calibration.iter().flat_map(move |band| {
            self.verdicts.iter().filter(|verdict| band.is_left_by(verdict)).map(|verdict| {
                OutOfBand {
                    case_id: &self.case_id,
                    check: &verdict.assertion,
                    score: verdict.score,
                    samples: &verdict.samples,
                    low: band.low,
                    high: band.high,
                }
            })
        })
    }
}

/// What can be said of an error without its reason, which may quote an input or an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum ErrorSource {
    TargetRaised,
    /// The target returned something other than a response.
    TargetShape,
    /// Too few of a check's samples agreed.
    Disagreement,
    Check,
}

#[derive(Debug, Serialize)]
pub struct ErrorCount<'a> {
    kind: ErrorSource,
    /// Empty where the target failed.
    check: &'a str,
    cases: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Health<'a> {
    pub cases: usize,
    pub checks: usize,
    pub errored_checks: usize,
    pub suspended: usize,
    pub on_the_line: usize,
    pub nothing_judged: bool,
    /// Cases with an errored verdict.
    pub unjudged: Listed<&'a str>,
    /// Those cases by the kind of their errors, the commonest first.
    pub errors: Vec<ErrorCount<'a>>,
    pub unreconciled: Listed<Place<'a>>,
    pub misnamed: Listed<Place<'a>>,
    pub out_of_band: Listed<OutOfBand<'a>>,
    pub contradictions: Listed<Contradiction<'a>>,
    /// The reviewed answers with a contradiction, by what the person said.
    pub passed_no: usize,
    pub failed_yes: usize,
    pub agreement: Option<Agreement>,
    pub errored_aggregates: Listed<&'a str>,
    /// Aggregates left without a score by suspensions, which never fail a run.
    pub suspended_aggregates: Listed<&'a str>,
}

impl<'a> Health<'a> {
    fn add_case(&mut self, case: &'a Case) {
        let errored_before = self.errored_checks;
        let is_fixed = case.has_fixed_answer();
        if is_fixed {
            self.add_fixed_answer(case);
        }
        for (place, verdict) in case.places() {
            self.on_the_line += usize::from(!is_fixed && verdict.on_the_line());
            if verdict.errored() {
                self.add_error(place, verdict);
            }
        }
        if self.errored_checks > errored_before {
            self.unjudged.push(&case.case_id);
        }
        self.checks += case.verdicts.len();
        self.suspended += usize::from(case.suspended);
    }

    fn add_fixed_answer(&mut self, case: &'a Case) {
        case.out_of_band().for_each(|found| self.out_of_band.push(found));
        case.contradictions().for_each(|found| self.contradictions.push(found));
        if let Some(reviewed) = case.reviewed.as_ref().filter(|_| case.is_contradicted()) {
            *if reviewed.good { &mut self.failed_yes } else { &mut self.passed_no } += 1;
        }
    }

    fn add_error(&mut self, place: Place<'a>, verdict: &Verdict) {
        self.errored_checks += 1;
        if verdict.is_error_of("unreconciled") {
            self.unreconciled.push(place);
        }
        if verdict.is_error_of("misnamed") {
            self.misnamed.push(place);
        }
    }

    fn add_aggregate(&mut self, verdict: &'a Verdict) {
        self.on_the_line += usize::from(verdict.on_the_line());
        if verdict.emptied_by_suspension() {
            self.suspended_aggregates.push(&verdict.assertion);
        } else if verdict.errored() {
            self.errored_aggregates.push(&verdict.assertion);
        }
    }
}

impl Run {
    /// Without `declared`, the run's own cases stand for the suite's.
    pub fn health(&self, declared: Option<&Declared>) -> Health<'_> {
        let mut health = Health {
            cases: self.results.len(),
            nothing_judged: self.nothing_judged(declared),
            agreement: self.agreement(),
            ..Health::default()
        };
        self.results.iter().for_each(|case| health.add_case(case));
        self.aggregate.iter().for_each(|verdict| health.add_aggregate(verdict));
        if health.unjudged.any() {
            health.errors = self.error_counts();
        }
        health
    }

    fn error_counts(&self) -> Vec<ErrorCount<'_>> {
        let (mut counts, mut of_case) = (BTreeMap::new(), Vec::new());
        for case in self.results.iter() {
            let errored = case.verdicts.iter().filter(|verdict| verdict.errored());
            of_case.extend(errored.map(|verdict| match case.error_kind {
                Some(ErrorKind::Raised) => (ErrorSource::TargetRaised, ""),
                Some(ErrorKind::Shape) => (ErrorSource::TargetShape, ""),
                None if verdict.metadata.get("agreement").is_some() => {
                    (ErrorSource::Disagreement, verdict.assertion.as_str())
                }
                None => (ErrorSource::Check, verdict.assertion.as_str()),
            }));
            of_case.sort_unstable();
            of_case.dedup();
            of_case.drain(..).for_each(|error| *counts.entry(error).or_default() += 1);
        }
        let count = |((kind, check), cases)| ErrorCount { kind, check, cases };
        let mut errors: Vec<_> = counts.into_iter().map(count).collect();
        errors.sort_by_key(|error| Reverse(error.cases));
        errors
    }

    /// Subject cases count; where a suite has none, those that watch do.
    fn nothing_judged(&self, declared: Option<&Declared>) -> bool {
        let cases = &self.results;
        let Some(Declared { subject, watching }) = declared else {
            let has_subjects = cases.iter().any(Case::is_subject);
            return !cases.iter().any(|case| case.is_subject() == has_subjects && case.is_scored());
        };
        let counting = if subject.is_empty() { watching } else { subject };
        !counting.iter().any(|id| cases.position(id).is_some_and(|at| cases[at].is_scored()))
    }

    /// Those of `ids` that this run lacks, or holds with no verdict, as it does a suspended case.
    pub fn not_run<'a>(&self, ids: &[&'a str]) -> Listed<&'a str> {
        let found = ids.iter().zip(self.results.find_all(ids.iter().copied()));
        found
            .filter(|(_, case)| case.is_none_or(|case| case.verdicts.is_empty()))
            .map(|(id, _)| *id)
            .collect()
    }

    /// Where the checks that were asked and the verdicts that came back did not match.
    pub fn unreconciled(&self) -> impl Iterator<Item = Place<'_>> {
        let places = self.results.iter().flat_map(Case::places);
        places.filter(|(_, verdict)| verdict.is_error_of("unreconciled")).map(|(place, _)| place)
    }

    /// Each scored verdict with samples that errored, and how many were judged of those asked.
    pub fn partly_judged(&self) -> Vec<(Place<'_>, i64, i64)> {
        let partly = self.results.iter().flat_map(Case::places).filter_map(|(place, verdict)| {
            let errored = verdict
                .metadata
                .int("errored_samples")
                .filter(|&count| count > 0 && verdict.sampled() && !verdict.errored())?;
            let asked = verdict.metadata.int("samples")?;
            Some((place, asked.saturating_sub(errored), asked))
        });
        partly.collect()
    }
}
