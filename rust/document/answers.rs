//! Recorded answers: finding those that a baseline scored, and reading a document without them.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Case, Response, Run, Verdict};
use crate::error::Result;
use crate::json::{self, Map, Text};

/// The runs behind a baseline that was promoted in part, and so has a key of its own.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "a promoted_from object")]
pub struct PromotedFrom {
    /// By case id, the key of the run that the case was taken from.
    pub cases: Map<Text>,
    /// The key of the run that has all the other cases.
    pub run: Text,
    #[serde(flatten, skip_serializing)]
    _unknown: (),
}

/// A baseline, and those of the runs behind it that are stored.
pub struct BaselineAnswers<'a> {
    baseline: &'a Run,
    key: String,
    runs: Vec<(String, &'a Run)>,
}

impl<'a> BaselineAnswers<'a> {
    pub fn new(baseline: &'a Run, runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let runs = runs.into_iter().map(|run| (run.key(), run)).collect();
        Self { baseline, key: baseline.key(), runs }
    }

    /// Those of one of the baseline's cases. Empty unless they are the very ones that it scored.
    pub fn of(&self, case: &'a Case) -> &'a [Response] {
        if case.responses.is_empty() {
            self.measured(case).map_or(&[], |measured| &measured.responses)
        } else {
            &case.responses
        }
    }

    fn measured(&self, case: &Case) -> Option<&'a Case> {
        let key = (self.baseline.promoted_from.as_ref())
            .map_or(self.key.as_str(), |from| from.cases.get(&case.case_id).unwrap_or(&from.run));
        let (_, run) = self.runs.iter().find(|(own, _)| own == key)?;
        let measured = &run.results[run.results.position(&case.case_id)?];
        // Someone may have merged or edited the baseline since.
        case.has_the_scores_of(measured).then_some(measured)
    }

    /// The baseline, with the answers that are known. A redacted one can hold none.
    pub fn in_baseline(&self) -> Run {
        if self.baseline.redacted {
            return self.baseline.clone();
        }
        let answered = |case: &'a Case| Case {
            responses: self.of(case).iter().filter(|one| !one.withheld).cloned().collect(),
            ..case.clone()
        };
        let cases: Vec<Case> = self.baseline.results.iter().map(answered).collect();
        Run { results: Arc::new(cases.into()), ..self.baseline.clone() }
    }
}

impl Case {
    pub(super) fn has_the_scores_of(&self, other: &Self) -> bool {
        agree(&self.digest, &other.digest)
            && self.verdicts.len() == other.verdicts.len()
            && self.verdicts.iter().zip(&other.verdicts).all(|(a, b)| is_same_verdict(a, b))
    }

    /// Whether it was read without the answers that it has.
    pub fn has_answers_on_disk(&self) -> bool {
        *self.responses == [placeholder()]
    }
}

fn placeholder() -> Response {
    Response { oversize: true, ..Response::default() }
}

fn is_same_verdict(a: &Verdict, b: &Verdict) -> bool {
    (&a.assertion_id, a.score, &a.samples) == (&b.assertion_id, b.score, &b.samples)
        && agree(&a.reason, &b.reason)
}

/// What redaction left out contradicts nothing.
fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
    a.is_none() || b.is_none() || a == b
}

/// A case that lets go of its answers as soon as they are found valid. One that has no text stays
/// in their place, for the rules on which cases and documents may hold any.
#[derive(Deserialize)]
#[serde(from = "Case")]
struct Unanswered(Case);

impl From<Case> for Unanswered {
    fn from(mut case: Case) -> Self {
        let is_valid = |response: &Response| !response.withheld && response.validate(false).is_ok();
        if !case.responses.is_empty() && case.responses.iter().all(is_valid) {
            case.responses = Box::new([placeholder()]);
        }
        Self(case)
    }
}

impl From<Unanswered> for Case {
    fn from(case: Unanswered) -> Self {
        case.0
    }
}

impl Run {
    /// As `read_large`, for whoever shows no answer, in memory that does not grow with them.
    pub fn read_large_without_answers(path: &Path) -> Option<Self> {
        Self::read_large_as::<Unanswered>(path)
    }

    pub fn read_without_answers(path: &Path) -> Result<Self> {
        let large = Self::read_large_without_answers(path);
        large.map_or_else(|| json::with_file(path, Self::from_bytes), Ok)
    }
}
