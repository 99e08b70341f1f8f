//! A whole document. A baseline is a run with `promoted_at`, and as a rule without its responses.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::case::each;
use super::migrate::{self, ADDITIVE_SCHEMAS};
use super::schema::{SCHEMA, WRITTEN_SCHEMAS};
use super::{
    Adaptive, Artifact, Case, Cases, Config, Expectations, Gate, Metadata, PerAnswer, Sources,
    Usage, Verdict, is_default,
};
use crate::error::{Result, ensure};
use crate::json::{self, Map, Text, present};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "a run document, which is an object")]
pub struct Run {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adaptive: Option<Adaptive>,
    #[serde(default)]
    pub aggregate: Vec<Verdict>,
    #[serde(default)]
    pub artifacts: Map<Artifact>,
    /// How many of its cases have the result of an earlier run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub carried_over: u64,
    pub config_hash: String,
    pub created_at: String,
    #[serde(default, skip_serializing_if = "is_blank")]
    pub digline_version: Option<String>,
    pub environment: String,
    /// The run's cases that were left out of this baseline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded_at_promotion: Vec<Exclusion>,
    /// In a redacted baseline, what stands in for the digests of its cases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expectations: Option<Expectations>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<Gate>,
    #[serde(default)]
    pub git_commit: Option<String>,
    pub judge_config: Config,
    #[serde(default, skip_serializing_if = "is_default")]
    pub judge_samples: u64,
    #[serde(default)]
    pub metadata: Metadata,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub modules_unchecked: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per_answer: Option<PerAnswer>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub pinned: BTreeSet<Text>,
    pub projected: bool,
    #[serde(default, skip_serializing_if = "is_blank")]
    pub promoted_at: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promoted_from: Option<super::PromotedFrom>,
    pub redacted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejudged_from: Option<String>,
    /// Shared, so that a copy with another header costs nothing per case.
    pub results: Arc<Cases>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resumed_at: Vec<String>,
    pub(super) schema_version: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sources: Option<Sources>,
    /// The ids of the checks whose failures are never excused.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub strict: BTreeSet<Text>,
    pub suite: String,
    pub target_config: Config,
    pub tenant: String,
    /// It has only some of the suite's cases, and is never the gate's run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trial: bool,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The older schema that the text had, if it was upgraded on reading.
    #[serde(skip)]
    pub upgraded_from: Option<i64>,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

/// A case that a person left out of a baseline.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "an exclusion object")]
pub struct Exclusion {
    pub at: Text,
    pub by: Text,
    pub case_id: Text,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Exclusion {
    pub fn validate(&self) -> Result<()> {
        ensure!(!self.case_id.is_empty(), "case_id is empty");
        ensure!(!self.by.is_empty(), "by is empty");
        Ok(())
    }
}

fn is_blank(text: &Option<String>) -> bool {
    text.as_deref().is_none_or(str::is_empty)
}

/// The name under which a run is filed.
pub fn run_key(created_at: &str, config_hash: &str) -> String {
    let words =
        created_at.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    format!("{}-{config_hash}", words.collect::<Vec<_>>().join("-"))
}

impl Run {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_large(path).map_or_else(|| json::with_file(path, Self::from_bytes), Ok)
    }

    /// A large, valid document of an additive schema, read case by case so that its text is never
    /// whole in memory. `None` for any other file.
    pub fn read_large(path: &Path) -> Option<Self> {
        Self::read_large_as::<Case>(path)
    }

    pub(super) fn read_large_as<C: DeserializeOwned + Into<Case>>(path: &Path) -> Option<Self> {
        let (header, cases) = json::split_file::<C>(path, "results")?;
        let cases: Vec<Case> = cases.into_iter().map(C::into).collect();
        let run = Self { results: Arc::new(cases.into()), ..serde_json::from_str(&header).ok()? };
        ADDITIVE_SCHEMAS.contains(&run.schema_version).then(|| run.renumbered().validated().ok())?
    }

    /// The run without its cases, which are neither kept nor validated.
    pub fn read_without_cases(path: &Path) -> Result<Self> {
        let run = match json::split_file::<serde::de::IgnoredAny>(path, "results") {
            Some((header, _)) => Self::from_bytes(header.as_bytes())?,
            None => Self::read(path)?,
        };
        Ok(Self { results: Arc::default(), ..run })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let text = json::decode(bytes)?;
        // The version is stored after the cases, so it is looked up only if they did not fit.
        let run = match json::parse::<Self>(text) {
            Ok(run) if ADDITIVE_SCHEMAS.contains(&run.schema_version) => run.renumbered(),
            attempt => match migrate::schema_of(text) {
                Some(found) if !WRITTEN_SCHEMAS.contains(&found) => Self {
                    upgraded_from: Some(found),
                    ..json::parse(&migrate::upgrade(text, found)?)?
                },
                _ => attempt?,
            },
        };
        run.validated()
    }

