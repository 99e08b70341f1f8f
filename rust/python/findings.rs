//! The checks that `explain` lists, handed over without a Python object for each.

use pyo3::prelude::*;
use serde::Serialize;

use super::comparison::Comparison;
use super::convert::stream;
use super::document::Document;
use crate::document::Run;
use crate::explain::{self, CheckFact, DetailedTally, Finding};
use crate::json::{self, Value};

#[derive(FromPyObject)]
enum Source {
    Compared(Py<Comparison>),
    Alone(Py<Document>),
}

/// An item of `facts`: one that Python gave, the same with what it counts, or a check.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum Fact<'a, T> {
    Given(&'a Value),
    Detailed(&'a DetailedTally<'a>),
    Check(T),
}

#[pyclass(frozen, module = "digline._native")]
pub struct Findings(Source);

impl Findings {
    fn run(&self) -> &Run {
        match &self.0 {
            Source::Compared(comparison) => &comparison.get().0.run,
            Source::Alone(run) => &run.get().0,
        }
    }

    fn detailed<'a>(&'a self, fact: &'a Value, most: usize) -> Option<DetailedTally<'a>> {
        let Value::Map(fact) = fact else { return None };
        let (kind, count) = (fact.get("kind")?.as_text()?, fact.get("count")?.as_int()?);
        DetailedTally::of(self.run(), kind, count, most)
    }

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

    fn uncertain(&self) -> usize {
        self.run().uncertain().count()
    }

    fn write_facts(&self, sink: &Bound<PyAny>, first: &[u8], most: Option<usize>) -> PyResult<()> {
        let first: Vec<Value> = json::parse(json::decode(first)?)?;
        let checks = self.all().into_iter().map(Fact::Check);
        let most = most.unwrap_or(usize::MAX);
        let detailed: Vec<_> = first.iter().map(|fact| self.detailed(fact, most)).collect();
        let given = first
            .iter()
            .zip(&detailed)
            .map(|(fact, detailed)| detailed.as_ref().map_or(Fact::Given(fact), Fact::Detailed));
        let facts: Vec<_> = given.chain(checks).collect();
        stream(sink, |out| json::write_array(out, &facts, shaped))
    }
}

fn shaped<'a>(fact: Fact<'a, Finding<'a>>) -> Fact<'a, CheckFact<'a>> {
    match fact {
        Fact::Given(value) => Fact::Given(value),
        Fact::Detailed(tally) => Fact::Detailed(tally),
        Fact::Check(finding) => Fact::Check(finding.fact()),
    }
}
