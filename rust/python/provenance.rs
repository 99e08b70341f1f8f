//! The digests of a suite's cases and of files. Every gate takes them, so no Python code runs for a
//! case whose values are plain.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PyString, PyTuple,
};
use rayon::prelude::*;
use sha2::{Digest as _, Sha256};

use super::convert::stored;
use super::document::Document;
use crate::digest::{Digest, Kind};
use crate::document::{self, DeclaredCase, Label, Pick};
use crate::json::{self, MAX_DEPTH};
use crate::parallel::pool;

/// Fewer files are read sooner than a thread starts.
const FILES_FOR_A_THREAD: usize = 64;

/// A walk over Python values. List against tuple makes no difference.
#[derive(Clone, Copy)]
struct Walk<'a, 'py> {
    folder: &'a str,
    /// The order of a nested dict's keys can reach a prompt, as that of a question's options does.
    keeps_order: bool,
    context_is_expected: bool,
    /// Gives a simpler value for one of any other type.
    simplify: &'a Bound<'py, PyAny>,
}

impl<'py> Walk<'_, 'py> {
    fn case(&self, case: &Bound<'py, PyAny>) -> PyResult<DeclaredCase> {
        let (id, input, expected, group, label) = Default::default();
        let mut found = DeclaredCase { id, input, expected, group, label, suspended: false };
        let fields = case.getattr(intern!(case.py(), "__dict__"))?.cast_into::<PyDict>()?;
        for (name, value) in fields.iter().filter(|(_, value)| !is_unset(value)) {
            let field = name.cast::<PyString>()?.to_str()?;
            let walk = Self { keeps_order: field != "expected", ..*self };
            let entry = walk.entry(&name, &value, 0).map_err(|error| {
                let message = format!("in case '{}', {}", found.id, error.value(case.py()));
                PyValueError::new_err(message)
            })?;
            let text = || Ok::<_, PyErr>(stored(&value.str()?)?.into());
            let is_input = !matches!(field, "expected" | "label");
            if !is_input || (field == "context" && self.context_is_expected) {
                found.expected = Some(found.expected.unwrap_or_default().with(entry));
            }
            if is_input {
                found.input = found.input.with(entry);
            }
            match field {
                "label" if value.eq("positive")? => found.label = Some(Label::Positive),
                "label" => found.label = Some(Label::Negative),
                "id" => found.id = text()?,
                "group" => found.group = Some(text()?),
                "suspended" => found.suspended = true,
                _ => {}
            }
        }
        Ok(found)
    }

    fn entry(
        &self,
        key: &Bound<'py, PyAny>,
        value: &Bound<'py, PyAny>,
        depth: usize,
    ) -> PyResult<Digest> {
        Ok(self.value(key, depth)?.then(Kind::Entry, self.value(value, depth)?))
    }

    fn value(&self, value: &Bound<'py, PyAny>, depth: usize) -> PyResult<Digest> {
        if let Ok(text) = value.cast_exact::<PyString>() {
            return Ok(Digest::of_text(&stored(text)?, self.folder));
        }
        if depth == MAX_DEPTH {
            let message =
                format!("a value is nested more than {MAX_DEPTH} levels deep, or contains itself");
            return Err(PyValueError::new_err(message));
        }
        Ok(if value.is_exact_instance_of::<PyInt>() {
            match value.extract::<i64>() {
                Ok(int) => Digest::of(Kind::Integer, &int.to_le_bytes()),
                Err(_) => self.value(&value.call_method1("__format__", ("x",))?, depth)?,
            }
        } else if let Ok(float) = value.cast_exact::<PyFloat>() {
            Digest::of(Kind::Float, &float.value().to_le_bytes())
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            dict.iter().try_fold(Digest::of(Kind::Entry, b""), |all, (key, item)| {
                let entry = self.entry(&key, &item, depth + 1)?;
                let is_ordered = self.keeps_order && depth > 0;
                Ok::<_, PyErr>(if is_ordered {
                    all.then(Kind::Entry, entry)
                } else {
                    all.with(entry)
                })
            })?
        } else if let Ok(set) = value.cast_exact::<PyFrozenSet>() {
            set.iter().try_fold(Digest::of(Kind::List, b""), |all, item| {
                Ok::<_, PyErr>(all.with(self.value(&item, depth + 1)?))
            })?
        } else if value.is_exact_instance_of::<PyList>() || value.is_exact_instance_of::<PyTuple>()
        {
            value.try_iter()?.try_fold(Digest::of(Kind::List, b""), |all, item| {
                Ok::<_, PyErr>(all.then(Kind::List, self.value(&item?, depth + 1)?))
            })?
        } else if value.is_none() {
            Digest::of(Kind::Null, b"")
        } else if let Ok(flag) = value.cast_exact::<PyBool>() {
            Digest::of(Kind::Bool, &[u8::from(flag.is_true())])
        } else if let Ok(bytes) = value.cast::<PyBytes>() {
            Digest::of(Kind::Bytes, bytes.as_bytes())
        } else {
            self.value(&self.simplify.call1((value,))?, depth + 1)?
        })
    }
}

