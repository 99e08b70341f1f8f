//! A register that stays in Rust, and the line that is appended to one.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::comparison::Comparison;
use super::convert::variants;
use super::document::{DeclaredIds, with_declared};
use crate::error::{Error, Result};
use crate::json::{self, MAX_FILE_BYTES};
use crate::register::{self, Disposition, Entry};

#[pyclass(frozen, module = "digline._native")]
pub struct Register(pub Arc<register::Register>);

/// A file that could grow by `room` bytes and still be read.
fn open(path: &Path, room: u64) -> Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.len() + room > MAX_FILE_BYTES {
        let message = "it has reached the limit of 4 GiB. Move its older lines to another file";
        return Err(Error::Register(message.into()));
    }
    Ok(file)
}

#[pymethods]
impl Register {
    #[new]
    #[pyo3(signature = (path = None, since = None))]
    fn new(py: Python, path: Option<PathBuf>, since: Option<&str>) -> PyResult<Self> {
        let read =
            path.map(|path| py.detach(|| register::Register::read_since(open(&path, 0)?, since)));
        Ok(Self(Arc::new(read.transpose()?.unwrap_or_default())))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn torn(&self) -> Option<String> {
        self.0.torn.as_ref().map(ToString::to_string)
    }

    fn entries(&self, positions: Vec<usize>) -> PyResult<String> {
        let entry = |at| (at < self.0.len()).then(|| self.0.entry(at));
        let entries: Option<Vec<_>> = positions.into_iter().map(entry).collect();
        Ok(json::compact(&entries.ok_or_else(|| PyIndexError::new_err("no such entry"))?))
    }

    fn disposition(&self, run_key: &str, baseline_key: &str) -> Option<&'static str> {
        self.0.disposition(run_key, baseline_key).map(Disposition::name)
    }
}

#[pyfunction]
pub fn check_register(py: Python, path: PathBuf) -> PyResult<()> {
    let room = register::MAX_LINE_BYTES as u64 + 2; // a newline may go on either side of the line
    Ok(py.detach(|| register::validate(open(&path, room)?))?)
}

#[pyfunction]
pub fn register_line(
    comparison: &Comparison,
    declared: Option<DeclaredIds>,
    disposition: String,
    recorded_at: String,
) -> PyResult<Vec<u8>> {
    let disposition = variants(vec![disposition])?[0];
    let entry = with_declared(declared, |declared| {
        Entry::new(&comparison.0, declared, disposition, recorded_at)
    })?;
    Ok(register::write(&entry)?.into_bytes())
}
