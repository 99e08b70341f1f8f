//! The gate's verdict and exit code.

use pyo3::prelude::*;

use super::comparison::Comparison;
use super::convert::variants;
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

#[pyfunction]
pub fn exit_code(causes: Vec<String>) -> PyResult<u8> {
    Ok(compare::exit_code(&variants(causes)?))
}