/// A field that holds its default counts as absent, so a field added to `Case` moves no digest.
fn is_unset(value: &Bound<PyAny>) -> bool {
    value.is_none()
        || value.cast_exact::<PyDict>().is_ok_and(|dict| dict.is_empty())
        || value.cast_exact::<PyTuple>().is_ok_and(|tuple| tuple.is_empty())
        || value.cast_exact::<PyList>().is_ok_and(|list| list.is_empty())
        || value.cast_exact::<PyBool>().is_ok_and(|flag| !flag.is_true())
}

#[pyclass(frozen, module = "digline._native")]
pub struct DeclaredCases(document::DeclaredCases);

#[pymethods]
impl DeclaredCases {
    #[new]
    fn new<'py>(
        cases: Vec<Bound<'py, PyAny>>,
        folder: &Bound<PyString>,
        context_is_expected: bool,
        simplify: &Bound<'py, PyAny>,
    ) -> PyResult<Self> {
        let walk =
            Walk { folder: &stored(folder)?, keeps_order: true, context_is_expected, simplify };
        let declared = cases.iter().map(|case| walk.case(case));
        Ok(Self(document::DeclaredCases(declared.collect::<PyResult<_>>()?)))
    }

    fn digest(&self) -> String {
        self.0.digest().to_string()
    }

    fn inputs_differing_from(&self, other: &Self) -> Vec<&str> {
        let pairs = self.0.0.iter().zip(&other.0.0);
        pairs
            .filter(|(a, b)| a.id == b.id && a.input != b.input)
            .map(|(a, _)| a.id.as_str())
            .collect()
    }

    fn changes(&self, run: &Document) -> String {
        json::compact(&self.0.changes(&run.0))
    }

    fn reusable(&self, runs: Vec<PyRef<Document>>) -> Vec<Option<Pick>> {
        self.0.reusable(&runs.iter().map(|run| &*run.0).collect::<Vec<_>>())
    }

    fn recorded_in(&self, run: &Document, replayed: Option<&Document>) -> Document {
        self.0.recorded_in(&run.0, replayed.map(|source| &*source.0)).into()
    }
}

/// Of a value that a check reads, which is an expectation as a case's `expected` is.
#[pyfunction]
pub fn value_digest<'py>(
    value: &Bound<'py, PyAny>,
    folder: &Bound<PyString>,
    simplify: &Bound<'py, PyAny>,
) -> PyResult<String> {
    let folder = &stored(folder)?;
    let walk = Walk { folder, keeps_order: false, context_is_expected: false, simplify };
    Ok(walk.value(value, 0)?.to_string())
}

#[pyfunction]
pub fn file_digests(py: Python, paths: Vec<PathBuf>) -> Vec<Option<String>> {
    let digest = |path: &PathBuf| Digest::of_file(path).ok().map(|digest| digest.to_string());
    py.detach(|| match paths.len() / FILES_FOR_A_THREAD {
        0 | 1 => paths.iter().map(digest).collect(),
        threads => pool(threads).install(|| paths.par_iter().map(digest).collect()),
    })
}

/// The first 16 hex digits. Importing `hashlib` would load OpenSSL, a twentieth of a small gate.
#[pyfunction]
pub fn short_sha256(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
