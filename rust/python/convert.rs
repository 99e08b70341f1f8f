//! Conversions: strings from Python, and streams of bytes to it.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use crate::json;

/// Large enough that the calls to Python cost nothing, small enough to stay in the cache.
const CHUNK_BYTES: usize = 256 << 10;

/// A string as a document stores it, with any lone surrogate spelt out.
pub fn stored<'a>(text: &'a Bound<PyString>) -> PyResult<Cow<'a, str>> {
    text.to_cow().or_else(|_| {
        let spelt = text.call_method1("encode", ("utf-8", "backslashreplace"))?;
        Ok(Cow::Owned(spelt.call_method0("decode")?.extract()?))
    })
}

pub fn with_stored<T>(
    texts: &[Bound<PyString>],
    use_texts: impl FnOnce(Vec<&str>) -> T,
) -> PyResult<T> {
    let texts = texts.iter().map(stored).collect::<PyResult<Vec<_>>>()?;
    Ok(use_texts(texts.iter().map(AsRef::as_ref).collect()))
}

/// The variants of an enum, from their names in JSON.
pub fn variants<T: DeserializeOwned>(names: Vec<String>) -> PyResult<Vec<T>> {
    let variant = |name: String| T::deserialize(name.into_deserializer());
    let found: Result<_, value::Error> = names.into_iter().map(variant).collect();
    found.map_err(|error| PyValueError::new_err(error.to_string()))
}

/// A Python callable that takes bytes, such as a buffered file's `write`.
pub struct Sink<'a, 'py>(&'a Bound<'py, PyAny>);

impl Write for Sink<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.call1((PyBytes::new(self.0.py(), bytes),)).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Hands what `produce` writes to `sink` in chunks, so that the whole is never in memory.
pub fn stream<'a, 'py>(
    sink: &'a Bound<'py, PyAny>,
    produce: impl FnOnce(&mut BufWriter<Sink<'a, 'py>>) -> io::Result<()>,
) -> PyResult<()> {
    let mut out = BufWriter::with_capacity(CHUNK_BYTES, Sink(sink));
    let written = produce(&mut out).and_then(|()| out.flush());
    // Dropped whole, the writer would offer a failed chunk to the sink again.
    drop(out.into_parts());
    Ok(written?)
}

#[pyfunction]
pub fn visible_json(text: &str) -> Cow<'_, str> {
    json::visible(text)
}
