//! The result of one case, and all of a run's together.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::verdict::check_reason;
use super::{Label, Num, Place, Response, Verdict, is_default};
use crate::digest::Digest;
use crate::error::{Result, ensure};
use crate::json::{Map, Text, Value, present};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "a case object")]
pub struct Case {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Box<Band>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub canary: bool,
    /// The key of the run that measured it, if that was another one, made for a baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried_from: Option<Box<str>>,
    #[serde(deserialize_with = "case_id")]
    pub case_id: Text,
    /// Of all that the case declared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub error_kind: Option<ErrorKind>,
    /// Of what the case expected, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_digest: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub responses: Box<[Response]>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<Box<Reviewed>>,
    pub suspended: bool,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "is_default")]
    pub suspended_reason: Option<Box<str>>,
    /// Of each variable that a check read from the case, by name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable_digests: Option<Box<Map<Digest>>>,
    pub verdicts: Box<[Verdict]>,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ErrorKind {
    Raised,
    Shape,
}

/// Where a judge must score a calibration case's known answer.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "a calibration object")]
pub struct Band {
    pub assertion_id: Text,
    pub check: Text,
    pub high: Num,
    pub low: Num,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Band {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            !self.check.is_empty() && !self.assertion_id.is_empty(),
            "a band needs a check and an assertion_id"
        );
        ensure!(
            0.0 < self.low.0 && self.low <= self.high && self.high.0 < 1.0,
            "a band needs 0 < low <= high < 1"
        );
        Ok(())
    }

    pub fn is_left_by(&self, verdict: &Verdict) -> bool {
        verdict.assertion_id == self.assertion_id
            && verdict.score.is_some_and(|score| score < self.low || self.high < score)
    }
}

/// A person's yes or no on a fixed answer, and the judged check that must agree.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a reviewed object")]
pub struct Reviewed {
    pub assertion_id: Text,
    pub check: Text,
    pub good: bool,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Reviewed {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            !self.check.is_empty() && !self.assertion_id.is_empty(),
            "a review needs a check and an assertion_id"
        );
        Ok(())
    }
}

impl Case {
    /// Not a canary, a calibration case or a reviewed answer: those watch the model and the judge.
    pub fn is_subject(&self) -> bool {
        !self.canary && !self.has_fixed_answer()
    }

    /// The suite declares its answer, so the target is not asked.
    pub fn has_fixed_answer(&self) -> bool {
        self.calibration.is_some() || self.reviewed.is_some()
    }

    fn is_suspended_or_has(&self, assertion_id: &Text) -> bool {
        self.suspended || self.verdicts.iter().any(|verdict| verdict.assertion_id == *assertion_id)
    }

    /// Each verdict, with the case's id and the check's name.
    pub fn places(&self) -> impl Iterator<Item = (Place<'_>, &Verdict)> {
        self.verdicts
            .iter()
            .map(|verdict| ((self.case_id.as_str(), verdict.assertion.as_str()), verdict))
    }

    pub fn is_scored(&self) -> bool {
        self.verdicts.iter().any(|verdict| !verdict.errored())
    }

    /// Whether a check scored it on fewer than `samples` answers, errored ones included.
    pub fn is_thin(&self, samples: usize) -> bool {
        let is_thin = |verdict: &Verdict| {
            let asked = verdict.metadata.int("samples").filter(|_| verdict.sampled());
            !verdict.errored() && verdict.samples.len().max(asked.unwrap_or(0) as usize) < samples
        };
        !self.has_fixed_answer() && self.verdicts.iter().any(is_thin)
    }

    /// As a baseline holds it. Its re-asks are never among the samples that later runs are held
    /// to, but they settle its own falls when it is compared with the baseline that it replaces.
    pub(super) fn promoted(&self, with_answers: bool) -> Self {
        let case = if with_answers { self.clone() } else { self.without_responses() };
        Self { carried_from: None, ..case }
    }

    #[must_use]
    pub fn without_responses(&self) -> Self {
        Self {
            calibration: self.calibration.clone(),
            carried_from: self.carried_from.clone(),
            case_id: self.case_id.clone(),
            group: self.group.clone(),
            responses: Box::default(),
            reviewed: self.reviewed.clone(),
            suspended_reason: self.suspended_reason.clone(),
            variable_digests: self.variable_digests.clone(),
            verdicts: self.verdicts.clone(),
            ..*self
        }
    }

