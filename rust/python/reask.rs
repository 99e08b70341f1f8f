//! The re-asks of an adaptive run.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::convert::{stored, with_stored};
use super::document::Document;
use crate::compare;
use crate::document::{Run, check_score};
use crate::json;

#[pyclass(module = "digline._native")]
pub struct Reasker(compare::Reasker);

#[pymethods]
impl Reasker {
    #[new]
    fn new(baseline: &Document, fail_fast: bool) -> Self {
        Self(compare::Reasker::new(Arc::clone(&baseline.0), fail_fast))
    }

    fn add(&mut self, batches: Vec<PyRef<Document>>, last: bool) -> PyResult<()> {
        Ok(self.0.add(batches.iter().map(|batch| Arc::clone(&batch.0)).collect(), last)?)
    }

    fn take(&mut self, limit: usize) -> String {
        json::compact(&self.0.take(limit))
    }

    fn record(
        &mut self,
        case_id: &Bound<PyString>,
        assertion_id: &Bound<PyString>,
        score: Option<f64>,
    ) -> PyResult<()> {
        let score = score.map(check_score).transpose()?;
        self.0.record(&stored(case_id)?, &stored(assertion_id)?, score);
        Ok(())
    }

    #[getter]
    fn should_stop(&self) -> bool {
        self.0.should_stop()
    }

    #[getter]
    fn open(&self) -> usize {
        self.0.open()
    }

    fn estimate(&self) -> String {
        json::compact(&self.0.estimate())
    }

    fn recorded_in(&self, run: &Document, stopped_early: bool) -> Document {
        self.0.recorded_in(Run::clone(&run.0), stopped_early).into()
    }
}

#[pyfunction]
pub fn estimate_reasks(
    run: &Document,
    baseline: &Document,
    case_ids: Vec<Bound<PyString>>,
    samples: usize,
) -> PyResult<String> {
    with_stored(&case_ids, |ids| {
        json::compact(&compare::estimate(&run.0, &baseline.0, &ids, samples))
    })
}
