//! One line of a register: one schema, written once, as these structs.
//!
//! No field could hold a case id, a check's name, a sentence or an author. Fields are declared
//! sorted, as they are stored. `S` is the way in which the strings are held.

use serde::{Deserialize, Serialize};

use crate::compare::{Cause, Comparison, Context, GateVerdict, verdict};
use crate::document::{Declared, SCHEMA, is_default};
use crate::error::{Result, ensure};
use crate::json::present;

pub const FORMAT: i64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(bound(deserialize = "S: Deserialize<'de>"))]
pub struct Entry<S> {
    pub baseline: BaselineNamed<S>,
    #[serde(default)]
    pub digline_version: Option<S>,
    pub disposition: Disposition,
    pub exit_code: i64,
    pub outcome: Outcome,
    pub recorded_at: S,
    /// Left out of what `log` shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub register_version: Option<i64>,
    pub run: RunNamed<S>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Disposition {
    Accepted,
    Rejected,
    Unsure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(expecting = "an object", bound(deserialize = "S: Deserialize<'de>"))]
pub struct BaselineNamed<S> {
    pub config_hash: S,
    pub key: S,
    #[serde(default)]
    pub promoted_at: Option<S>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(expecting = "an object", bound(deserialize = "S: Deserialize<'de>"))]
pub struct RunNamed<S> {
    pub config_hash: S,
    pub created_at: S,
    #[serde(default)]
    pub digline_version: Option<S>,
    pub environment: S,
    pub key: S,
    pub rejudged: bool,
}

/// The counts and flags of the comparison's headline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(expecting = "an object")]
pub struct Outcome {
    #[serde(default, skip_serializing_if = "is_default")]
    pub aggregate_unjudged: bool,
    pub artifacts_changed: bool,
    pub canary_moved: bool,
    pub config_changed: bool,
    /// The reviewed answers with a contradiction.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contradicted: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped: i64,
    pub errored: i64,
    pub improved: i64,
    pub judge_config_changed: bool,
    pub missing: i64,
    pub new: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub nothing_compared: bool,
    /// Unknown in older lines.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub nothing_judged: Option<bool>,
    pub on_the_line: i64,
    pub regressed: i64,
    pub rejudged: bool,
    pub suspended: i64,
    pub target_config_changed: bool,
    pub unchanged: i64,
    pub unjudged: i64,
    /// digline 1.x takes its absence for unknown, so beside its documents a 0 is written too.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub unpaired: Option<i64>,
    pub within_noise: i64,
    pub worse: bool,
}

impl Outcome {
    fn of(comparison: &Comparison, verdict: &GateVerdict) -> Self {
        let Comparison { run, changes, tally, .. } = comparison;
        let (counts, health) = (&tally.counts, &verdict.health);
        let holds = |cause| verdict.causes.contains(&cause);
        Self {
            aggregate_unjudged: holds(Cause::AggregateUnjudged),
            artifacts_changed: changes.artifacts_changed,
            canary_moved: holds(Cause::CanaryMoved),
            config_changed: changes.config_changed,
            contradicted: (health.passed_no + health.failed_yes) as i64,
            dropped: tally.dropped as i64,
            errored: counts.errored as i64,
            improved: counts.improved as i64,
            judge_config_changed: changes.judge.changed,
            missing: counts.missing as i64,
            new: counts.new as i64,
            nothing_compared: holds(Cause::NothingCompared),
            nothing_judged: Some(holds(Cause::NothingJudged)),
            on_the_line: health.on_the_line as i64,
            regressed: counts.regressed as i64,
            rejudged: run.rejudged_from.is_some(),
            suspended: health.suspended as i64,
            target_config_changed: changes.target.changed,
            unchanged: counts.unchanged as i64,
            unjudged: health.unjudged.count as i64,
            unpaired: Some(tally.unpaired as i64)
                .filter(|&count| count > 0 || run.schema() > SCHEMA),
            within_noise: tally.within_noise as i64,
            worse: holds(Cause::Worse),
        }
    }
}

impl Disposition {
    pub fn name(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Rejected => "rejected",
            Self::Unsure => "unsure",
        }
    }
}

impl Entry<String> {
    /// An entry is about two runs, named by their keys, so staleness has no part in it.
    pub fn new(
        comparison: &Comparison,
        declared: Option<&Declared>,
        disposition: Disposition,
        recorded_at: String,
    ) -> Self {
        let Comparison { run, baseline, .. } = comparison;
        let verdict = verdict(run, Some(comparison), Context { declared, ..Context::default() });
        Self {
            baseline: BaselineNamed {
                config_hash: baseline.config_hash.clone(),
                key: baseline.key(),
                promoted_at: baseline.promoted_at.clone(),
            },
            digline_version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            disposition,
            exit_code: verdict.exit_code.into(),
            outcome: Outcome::of(comparison, &verdict),
            recorded_at,
            register_version: Some(FORMAT),
            run: RunNamed {
                config_hash: run.config_hash.clone(),
                created_at: run.created_at.clone(),
                digline_version: run.digline_version.clone(),
                environment: run.environment.clone(),
                key: run.key(),
                rejudged: run.rejudged_from.is_some(),
            },
        }
    }
}

impl Entry<&str> {
    /// Also settles on one spelling of "not recorded": `""` for a version, `null` for a time.
    pub fn validated(mut self) -> Result<Self> {
        ensure!(self.register_version == Some(FORMAT), "register_version is not {FORMAT}");
        ensure!(!self.recorded_at.is_empty(), "recorded_at is empty");
        ensure!(!self.run.key.is_empty(), "run.key is empty");
        ensure!(!self.baseline.key.is_empty(), "baseline.key is empty");
        self.digline_version.get_or_insert_default();
        self.run.digline_version.get_or_insert_default();
        self.baseline.promoted_at.take_if(|time| time.is_empty());
        Ok(self)
    }
}

impl<S> Entry<S> {
    /// How many strings an entry has at most.
    pub const STRINGS: usize = 10;

    /// The same entry with each string held as `hold` says, which sees them in a fixed order.
    pub fn map<'a, T>(&'a self, mut hold: impl FnMut(&'a S) -> T) -> Entry<T> {
        let Self { baseline, run, .. } = self;
        Entry {
            digline_version: self.digline_version.as_ref().map(&mut hold),
            disposition: self.disposition,
            exit_code: self.exit_code,
            outcome: self.outcome,
            recorded_at: hold(&self.recorded_at),
            register_version: self.register_version,
            run: RunNamed {
                config_hash: hold(&run.config_hash),
                created_at: hold(&run.created_at),
                digline_version: run.digline_version.as_ref().map(&mut hold),
                environment: hold(&run.environment),
                key: hold(&run.key),
                rejudged: run.rejudged,
            },
            baseline: BaselineNamed {
                config_hash: hold(&baseline.config_hash),
                key: hold(&baseline.key),
                promoted_at: baseline.promoted_at.as_ref().map(&mut hold),
            },
        }
    }
}
