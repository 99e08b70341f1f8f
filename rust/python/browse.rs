//! The rows and the binned scores that pages show.

use pyo3::prelude::*;

use super::comparison::Comparison;
use super::document::Document;
use crate::browse::{self, Selection};
use crate::json;

fn parsed(selection: &[u8]) -> PyResult<Selection> {
    Ok(json::parse(json::decode(selection)?)?)
}

#[pyfunction]
pub fn comparison_sections(comparison: &Comparison, selection: &[u8]) -> PyResult<String> {
    Ok(json::compact(&browse::comparison_sections(&comparison.0, &parsed(selection)?)))
}

#[pyfunction]
pub fn difference_sections(comparison: &Comparison, selection: &[u8]) -> PyResult<String> {
    Ok(json::compact(&browse::difference_sections(&comparison.0, &parsed(selection)?)))
}

#[pyfunction]
pub fn run_sections(run: &Document, selection: &[u8]) -> PyResult<String> {
    Ok(json::compact(&browse::run_sections(&run.0, &parsed(selection)?)))
}

#[pyfunction]
pub fn check_scores(run: &Document) -> String {
    json::compact(&browse::check_scores(&run.0))
}

#[pyfunction]
pub fn movements(comparison: &Comparison) -> String {
    json::compact(&browse::movements(&comparison.0))
}
