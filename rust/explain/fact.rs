//! A finding in the JSON of `explain`.

use serde::Serialize;

use super::{Finding, Kind, Subject};
use crate::compare::{Delta, Interval, Scope};
use crate::document::{Num, Status, Verdict};

/// A check among the `facts` of `explain --json`: no reason, and no metadata.
#[derive(Debug, Serialize)]
pub struct CheckFact<'a> {
    about: &'static str,
    pub(super) after: Option<Num>,
    assertion: &'a str,
    assertion_id: &'a str,
    pub(super) before: Option<Num>,
    before_interval: Option<Interval>,
    case_id: &'a str,
    pub(super) delta: Option<Num>,
    denominator_moved: bool,
    /// What the person said, where the verdict contradicts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    good: Option<bool>,
    kind: Kind,
    noise_judged: &'a [Num],
    pub(super) noise_max: Option<Num>,
    pub(super) noise_min: Option<Num>,
    pub(super) noise_samples: usize,
    noise_sd: Option<Num>,
    noise_source: &'static str,
    noise_width: Option<Num>,
    pub(super) scope: Scope,
    threshold: Option<Num>,
}

impl<'a> Finding<'a> {
    pub fn fact(self) -> CheckFact<'a> {
        let blank = CheckFact {
            about: "check",
            after: None,
            assertion: self.verdict().map_or("", |verdict| &verdict.assertion),
            assertion_id: self.verdict().map_or("", |verdict| &verdict.assertion_id),
            before: None,
            before_interval: None,
            case_id: self.case_id.unwrap_or_default(),
            delta: None,
            denominator_moved: false,
            good: (self.verdict().filter(|_| self.kind == Kind::Contradicted))
                .map(|verdict| verdict.status == Status::Fail),
            kind: self.kind,
            noise_judged: &[],
            noise_max: None,
            noise_min: None,
            noise_samples: 0,
            noise_sd: None,
            noise_source: "",
            noise_width: None,
            scope: if self.case_id.is_some() { Scope::Case } else { Scope::Run },
            threshold: self.limits().map(|limits| limits.threshold),
        };
        match self.subject {
            Subject::Row(delta) => blank.of_row(delta),
            Subject::Alone(verdict) => blank.of_verdict(verdict),
            Subject::SuspendedCase => blank,
        }
    }
}

impl<'a> CheckFact<'a> {
    fn of_row(self, delta: Delta<'a>) -> Self {
        let row = delta.public();
        Self {
            after: row.after,
            before: row.before,
            before_interval: row.before_interval,
            delta: row.delta,
            denominator_moved: row.denominator_moved,
            noise_judged: row.noise_judged,
            noise_max: row.noise_max,
            noise_min: row.noise_min,
            noise_samples: row.noise_samples,
            noise_sd: row.noise_sd,
            noise_source: if row.noise_min.is_some() { "reference" } else { "" },
            noise_width: row.noise_width,
            ..self
        }
    }

    fn of_verdict(self, verdict: &Verdict) -> Self {
        Self {
            after: verdict.score,
            noise_max: verdict.sample_max,
            noise_min: verdict.sample_min,
            noise_samples: verdict.samples.len(),
            noise_source: if verdict.sampled() { "run" } else { "" },
            ..self
        }
    }
}
