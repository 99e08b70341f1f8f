//! Taking out of a run whatever may quote a customer or a deployment.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Artifact, Response, Run, Verdict};
use crate::error::{Error, Result};
use crate::json::Value;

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
        if !disclosure.artifacts {
            run.artifacts.values_mut().for_each(|artifact| *artifact = Artifact::withheld());
        }
        let barred = run.barred_artifacts();
        if !barred.is_empty() {
            return Err(Error::Barred(barred));
        }
        let redact_verdict = |verdict: &mut Verdict| {
            verdict.reason = None;
            verdict.metadata = verdict.metadata.keeping(|key, value| {
                matches!(value, Value::Bool(_))
                    || value.as_number().is_some()
                    || disclosure.score_metadata.contains(key)
            });
        };
        run.edit_cases(|case| {
            case.suspended_reason = None;
            case.responses.fill(Response::withheld());
            case.verdicts.iter_mut().for_each(redact_verdict);
            Ok::<_, Error>(())
        })?;
        run.aggregate.iter_mut().for_each(redact_verdict);
        run.metadata = run.metadata.keeping(|key, _| disclosure.run_metadata.contains(key));
        run.target_config = run.target_config.redacted();
        run.judge_config = run.judge_config.redacted();
        run.redacted = true;
        Ok(run)
    }
}
