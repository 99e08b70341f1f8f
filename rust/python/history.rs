//! The log of a suite. What grows with the register stays in Rust until it is shown.

use std::collections::hash_map::Entry;
use std::convert::identity;
use std::sync::Arc;

use foldhash::HashMap;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::convert::stream;
use super::document::Document;
use super::header::Header;
use super::register::Register;
use crate::history::{self, Decision, Window};
use crate::json;

#[pyclass(frozen, module = "digline._native")]
pub struct History(history::History);

#[pymethods]
impl History {
    #[new]
    fn new(
        runs: Vec<Bound<Header>>,
        baseline: Option<&Document>,
        register: &Register,
        since: Option<String>,
        until: Option<String>,
    ) -> Self {
        Self(history::History::new(
            runs.iter().map(|header| Arc::clone(&header.get().0)).collect(),
            baseline.map(|baseline| Arc::clone(&baseline.0)),
            Arc::clone(&register.0),
            Window { since, until },
        ))
    }

    fn __len__(&self) -> usize {
        self.0.shown.len()
    }

    fn summary(&self, py: Python) -> String {
        py.detach(|| {
            let unread = self.0.unread();
            json::compact(&(self.0.summary(&unread), unread.len()))
        })
    }

    fn write_unread(&self, sink: &Bound<PyAny>) -> PyResult<()> {
        stream(sink, |out| json::write_array(out, &self.0.unread(), identity))
    }

    fn write_entries(&self, sink: &Bound<PyAny>) -> PyResult<()> {
        stream(sink, |out| json::write_array(out, &self.0.shown, |at| self.0.register.entry(at)))
    }

    fn rows<'py>(
        &self,
        start: usize,
        count: usize,
        describe: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyList>> {
        let history::History { register, shown, .. } = &self.0;
        let mut reference =
            start.checked_sub(1).and_then(|at| Some(register.entry(*shown.get(at)?).baseline.key));
        // Few entries differ in this, so one description serves many.
        let mut described: HashMap<Decision, Bound<PyAny>> = HashMap::default();
        let rows = PyList::empty(describe.py());
        for &at in shown.iter().skip(start).take(count) {
            let entry = register.entry(at);
            let decision = Decision::of(&entry, register.is_superseded(at));
            let decision = &*match described.entry(decision) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(describe.call1((json::compact(&decision),))?),
            };
            let baseline = (entry.baseline.key, entry.baseline.promoted_at);
            let changed = reference.replace(baseline.0) != Some(baseline.0);
            rows.append((changed.then_some(baseline), entry.recorded_at, entry.run.key, decision))?;
        }
        Ok(rows)
    }
}
