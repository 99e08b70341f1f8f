//! How a judge did in one run: where it contradicts a person, and where it is unsure.

use serde::Serialize;

use super::{Case, Num, Run, Status, Verdict};

/// The normal quantile of a 95% interval.
const Z: f64 = 1.959964;
/// How near its threshold a score is uncertain, if its check has no tolerance.
const DEFAULT_MARGIN: Num = Num(0.05);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// The named check passed an answer that a person rejected.
    PassedNo,
    /// A check failed an answer that a person approved.
    FailedYes,
}

/// A verdict on a reviewed answer that goes against the person's.
#[derive(Debug, Serialize)]
pub struct Contradiction<'a> {
    pub assertion_id: &'a str,
    pub case_id: &'a str,
    pub check: &'a str,
    pub direction: Direction,
    /// The verdict is not the named check's, but that of a check on the answer's steps.
    pub on_the_steps: bool,
    pub score: Option<Num>,
}

impl Case {
    /// Whether `verdict`, one of this case's, goes against the person who reviewed its answer.
    pub fn is_contradicted_by(&self, verdict: &Verdict) -> bool {
        self.reviewed.as_ref().is_some_and(|reviewed| match verdict.status {
            Status::Pass => !reviewed.good && verdict.assertion_id == reviewed.assertion_id,
            Status::Fail => reviewed.good,
            Status::Error => false,
        })
    }

    pub fn is_contradicted(&self) -> bool {
        self.contradictions().next().is_some()
    }

    pub fn contradictions(&self) -> impl Iterator<Item = Contradiction<'_>> {
        self.reviewed.iter().flat_map(move |reviewed| {
            let against = self.verdicts.iter().filter(|verdict| self.is_contradicted_by(verdict));
            against.map(|verdict| Contradiction {
                assertion_id: &verdict.assertion_id,
                case_id: &self.case_id,
                check: &verdict.assertion,
                direction: if reviewed.good { Direction::FailedYes } else { Direction::PassedNo },
                on_the_steps: verdict.assertion_id != reviewed.assertion_id,
                score: verdict.score,
            })
        })
    }

    /// Whether the judge said what the person did. `None` unless it scored a reviewed answer.
    fn judge_agrees(&self) -> Option<bool> {
        let named = &self.reviewed.as_ref()?.assertion_id;
        let verdict = self.verdicts.iter().find(|verdict| verdict.assertion_id == *named)?;
        (!verdict.errored()).then(|| !self.is_contradicted_by(verdict))
    }
}

/// The share of the reviewed answers on which the judge said what the person did.
#[derive(Debug, Serialize)]
pub struct Agreement {
    pub agreed: usize,
    /// Wilson's score interval, at 95%.
    pub interval: [Num; 2],
    /// The reviewed answers that the judge scored.
    pub judged: usize,
    pub rate: Num,
}

impl Agreement {
    /// `None` if nothing was judged.
    pub fn new(agreed: usize, judged: usize) -> Option<Self> {
        (judged > 0).then(|| {
            let (n, squared) = (judged as f64, Z * Z);
            let rate = agreed as f64 / n;
            let centre = rate + squared / (2.0 * n);
            let half = Z * (rate * (1.0 - rate) / n + squared / (4.0 * n * n)).sqrt();
            let ends = [centre - half, centre + half].map(|end| end / (1.0 + squared / n));
            let interval = ends.map(|end| end.clamp(0.0, 1.0).into());
            Self { agreed, interval, judged, rate: rate.into() }
        })
    }
}

/// A judge's score that is `near` its threshold, or whose samples are `split`. It gates nothing.
#[derive(Debug, Serialize)]
pub struct Uncertain<'a> {
    agreement: Option<Num>,
    case_id: &'a str,
    check: &'a str,
    errored_samples: i64,
    margin: Num,
    margin_declared: bool,
    near: bool,
    score: Num,
    split: bool,
    threshold: Num,
}

impl<'a> Uncertain<'a> {
    fn of(case_id: &'a str, verdict: &'a Verdict) -> Option<Self> {
        let score = verdict.score.filter(|_| verdict.judged)?;
        let margin_declared = verdict.tolerance.0 > 0.0;
        let margin = if margin_declared { verdict.tolerance } else { DEFAULT_MARGIN };
        let near = (score.0 - verdict.threshold.0).abs() <= margin.0 + 1e-9;
        let metadata = &verdict.metadata;
        let agreement = metadata.get("agreement").and_then(|share| share.as_number());
        let errored = metadata.int("errored_samples").unwrap_or(0);
        let split = (errored > 0 || agreement.is_some_and(|share| share < 1.0))
            && metadata.int("samples") >= Some(2);
        (near || split).then(|| Self {
            agreement: agreement.filter(|_| split).map(Num::from),
            case_id,
            check: &verdict.assertion,
            errored_samples: if split { errored } else { 0 },
            margin,
            margin_declared,
            near,
            score,
            split,
            threshold: verdict.threshold,
        })
    }
}

impl Run {
    pub fn contradictions(&self) -> impl Iterator<Item = Contradiction<'_>> {
        self.results.iter().flat_map(Case::contradictions)
    }

    /// `None` if the judge scored no reviewed answer.
    pub fn agreement(&self) -> Option<Agreement> {
        let (agreed, judged) = (self.results.iter().filter_map(Case::judge_agrees))
            .fold((0, 0), |(agreed, judged), agrees| (agreed + usize::from(agrees), judged + 1));
        Agreement::new(agreed, judged)
    }

    /// Among the verdicts on the target's answers.
    pub fn uncertain(&self) -> impl Iterator<Item = Uncertain<'_>> {
        let cases = self.results.iter().filter(|case| !case.has_fixed_answer());
        cases
            .flat_map(Case::places)
            .filter_map(|((case_id, _), verdict)| Uncertain::of(case_id, verdict))
    }
}