    pub fn validate(&self, redacted: bool) -> Result<()> {
        ensure!(!self.case_id.is_empty(), "case_id is empty");
        if self.suspended {
            check_reason("suspended_reason", self.suspended_reason.as_deref(), redacted)?;
            ensure!(
                self.verdicts.is_empty() && self.responses.is_empty(),
                "a suspended case has verdicts or responses"
            );
        }
        if let Some(band) = &self.calibration {
            band.validate().map_err(|error| error.within("calibration"))?;
            ensure!(!self.canary, "a canary cannot be a calibration case");
            ensure!(
                self.is_suspended_or_has(&band.assertion_id),
                "no verdict has the assertion_id of the calibration"
            );
        }
        if let Some(reviewed) = &self.reviewed {
            reviewed.validate().map_err(|error| error.within("reviewed"))?;
            ensure!(
                !self.canary && self.calibration.is_none(),
                "a reviewed answer cannot be a canary or a calibration case"
            );
            ensure!(
                self.is_suspended_or_has(&reviewed.assertion_id),
                "no verdict has the assertion_id that was reviewed"
            );
        }
        ensure!(
            self.responses.is_empty() || (self.error_kind.is_none() && self.calibration.is_none()),
            "a case with an error_kind or a calibration has responses"
        );
        each("responses", &self.responses, |response| response.validate(redacted))?;
        each("verdicts", &self.verdicts, |verdict| verdict.validate(redacted))
    }
}

/// Checks every item of an array, naming the first at fault.
pub(super) fn each<T>(key: &str, items: &[T], check: impl Fn(&T) -> Result<()>) -> Result<()> {
    let mut numbered = items.iter().enumerate();
    numbered.try_for_each(|(at, item)| {
        check(item).map_err(|error| error.within(format_args!("{key}[{at}]")))
    })
}

fn case_id<'de, D: Deserializer<'de>>(from: D) -> Result<Text, D::Error> {
    match Value::deserialize(from)? {
        Value::Text(text) => Ok(text),
        Value::Int(int) => Ok(int.to_string().into()),
        Value::BigInt(digits) => Ok(digits.into()),
        _ => Err(serde::de::Error::custom("expected a string")),
    }
}

/// A run's cases in stored order, indexed by id.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Case>")]
pub struct Cases {
    list: Vec<Case>,
    by_id: Vec<usize>,
}

impl Cases {
    /// Positions in the order of the ids.
    pub fn by_id(&self) -> &[usize] {
        &self.by_id
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        let found = self.by_id.binary_search_by(|&at| self.list[at].case_id.as_str().cmp(id));
        found.ok().map(|rank| self.by_id[rank])
    }

    pub fn get_by_id(&self, id: &str) -> Option<&Case> {
        Some(&self[self.position(id)?])
    }

    /// How many ids both have.
    pub fn shared_with(&self, other: &Self) -> usize {
        self.find_all(other.iter().map(|case| case.case_id.as_str())).flatten().count()
    }

    /// The ids that `other` lacks, sorted.
    pub fn lacking_in(&self, other: &Self) -> Vec<&str> {
        let ids = self.by_id().iter().map(|&at| self[at].case_id.as_str());
        ids.filter(|id| other.position(id).is_none()).collect()
    }

    pub fn find_all<'a>(
        &self,
        ids: impl Iterator<Item = &'a str>,
    ) -> impl Iterator<Item = Option<&Case>> {
        self.positions(ids).map(|at| Some(&self[at?]))
    }

    /// The position of each id. Ids mostly come in stored order, which spares the search.
    pub fn positions<'a>(
        &self,
        ids: impl Iterator<Item = &'a str>,
    ) -> impl Iterator<Item = Option<usize>> {
        let mut next = 0;
        ids.map(move |id| {
            let in_order = self.get(next).is_some_and(|case| case.case_id == id);
            let at = if in_order { next } else { self.position(id)? };
            next = at + 1;
            Some(at)
        })
    }

    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.iter().flat_map(|case| &case.verdicts)
    }

    pub fn verdicts_mut(&mut self, position: usize) -> &mut [Verdict] {
        &mut self.list[position].verdicts
    }

    pub(super) fn edited<E>(
        &self,
        edit: impl FnMut(&mut Case) -> Result<(), E>,
    ) -> Result<Arc<Self>, E> {
        let mut cases = self.to_vec();
        cases.iter_mut().try_for_each(edit)?;
        Ok(Arc::new(cases.into()))
    }

    pub(super) fn validate(&self, redacted: bool) -> Result<()> {
        for (at, case) in self.iter().enumerate() {
            case.validate(redacted).map_err(|error| {
                error.within(format_args!("results[{at}] (case {:?})", case.case_id))
            })?;
        }
        for pair in self.by_id.windows(2) {
            let (first, second) = (pair[0], pair[1]);
            let id = &self[first].case_id;
            ensure!(
                *id != self[second].case_id,
                "the case_id {id:?} is repeated, in results[{first}] and results[{second}]"
            );
        }
        Ok(())
    }
}

impl From<Vec<Case>> for Cases {
    fn from(mut list: Vec<Case>) -> Self {
        for case in list.iter_mut().filter(|case| !case.suspended) {
            case.suspended_reason = None;
        }
        let mut ids: Vec<(&str, usize)> =
            list.iter().map(|case| case.case_id.as_str()).zip(0..).collect();
        ids.sort_unstable();
        let by_id = ids.iter().map(|&(_, at)| at).collect();
        Self { list, by_id }
    }
}

impl Deref for Cases {
    type Target = [Case];

    fn deref(&self) -> &[Case] {
        &self.list
    }
}

impl Serialize for Cases {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.list.serialize(to)
    }
}
