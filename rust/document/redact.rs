//! Redaction: taking out of a run whatever may quote a customer or a deployment.
//!
//! Every struct is destructured without `..`, so a new field does not compile until it is decided
//! here. `field: _` says that the field is safe to share as it is.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{
    Adaptive, Artifact, Band, Case, Config, Exclusion, Gate, Response, Reviewed, Run, Totals,
    Usage, Verdict,
};
use crate::error::{Error, Result};
use crate::json::{Text, Value};

/// What a suite lets through.
#[derive(Debug, Default, Deserialize)]
pub struct Disclosure {
    pub artifacts: bool,
    pub run_metadata: BTreeSet<String>,
    pub score_metadata: BTreeSet<String>,
}

impl Run {
    pub fn redact(&self, disclosure: &Disclosure) -> Result<Self> {
        let mut run = self.clone();
        let Self {
            adaptive,
            aggregate,
            artifacts,
            carried_over: _,
            config_hash: _,
            created_at: _,
            digline_version: _,
            environment: _,
            excluded_at_promotion,
            expectations: _,
            gates,
            git_commit: _,
            judge_config,
            judge_samples: _,
            metadata,
            modules_unchecked: _,
            per_answer: _, // only numbers
            pinned: _,
            projected: _,
            promoted_at: _,
            promoted_from: _,
            redacted,
            rejudged_from: _,
            results,
            resumed_at: _,
            schema_version: _,
            sources,
            strict: _,
            suite: _,
            target_config,
            tenant: _,
            trial: _,
            usage,
            upgraded_from: _,
            _unknown,
        } = &mut run;
        aggregate.iter_mut().for_each(|verdict| redact_verdict(verdict, disclosure));
        artifacts.values_mut().for_each(|artifact| redact_artifact(artifact, disclosure));
        adaptive.iter().for_each(keep_adaptive);
        for exclusion in excluded_at_promotion {
            let Exclusion { at: _, by: _, case_id: _, _unknown } = exclusion;
        }
        gates.iter().for_each(keep_gate);
        *judge_config = judge_config.redacted();
        *metadata = metadata.keeping(|key, _| disclosure.run_metadata.contains(key));
        *redacted = true;
        *results = results.edited(|case| {
            redact_case(case, disclosure);
            Ok::<_, Error>(())
        })?;
        *sources = None;
        *target_config = target_config.redacted();
        usage.iter().for_each(keep_usage);

        let forbidden = run.forbidden_artifacts();
        if forbidden.is_empty() { Ok(run) } else { Err(Error::ForbiddenArtifacts(forbidden)) }
    }
}

impl Config {
    /// This configuration with its private values withheld.
    #[must_use]
    pub fn redacted(&self) -> Self {
        let mut public = self.clone();
        let Self { identities: _, named: _, values, withheld, _unknown } = &mut public;
        withheld.extend(values.keys().filter(|name| self.is_private(name)).map(Text::from));
        values.retain(|name, _| !self.is_private(name));
        public
    }
}

fn redact_case(case: &mut Case, disclosure: &Disclosure) {
    let Case {
        calibration,
        canary: _,
        carried_from: _,
        case_id: _,
        digest,
        error_kind: _,
        expected_digest,
        group: _,
        label,
        responses,
        reviewed,
        suspended: _,
        suspended_reason,
        variable_digests,
        verdicts,
        _unknown,
    } = case;
    if let Some(band) = calibration {
        let Band { assertion_id: _, check: _, high: _, low: _, _unknown } = **band;
    }
    if let Some(reviewed) = reviewed {
        let Reviewed { assertion_id: _, check: _, good: _, _unknown } = **reviewed;
    }
    // A short value can be guessed from its digest.
    (*digest, *expected_digest, *variable_digests, *label) = (None, None, None, None);
    responses.fill(Response::withheld());
    *suspended_reason = None;
    verdicts.iter_mut().for_each(|verdict| redact_verdict(verdict, disclosure));
}

fn redact_verdict(verdict: &mut Verdict, disclosure: &Disclosure) {
    let Verdict {
        assertion: _,
        assertion_id: _,
        floor_standard_errors: _,
        judged: _,
        metadata,
        origin: _,
        reason,
        reasks: _,
        sample_max: _,
        sample_means: _,
        sample_min: _,
        samples: _,
        score: _,
        status: _,
        threshold: _,
        tolerance: _,
        _unknown,
    } = verdict;
    *reason = None;
    *metadata = metadata.keeping(|key, value| {
        matches!(value, Value::Bool(_))
            || value.as_number().is_some()
            || disclosure.score_metadata.contains(key)
    });
}

impl Response {
    /// All that redaction, and so projection, leaves of a response.
    pub fn withheld() -> Self {
        Self {
            context: None,
            cost_usd: None,
            finish: None,
            input: None,
            kind: None,
            latency_ms: None,
            output: None,
            oversize: false,
            steps: None,
            tool_calls: None,
            tools: None,
            usage: None,
            withheld: true,
            _unknown: (),
        }
    }
}

fn redact_artifact(artifact: &mut Artifact, disclosure: &Disclosure) {
    if !disclosure.artifacts {
        *artifact = Artifact { sha: None, text: None, withheld: true, _unknown: () };
    }
}

/// A gate holds a check's id and numbers, which a projection keeps too.
pub(super) fn keep_gate(gate: &Gate) {
    let Gate { alpha: _, assertion_id: _, max_case_drop: _, min_drop: _, _unknown } = gate;
}

/// Usage holds only numbers, which a projection keeps too.
pub(super) fn keep_usage(usage: &Usage) {
    let Usage { judge, target, _unknown } = usage;
    for totals in [judge, target] {
        let Totals {
            calls: _,
            counted: _,
            every_call_seen: _,
            every_cost_known: _,
            spent_usd: _,
            tokens: _,
            _unknown,
        } = totals;
    }
}

pub(super) fn keep_adaptive(adaptive: &Adaptive) {
    let Adaptive { for_baseline: _, stopped_early: _, strict: _, _unknown } = adaptive;
}
