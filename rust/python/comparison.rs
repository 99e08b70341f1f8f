use pyo3::prelude::*;
#[pyclass]
pub struct Comparison;
#[pyfunction]
pub fn compare() {}