    /// A document of an additive schema, as one of a schema that is written.
    fn renumbered(self) -> Self {
        let upgraded_from = Some(self.schema_version).filter(|&found| found < SCHEMA);
        Self { schema_version: self.schema_version.max(SCHEMA), upgraded_from, ..self }
    }

    pub fn key(&self) -> String {
        run_key(&self.created_at, &self.config_hash)
    }

    /// The version of digline that wrote it, if that is recorded.
    pub fn writer(&self) -> Option<&str> {
        self.digline_version.as_deref().filter(|version| !version.is_empty())
    }

    /// Its cases were sampled for an adaptive baseline.
    pub fn is_for_baseline(&self) -> bool {
        self.adaptive.as_ref().is_some_and(|adaptive| adaptive.for_baseline)
    }

    pub fn stopped_early(&self) -> bool {
        self.adaptive.as_ref().is_some_and(|adaptive| adaptive.stopped_early)
    }

    /// It was never meant to have all of the suite's cases, or stopped before it had.
    pub fn is_partial(&self) -> bool {
        self.trial || self.stopped_early()
    }

    pub fn has_responses(&self) -> bool {
        self.results.iter().any(|case| !case.responses.is_empty())
    }

    /// The keys of the artifacts whose content must not be committed or disclosed.
    pub fn forbidden_artifacts(&self) -> Vec<String> {
        let barred = self
            .artifacts
            .iter()
            .filter(|(key, artifact)| !artifact.withheld && Artifact::is_forbidden(key));
        barred.map(|(key, _)| key.to_owned()).collect()
    }

    /// This run as a baseline.
    pub fn promoted(&self, at: &str, with_answers: bool) -> Result<Self> {
        let mut baseline = Self { promoted_at: Some(at.to_owned()), ..self.clone() };
        baseline.carried_over = 0;
        baseline.sources.iter_mut().for_each(Sources::for_baseline);
        if self.has_responses() || self.adaptive.is_some() {
            let cases = self.results.iter().map(|case| case.promoted(with_answers));
            baseline.results = Arc::new(cases.collect::<Vec<_>>().into());
        }
        baseline.validate_projection()?;
        Ok(baseline)
    }

    pub fn validated(mut self) -> Result<Self> {
        self.schema_version = self.schema_version.max(self.needed_schema());
        self.adaptive.iter_mut().for_each(|adaptive| self.strict.append(&mut adaptive.strict));
        self.validate_header()?;
        self.results.validate(self.redacted)?;
        each("aggregate", &self.aggregate, |verdict| verdict.validate(self.redacted))?;
        self.validate_exclusions()?;
        self.validate_projection()?;
        Ok(self)
    }

    fn validate_exclusions(&self) -> Result<()> {
        each("excluded_at_promotion", &self.excluded_at_promotion, Exclusion::validate)?;
        let mut seen = BTreeSet::new();
        for Exclusion { case_id, .. } in &self.excluded_at_promotion {
            ensure!(seen.insert(case_id), "excluded_at_promotion has the case {case_id:?} twice");
            ensure!(
                self.results.position(case_id).is_none(),
                "the case {case_id:?} is both in results and in excluded_at_promotion"
            );
        }
        Ok(())
    }

    fn validate_header(&self) -> Result<()> {
        let required = [
            ("tenant", &self.tenant),
            ("environment", &self.environment),
            ("suite", &self.suite),
            ("config_hash", &self.config_hash),
            ("created_at", &self.created_at),
        ];
        for (key, text) in required {
            ensure!(!text.is_empty(), "{key} is empty");
        }
        ensure!(self.judge_samples != 1, "judge_samples must be 0, or at least 2");
        ensure!(
            self.judge_samples == 0 || self.rejudged_from.is_some(),
            "judge_samples is set without rejudged_from"
        );
        for (key, artifact) in self.artifacts.iter() {
            artifact
                .validate()
                .map_err(|error| error.within(format_args!("artifacts[{key:?}]")))?;
        }
        for key in &self.pinned {
            ensure!(self.artifacts.contains(key), "{key:?} is pinned, but is not an artifact");
        }
        for (key, config) in
            [("target_config", &self.target_config), ("judge_config", &self.judge_config)]
        {
            config.validate(self.redacted, self.projected).map_err(|error| error.within(key))?;
        }
        if let Some(figures) = &self.per_answer {
            figures.validate().map_err(|error| error.within("per_answer"))?;
        }
        each("gates", &self.gates, Gate::validate)?;
        ensure!(
            self.gates.is_sorted_by(|a, b| a.assertion_id < b.assertion_id),
            "gates must be sorted by assertion_id, each once"
        );
        self.usage.as_ref().map_or(Ok(()), Usage::validate).map_err(|error| error.within("usage"))
    }
}
