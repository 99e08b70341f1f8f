//! A comparison that stays in Rust.

use std::sync::Arc;

use foldhash::HashMap;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::convert::{stream, variants};
use super::document::Document;
use crate::compare::{self, Delta, Outcome, Scope};
use crate::json;

#[pyclass(frozen, module = "digline._native")]
pub struct Comparison(pub compare::Comparison);

#[pyfunction]
#[pyo3(name = "compare")]
pub fn compare_documents(py: Python, run: &Document, baseline: &Document) -> PyResult<Comparison> {
    Ok(Comparison(py.detach(|| compare::compare(Arc::clone(&run.0), Arc::clone(&baseline.0)))?))
}

impl Comparison {
    fn indices(&self, keep: impl Fn(Delta) -> bool) -> Vec<usize> {
        self.0
            .deltas()
            .enumerate()
            .filter(|(_, delta)| keep(*delta))
            .map(|(index, _)| index)
            .collect()
    }
}

#[pymethods]
impl Comparison {
    fn __len__(&self) -> usize {
        self.0.deltas().len()
    }

    fn summary(&self) -> String {
        json::compact(&self.0.summary())
    }

    fn overview(&self) -> String {
        json::compact(&self.0.overview())
    }

    fn provenance(&self) -> String {
        let found = &self.0.changes.provenance;
        let sources: Vec<_> = found.sources_changed.iter().zip(&found.source_outcomes).collect();
        json::compact(&(sources, &found.cases_edited))
    }

    fn cases_changed(&self) -> (Vec<&str>, Vec<&str>) {
        let compare::Comparison { run, baseline, tally, .. } = &self.0;
        let added = (tally.cases_added > 0).then(|| run.results.lacking_in(&baseline.results));
        let removed = (tally.cases_removed > 0).then(|| baseline.results.lacking_in(&run.results));
        (added.unwrap_or_default(), removed.unwrap_or_default())
    }

    fn shape(&self) -> String {
        json::compact(&self.0.shape())
    }

    fn details(&self, indices: Vec<usize>) -> PyResult<String> {
        Ok(json::compact(
            &self.0.details(&indices).ok_or_else(|| PyIndexError::new_err("no such row"))?,
        ))
    }

    fn counted(&self, outcomes: Vec<String>) -> PyResult<Vec<usize>> {
        let outcomes: Vec<Outcome> = variants(outcomes)?;
        Ok(self.indices(|delta| delta.row.is_counted() && outcomes.contains(&delta.row.outcome())))
    }

    fn incomparable(&self) -> Vec<usize> {
        self.indices(|delta| {
            delta.row.decision.denominator_moved && !delta.row.role.has_fixed_answer()
        })
    }

    fn calibration(&self) -> Vec<usize> {
        self.indices(|delta| delta.row.role.calibration)
    }

    fn moved_canaries(&self) -> Vec<usize> {
        self.indices(|delta| delta.row.is_moved_canary())
    }

    fn worst_first(&self) -> Vec<usize> {
        self.0.worst_first()
    }

    fn concerns<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let mut strings: HashMap<&str, Bound<PyString>> = HashMap::default();
        let mut shared =
            |text| strings.entry(text).or_insert_with(|| PyString::new(py, text)).clone();
        let rows = self.0.deltas().map(|delta| {
            let case_id = (delta.row.scope == Scope::Case).then(|| shared(delta.case_id));
            (case_id, shared(&delta.verdict.assertion), shared(delta.concern().into()))
        });
        PyList::new(py, rows)
    }

    #[pyo3(signature = (sink, indices = None))]
    fn write_deltas(&self, sink: &Bound<PyAny>, indices: Option<Vec<usize>>) -> PyResult<()> {
        let indices = indices.unwrap_or_else(|| (0..self.__len__()).collect());
        let deltas: Option<Vec<Delta>> =
            indices.into_iter().map(|index| self.0.delta(index)).collect();
        let deltas = deltas.ok_or_else(|| PyIndexError::new_err("no such row"))?;
        stream(sink, |out| json::write_array(out, &deltas, Delta::public))
    }
}
