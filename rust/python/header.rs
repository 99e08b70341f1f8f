//! A run without its cases, for whoever reads a whole folder of them.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;

use super::document::{DeclaredIds, Document, read_each, with_declared};
use crate::compare::Context;
use crate::{browse, json};

#[pyclass(frozen, module = "digline._native")]
pub struct Header(pub Arc<browse::Header>);

#[pymethods]
impl Header {
    #[getter]
    fn key(&self) -> String {
        self.0.run.key()
    }

    #[getter]
    fn tenant(&self) -> &str {
        &self.0.run.tenant
    }

    #[getter]
    fn suite(&self) -> &str {
        &self.0.run.suite
    }

    #[getter]
    fn environment(&self) -> &str {
        &self.0.run.environment
    }

    #[getter]
    fn created_at(&self) -> &str {
        &self.0.run.created_at
    }

    #[getter]
    fn config_hash(&self) -> &str {
        &self.0.run.config_hash
    }

    #[getter]
    fn git_commit(&self) -> Option<&str> {
        self.0.run.git_commit.as_deref()
    }

    #[getter]
    fn digline_version(&self) -> &str {
        self.0.run.writer().unwrap_or_default()
    }

    #[getter]
    fn rejudged_from(&self) -> Option<&str> {
        self.0.run.rejudged_from.as_deref()
    }

    #[getter]
    fn case_count(&self) -> usize {
        self.0.case_count
    }

    #[getter]
    fn upgraded_from(&self) -> Option<i64> {
        self.0.run.upgraded_from
    }

    #[getter]
    fn causes(&self) -> Vec<String> {
        self.0.causes.iter().map(|cause| json::compact(cause).trim_matches('"').into()).collect()
    }

    #[getter]
    fn exit_code(&self) -> u8 {
        self.0.exit_code
    }

    fn check_scores(&self) -> String {
        json::compact(&self.0.scores)
    }

    #[getter]
    fn document(&self) -> Document {
        Document(Arc::clone(&self.0.run))
    }
}

#[pyfunction]
#[pyo3(signature = (paths, baseline = None, declared = None))]
pub fn read_headers(
    py: Python,
    paths: Vec<PathBuf>,
    baseline: Option<&Document>,
    declared: Option<DeclaredIds>,
) -> PyResult<Vec<Py<PyAny>>> {
    let baseline = baseline.map(|baseline| &baseline.0);
    with_declared(declared, |declared| {
        let context = Context { declared, stale: false };
        let read = |path: &PathBuf| browse::Header::read(path, baseline, context);
        read_each(py, &paths, |path| read(path).map(Arc::new).map(Header))
    })?
}
