//! The gate's verdict and exit code.

use pyo3::prelude::*;

use super::comparison::Comparison;
use super::document::{DeclaredIds, Document, with_declared};
use crate::compare::{self, Context};
use crate::json;

#[pyfunction]
pub fn verdict(
    run: &Document,
    comparison: Option<&Comparison>,
    declared: Option<DeclaredIds>,
    stale: bool,
) -> PyResult<String> {
    let comparison = comparison.map(|comparison| &comparison.0);
    with_declared(declared, |declared| {
        json::compact(&compare::verdict(&run.0, comparison, Context { declared, stale }))
    })
}
