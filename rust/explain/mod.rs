//! The checks that `explain` lists: what moved against a baseline, or what fails in a run alone.

mod fact;
mod outline;
mod tally;

use serde::Serialize;

pub use fact::CheckFact;
pub use outline::outline;
pub use tally::DetailedTally;

use crate::compare::{Comparison, Delta, Outcome, Scope, Step};
use crate::document::{Num, Run, Status, Verdict};

/// In the order in which they are listed. `WithinNoise` goes with `Unchanged`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Contradicted,
    Regressed,
    Failing,
    Errored,
    New,
    Missing,
    Improved,
    WithinNoise,
    Unchanged,
    Suspended,
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    Row(Delta<'a>),
    Alone(&'a Verdict),
    SuspendedCase,
}

#[derive(Clone, Copy)]
pub struct Finding<'a> {
    kind: Kind,
    /// None for an aggregate or a gate.
    case_id: Option<&'a str>,
    subject: Subject<'a>,
}

impl<'a> Finding<'a> {
    fn verdict(self) -> Option<&'a Verdict> {
        match self.subject {
            Subject::Row(delta) => Some(delta.verdict),
            Subject::Alone(verdict) => Some(verdict),
            Subject::SuspendedCase => None,
        }
    }

    /// The verdict whose threshold and tolerance apply. The row of a gate has no such limits.
    fn limits(self) -> Option<&'a Verdict> {
        match self.subject {
            Subject::Row(delta) if delta.row.decision.step == Step::Gate => None,
            Subject::Row(delta) if delta.by_baseline_limits() => delta.before,
            Subject::Row(delta) => delta.now,
            _ => self.verdict(),
        }
    }
}

/// Every row but those that stood still. A fixed answer is listed only if it contradicts a person,
/// errored or went.
pub fn findings(comparison: &Comparison) -> Vec<Finding<'_>> {
    let finding = |delta| {
        let kind = kind_of(delta)?;
        let case_id = (delta.row.scope == Scope::Case).then_some(delta.case_id);
        Some(Finding { kind, case_id, subject: Subject::Row(delta) })
    };
    let mut found: Vec<_> = comparison.deltas().filter_map(finding).collect();
    found.sort_by_key(|finding| finding.kind.min(Kind::WithinNoise));
    found.extend(suspensions(&comparison.run));
    found
}

fn kind_of(delta: Delta) -> Option<Kind> {
    Some(match delta.row.outcome() {
        _ if delta.row.contradicts => Kind::Contradicted,
        _ if delta.row.dropped => Kind::Missing,
        _ if delta.row.role.has_fixed_answer() && !delta.now.is_some_and(Verdict::errored) => {
            return None;
        }
        Outcome::Errored => Kind::Errored,
        Outcome::Regressed => Kind::Regressed,
        Outcome::New => Kind::New,
        Outcome::Missing => Kind::Missing,
        Outcome::Improved => Kind::Improved,
        Outcome::Unchanged if delta.change() == Some(Num(0.0)) => return None,
        Outcome::Unchanged if delta.within_noise() => Kind::WithinNoise,
        Outcome::Unchanged => Kind::Unchanged,
    })
}

/// The verdicts that do not pass. A fixed answer is held to its band or its review instead.
pub fn findings_alone(run: &Run) -> Vec<Finding<'_>> {
    let of_cases = run
        .results
        .iter()
        .flat_map(|case| case.verdicts.iter().map(move |verdict| (Some(case), verdict)));
    let verdicts = of_cases.chain(run.aggregate.iter().map(|verdict| (None, verdict)));
    let findings = verdicts.filter_map(|(case, verdict)| {
        let kind = match verdict.status {
            Status::Error => Kind::Errored,
            _ if case.is_some_and(|case| case.is_contradicted_by(verdict)) => Kind::Contradicted,
            Status::Fail if case.is_none_or(|case| !case.has_fixed_answer()) => Kind::Failing,
            _ => return None,
        };
        let case_id = case.map(|case| case.case_id.as_str());
        Some(Finding { kind, case_id, subject: Subject::Alone(verdict) })
    });
    let mut found: Vec<_> = findings.collect();
    found.sort_by_key(|finding| finding.kind);
    found.extend(suspensions(run));
    found
}

fn suspensions(run: &Run) -> impl Iterator<Item = Finding<'_>> {
    run.results.iter().filter(|case| case.suspended).map(|case| Finding {
        kind: Kind::Suspended,
        case_id: Some(&case.case_id),
        subject: Subject::SuspendedCase,
    })
}
