//! One check's answer on one case, or on the whole run.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Metadata, is_default};
use crate::error::{Result, ensure};
use crate::json::{Text, Value, optional_word, present, shared_text};
use crate::number::round6;

/// A number that is rounded to six decimals as it is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(from = "f64")]
pub struct Num(pub f64);

impl From<f64> for Num {
    fn from(x: f64) -> Self {
        Self(round6(x))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    Error,
}

impl Status {
    pub fn of(score: Option<Num>, threshold: Num) -> Self {
        match score {
            None => Self::Error,
            Some(score) if score >= threshold => Self::Pass,
            Some(_) => Self::Fail,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Error => "error",
        }
    }
}

/// Whether the check's class is digline's own, and so whether digline chose its metadata's keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Builtin,
    Foreign,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "a verdict object")]
pub struct Verdict {
    pub assertion: Text,
    pub assertion_id: Text,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "is_default")]
    pub floor_standard_errors: Option<Num>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub judged: bool,
    #[serde(default)]
    pub metadata: Metadata,
    #[serde(default, deserialize_with = "optional_word", skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The scores of further answers, asked because the first were worse. `None` is an error.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub reasks: Box<[Option<Num>]>,
    /// Absent exactly in a redacted document.
    #[serde(default, deserialize_with = "reason", skip_serializing_if = "is_default")]
    pub reason: Option<Arc<str>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "is_default")]
    pub sample_max: Option<Num>,
    #[serde(default, deserialize_with = "only_true", skip_serializing_if = "is_default")]
    pub sample_means: bool,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "is_default")]
    pub sample_min: Option<Num>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub samples: Box<[Num]>,
    #[serde(deserialize_with = "score")]
    pub score: Option<Num>,
    pub status: Status,
    pub threshold: Num,
    pub tolerance: Num,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Verdict {
    /// A verdict that no check gave, such as the mean of many.
    pub fn derived(assertion: Text, assertion_id: Text, score: Option<Num>) -> Self {
        Self {
            assertion,
            assertion_id,
            floor_standard_errors: None,
            judged: false,
            metadata: Metadata::default(),
            origin: None,
            reasks: Box::default(),
            reason: None,
            sample_max: None,
            sample_means: false,
            sample_min: None,
            samples: Box::default(),
            score,
            status: Status::of(score, Num(0.0)),
            threshold: Num(0.0),
            tolerance: Num(0.0),
            _unknown: (),
        }
    }

    pub fn validate(&self, redacted: bool) -> Result<()> {
        ensure!(!self.assertion.is_empty(), "assertion is empty");
        ensure!(!self.assertion_id.is_empty(), "assertion_id is empty");
        check_reason("reason", self.reason.as_deref(), redacted)?;
        check_threshold(self.threshold, self.tolerance, self.floor_standard_errors)?;
        check_status(self.status.name(), self.score, self.threshold)?;
        for Num(score) in self.reasks.iter().flatten() {
            ensure!((0.0..=1.0).contains(score), "the re-ask {score} is outside [0, 1]");
        }
        check_samples(&self.samples, self.sample_min, self.sample_max, self.sample_means)
    }

    pub fn errored(&self) -> bool {
        self.status == Status::Error
    }

    /// An error that the driver marked, in the metadata, as being of this kind.
    pub fn is_error_of(&self, kind: &str) -> bool {
        self.errored() && self.metadata.get(kind) == Some(&Value::Bool(true))
    }

    pub fn sampled(&self) -> bool {
        !self.samples.is_empty()
    }

    /// The samples, or else the score alone.
    pub fn draws(&self) -> &[Num] {
        if self.sampled() { &self.samples } else { self.score.as_slice() }
    }

    /// Some samples passed and some failed.
    pub fn on_the_line(&self) -> bool {
        self.sample_min
            .zip(self.sample_max)
            .is_some_and(|(min, max)| min < self.threshold && self.threshold <= max)
    }

    /// An aggregate that has no score only because its cases are suspended.
    pub fn emptied_by_suspension(&self) -> bool {
        let excluded = |key| self.metadata.int(key) > Some(0);
        self.errored() && excluded("suspended_excluded") && !excluded("errored_excluded")
    }
}

/// The family and the group of a name such as `recall[group=billing]`.
pub fn split_group(name: &str) -> Option<(&str, &str)> {
    name.strip_suffix(']')?.split_once("[group=")
}

/// A score is in range before it is rounded.
pub fn check_score(score: f64) -> Result<Num> {
    ensure!((0.0..=1.0).contains(&score), "score {score} is outside [0, 1]");
    Ok(score.into())
}

pub fn check_threshold(threshold: Num, tolerance: Num, width: Option<Num>) -> Result<()> {
    ensure!((0.0..=1.0).contains(&threshold.0), "threshold {} is outside [0, 1]", threshold.0);
    ensure!(
        (0.0..f64::INFINITY).contains(&tolerance.0),
        "tolerance {} is negative or not finite",
        tolerance.0
    );
    ensure!(
        width.is_none_or(|width| width.0 > 0.0 && width.0.is_finite()),
        "floor_standard_errors must be a finite number above 0"
    );
    Ok(())
}

pub fn check_status(status: &str, score: Option<Num>, threshold: Num) -> Result<()> {
    let due = Status::of(score, threshold).name();
    ensure!(
        status == due,
        "status is {status:?}, but {} against the threshold {} makes it {due:?}",
        score.map_or("no score".to_owned(), |score| format!("the score {}", score.0)),
        threshold.0
    );
    Ok(())
}

pub fn check_samples(
    samples: &[Num],
    min: Option<Num>,
    max: Option<Num>,
    means: bool,
) -> Result<()> {
    for Num(sample) in samples {
        ensure!((0.0..=1.0).contains(sample), "sample {sample} is outside [0, 1]");
    }
    let extreme = |pick: fn(f64, f64) -> f64| samples.iter().map(|x| x.0).reduce(pick).map(Num);
    ensure!(
        (min, max) == (extreme(f64::min), extreme(f64::max)),
        "sample_min and sample_max must be the least and the greatest of the samples"
    );
    ensure!(!means || !samples.is_empty(), "sample_means is set without samples");
    Ok(())
}

pub(super) fn check_reason(key: &str, reason: Option<&str>, redacted: bool) -> Result<()> {
    ensure!(!redacted || reason.is_none(), "a redacted document holds a {key}");
    ensure!(redacted || reason.is_some_and(|text| !text.is_empty()), "{key} is missing or empty");
    Ok(())
}

fn score<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Num>, D::Error> {
    Option::deserialize(from)?.map(check_score).transpose().map_err(serde::de::Error::custom)
}

fn reason<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Arc<str>>, D::Error> {
    shared_text(from).map(Some)
}

fn only_true<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    bool::deserialize(from)?
        .then_some(true)
        .ok_or_else(|| serde::de::Error::custom("expected true, or no such key"))
}
