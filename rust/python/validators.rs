//! The reader's rules, for the constructors of Python's value types.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::document::{
    self, Artifact, Band, Case, Config, Exclusion, Gate, Num, Response, Reviewed, Step, Tokens,
    ToolCall, Totals,
};
use crate::error::{Error, Result};
use crate::json::parse;

fn holds(check: impl FnOnce() -> Result<()>) -> PyResult<()> {
    check().map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyfunction]
pub fn check_score(
    score: Option<f64>,
    samples: Vec<f64>,
    sample_min: Option<f64>,
    sample_max: Option<f64>,
    sample_means: bool,
) -> PyResult<()> {
    holds(|| {
        score.map(document::check_score).transpose()?;
        let samples: Vec<Num> = samples.into_iter().map(Num::from).collect();
        document::check_samples(
            &samples,
            sample_min.map(Num::from),
            sample_max.map(Num::from),
            sample_means,
        )
    })
}

#[pyfunction]
pub fn check_threshold(threshold: f64, tolerance: f64, width: Option<f64>) -> PyResult<()> {
    holds(|| document::check_threshold(threshold.into(), tolerance.into(), width.map(Num::from)))
}

#[pyfunction]
pub fn check_verdict(
    status: &str,
    score: Option<f64>,
    threshold: f64,
    tolerance: f64,
    width: Option<f64>,
) -> PyResult<()> {
    check_threshold(threshold, tolerance, width)?;
    holds(|| document::check_status(status, score.map(Num::from), threshold.into()))
}

#[pyfunction]
pub fn round6(value: f64) -> f64 {
    crate::number::round6(value)
}

#[pyfunction]
pub fn check_record(kind: &str, record: &[u8]) -> PyResult<()> {
    holds(|| {
        let text = crate::json::decode(record)?;
        match kind {
            "artifact" => parse::<Artifact>(text)?.validate(),
            "band" => parse::<Band>(text)?.validate(),
            "case" => parse::<Case>(text)?.validate(false),
            "config" => parse::<Config>(text)?.validate(false, false),
            "projected config" => parse::<Config>(text)?.validate(true, true),
            "exclusion" => parse::<Exclusion>(text)?.validate(),
            "gate" => parse::<Gate>(text)?.validate(),
            "response" => parse::<Response>(text)?.validate(false),
            "reviewed" => parse::<Reviewed>(text)?.validate(),
            "step" => parse::<Step>(text)?.validate(),
            "tokens" => parse::<Tokens>(text)?.validate(),
            "tool call" => parse::<ToolCall>(text)?.validate(),
            "totals" => parse::<Totals>(text)?.validate(),
            _ => Err(Error::malformed(format_args!("no record is called {kind:?}"))),
        }
    })
}

#[pyfunction]
pub fn is_token(text: &str) -> bool {
    document::is_token(text)
}
