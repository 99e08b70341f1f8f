//! What `delete`, `migrate` and the choice of a schema need to know of files in any schema.

use std::path::PathBuf;

use pyo3::prelude::*;

use super::document::read_each;
use crate::document::{self, Lineage};
use crate::json;

#[pyfunction]
pub fn read_lineages(py: Python, paths: Vec<PathBuf>) -> PyResult<Vec<Py<PyAny>>> {
    read_each(py, &paths, |path| Lineage::read(path).map(|lineage| json::compact(&lineage)))
}

#[pyfunction]
pub fn migrate(
    py: Python,
    path: PathBuf,
    current: i64,
    to: i64,
) -> PyResult<Option<(i64, Vec<u8>)>> {
    Ok(py.detach(|| document::migrated(&path, current, to))?)
}

#[pyfunction]
pub fn schema_of_file(py: Python, path: PathBuf) -> Option<i64> {
    py.detach(|| document::schema_of_file(&path))
}
