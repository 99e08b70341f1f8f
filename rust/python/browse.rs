//! The cards and the binned scores that pages show.

use pyo3::prelude::*;

use super::comparison::Comparison;
use super::document::Document;
use crate::browse::{self, Selection, Subject};
use crate::json;

/// The cases of a comparison, of a diff or of a run alone.
#[pyclass(frozen, module = "digline._native")]
pub struct CaseList {
    source: Source,
    is_diff: bool,
    runs: Vec<Py<Document>>,
}

#[derive(FromPyObject)]
enum Source {
    Compared(Py<Comparison>),
    Alone(Py<Document>),
}

impl CaseList {
    fn case_list(&self) -> browse::CaseList<'_> {
        let subject = match &self.source {
            Source::Compared(comparison) if self.is_diff => Subject::Diff(&comparison.get().0),
            Source::Compared(comparison) => Subject::Gate(&comparison.get().0),
            Source::Alone(run) => Subject::Alone(&run.get().0),
        };
        browse::CaseList::new(
            subject,
            &self.runs.iter().map(|run| &*run.get().0).collect::<Vec<_>>(),
        )
    }
}

#[pymethods]
impl CaseList {
    #[new]
    fn new(source: Source, is_diff: bool, runs: Vec<Py<Document>>) -> Self {
        Self { source, is_diff, runs }
    }

    fn cards(&self, selection: &[u8]) -> PyResult<String> {
        let selection: Selection = json::parse(json::decode(selection)?)?;
        Ok(json::compact(&browse::cards(&self.case_list(), &selection)))
    }

    fn index(&self, length: usize) -> String {
        json::compact(&browse::index(&self.case_list(), length))
    }
}

#[pyfunction]
pub fn check_scores(run: &Document) -> String {
    json::compact(&browse::check_scores(&run.0))
}

#[pyfunction]
pub fn movements(comparison: &Comparison) -> String {
    json::compact(&browse::movements(&comparison.0))
}
