//! The checks that `explain` lists, handed over without a Python object for each.

use pyo3::prelude::*;
use serde::Serialize;

use super::comparison::Comparison;
use super::convert::stream;
use super::document::Document;
use crate::explain::{self, CheckFact, Finding};
use crate::json::{self, Value};

#[derive(FromPyObject)]
enum Source {
    Compared(Py<Comparison>),
    Alone(Py<Document>),
}

/// An item of `facts`: one that Python gave, or a check.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum Fact<'a, T> {
    Given(&'a Value),
    Check(T),
}

#[pyclass(frozen, module = "digline._native")]
pub struct Findings(Source);

impl Findings {
    fn all(&self) -> Vec<Finding<'_>> {
        match &self.0 {
            Source::Compared(comparison) => explain::findings(&comparison.get().0),
            Source::Alone(run) => explain::findings_alone(&run.get().0),
        }
    }
}

#[pymethods]
impl Findings {
    #[new]
    fn new(source: Source) -> Self {
        Self(source)
    }

    fn outline(&self) -> String {
        explain::outline(self.all())
    }

    fn write_facts(&self, sink: &Bound<PyAny>, first: &[u8]) -> PyResult<()> {
        let first: Vec<Value> = json::parse(json::decode(first)?)?;
        let checks = self.all().into_iter().map(Fact::Check);
        let facts: Vec<_> = first.iter().map(Fact::Given).chain(checks).collect();
        stream(sink, |out| json::write_array(out, &facts, shaped))
    }
}

fn shaped<'a>(fact: Fact<'a, Finding<'a>>) -> Fact<'a, CheckFact<'a>> {
    match fact {
        Fact::Given(value) => Fact::Given(value),
        Fact::Check(finding) => Fact::Check(finding.fact()),
    }
}
