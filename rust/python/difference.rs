//! The rows of a comparison, read as a diff.

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::comparison::Comparison;
use super::convert::stream;
use crate::compare::{CheckDifference, Delta};
use crate::json;

#[pyclass(frozen, module = "digline._native")]
pub struct Difference(Py<Comparison>);

impl Difference {
    fn rows(&self, indices: Vec<usize>) -> PyResult<Vec<Delta<'_>>> {
        let rows: Option<_> = indices.into_iter().map(|at| self.0.get().0.delta(at)).collect();
        rows.ok_or_else(|| PyIndexError::new_err("no such row"))
    }
}

#[pymethods]
impl Difference {
    #[new]
    fn new(comparison: Py<Comparison>) -> Self {
        Self(comparison)
    }

    fn counts(&self) -> String {
        json::compact(&self.0.get().0.difference_counts())
    }

    fn means(&self) -> String {
        json::compact(&self.0.get().0.mean_differences())
    }

    fn every_check(&self) -> Vec<usize> {
        self.0.get().0.verdict_rows().map(|(index, _)| index).collect()
    }

    fn widest_first(&self) -> Vec<usize> {
        self.0.get().0.widest_first()
    }

    fn checks(&self, indices: Vec<usize>) -> PyResult<String> {
        let checks: Vec<_> = self.rows(indices)?.into_iter().map(CheckDifference::of).collect();
        Ok(json::compact(&checks))
    }

    #[pyo3(signature = (sink, indices = None))]
    fn write_checks(&self, sink: &Bound<PyAny>, indices: Option<Vec<usize>>) -> PyResult<()> {
        let rows = self.rows(indices.unwrap_or_else(|| self.every_check()))?;
        stream(sink, |out| json::write_array(out, &rows, CheckDifference::of))
    }
}
