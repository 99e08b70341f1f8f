//! A row of the comparison, as it is kept: positions in the two documents, and the decision.

use serde::Serialize;

use super::classify::{Decision, Outcome, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Case,
    Run,
}

/// Where a verdict is. A document of 4 GiB holds far fewer than 2³² of them.
#[derive(Clone, Copy, Debug)]
pub enum At {
    Case(u32, u32),
    Aggregate(u32),
    Mean(u32),
}

/// What is true of a row's case: in the run, or in the baseline if the run lacks it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Role {
    pub canary: bool,
    pub calibration: bool,
    /// Whether a person called its answer good, if one reviewed it.
    pub reviewed: Option<bool>,
    /// In the run only.
    pub suspended: bool,
}

impl Role {
    /// The suite declares the case's answer, so its scores are about the judge and not the target.
    pub fn has_fixed_answer(self) -> bool {
        self.calibration || self.reviewed.is_some()
    }
}

/// What a paired gate made of one of its check's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GateEffect {
    Excused,
    /// It fell with the others, and their mean by less than `min_drop`.
    UnderMinDrop,
    /// It was worse, and then was not when asked again.
    Cleared,
    /// It was worse, and was not asked again often enough to settle it.
    Unconfirmed,
    /// The same, in a check that is red anyway.
    Suspected,
    Confirmed,
    Broken,
    OverLimit,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub now: Option<At>,
    pub before: Option<At>,
    pub scope: Scope,
    pub role: Role,
    pub decision: Decision,
    pub gate_effect: Option<GateEffect>,
    /// An earlier verdict of the same case has the same id.
    pub repeat: bool,
    /// A `missing` or `new` row of a check that was edited: same name, another id.
    pub unpaired: bool,
    /// Its case expects something else than in the baseline, so that it is `unpaired`.
    pub expectation_edited: bool,
    /// A `missing` row that the baseline scored, and that no edit or suspension accounts for.
    pub dropped: bool,
    pub out_of_band: bool,
    /// The run's verdict goes against the person who reviewed the answer.
    pub contradicts: bool,
}

impl Row {
    pub fn outcome(&self) -> Outcome {
        match self.gate_effect {
            None => self.decision.outcome,
            Some(GateEffect::Excused | GateEffect::UnderMinDrop | GateEffect::Cleared) => {
                Outcome::Unchanged
            }
            Some(GateEffect::Unconfirmed) => Outcome::Errored,
            Some(
                GateEffect::Suspected
                | GateEffect::Confirmed
                | GateEffect::Broken
                | GateEffect::OverLimit,
            ) => Outcome::Regressed,
        }
    }

    /// Among rows of one kind a gate comes first, and a case that may only be noise last.
    pub fn rank(&self) -> (bool, bool) {
        (self.decision.step != Step::Gate, self.gate_effect == Some(GateEffect::Suspected))
    }

    /// Only counted rows can make a comparison worse.
    pub fn is_counted(&self) -> bool {
        !self.role.has_fixed_answer() && !self.decision.denominator_moved
    }

    /// A case's row, where the case is no canary and has no fixed answer.
    pub fn is_ordinary(&self) -> bool {
        self.scope == Scope::Case && !self.role.canary && !self.role.has_fixed_answer()
    }

    /// A canary watches the model, so a rise is a change as much as a drop is.
    pub fn is_moved_canary(&self) -> bool {
        self.role.canary && matches!(self.outcome(), Outcome::Regressed | Outcome::Improved)
    }
}

/// Why a person should look at a row, the most serious first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Concern {
    Contradicted,
    Regressed,
    CanaryRose,
    /// An aggregate measured over another number of cases.
    Incomparable,
    Errored,
    /// A suspect that was neither cleared nor confirmed.
    Unconfirmed,
    OutOfBand,
    Dropped,
    Missing,
    NewAndFailing,
    /// The baseline's side of an edited check.
    Unpaired,
    /// The run's side of an edited check.
    Replacement,
    /// Left without a score by a suspension, which never fails.
    Suspended,
    None,
}

impl From<Concern> for &str {
    fn from(concern: Concern) -> Self {
        match concern {
            Concern::Contradicted => "contradicted",
            Concern::Regressed => "regressed",
            Concern::CanaryRose => "canary_rose",
            Concern::Incomparable => "incomparable",
            Concern::Errored => "errored",
            Concern::Unconfirmed => "unconfirmed",
            Concern::OutOfBand => "out_of_band",
            Concern::Dropped => "dropped",
            Concern::Missing => "missing",
            Concern::NewAndFailing => "new_and_failing",
            Concern::Unpaired => "unpaired",
            Concern::Replacement => "replacement",
            Concern::Suspended => "suspended",
            Concern::None => "none",
        }
    }
}
