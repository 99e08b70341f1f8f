//! Conversions: strings and plain data from Python, and streams of bytes to it.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use serde::ser::{Error as _, Serialize, SerializeSeq, Serializer};

use crate::json;
use crate::number::round6;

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

/// Data of exactly JSON's types or tuples, and how many levels may still be inside it.
struct Plain<'a, 'py>(&'a Bound<'py, PyAny>, usize);

/// `None` if a key is not exactly a string, or has a lone surrogate.
fn sorted_members<'py>(dict: &Bound<'py, PyDict>) -> Option<Vec<(PyBackedStr, Bound<'py, PyAny>)>> {
    let mut members = Vec::with_capacity(dict.len());
    for (key, item) in dict {
        members.push((PyBackedStr::try_from(key.cast_into_exact::<PyString>().ok()?).ok()?, item));
    }
    members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Some(members)
}

fn array<'py, S: Serializer>(
    mut items: impl Iterator<Item = Bound<'py, PyAny>>,
    levels: usize,
    to: S,
) -> Result<S::Ok, S::Error> {
    let mut array = to.serialize_seq(None)?;
    items.try_for_each(|item| array.serialize_element(&Plain(&item, levels)))?;
    array.end()
}

impl Serialize for Plain<'_, '_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (value, other) = (self.0, || S::Error::custom("not plain data"));
        let levels = self.1.checked_sub(1).ok_or_else(other)?;
        if let Ok(text) = value.cast_exact::<PyString>() {
            to.serialize_str(text.to_str().map_err(|_| other())?)
        } else if let Ok(float) = value.cast_exact::<PyFloat>() {
            to.serialize_f64(Some(float.value()).filter(|x| x.is_finite()).ok_or_else(other)?)
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            let members = sorted_members(dict).ok_or_else(other)?;
            to.collect_map(members.iter().map(|(key, item)| (&**key, Plain(item, levels))))
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            array(list.iter(), levels, to)
        } else if let Ok(tuple) = value.cast_exact::<PyTuple>() {
            array(tuple.iter(), levels, to)
        } else if let Ok(flag) = value.cast_exact::<PyBool>() {
            to.serialize_bool(flag.is_true())
        } else if value.is_exact_instance_of::<PyInt>() {
            to.serialize_i64(value.extract().map_err(|_| other())?)
        } else if value.is_none() {
            to.serialize_none()
        } else {
            Err(other())
        }
    }
}

#[pyfunction]
pub fn ascii_json(value: Bound<PyAny>) -> Option<String> {
    let mut bytes = Vec::with_capacity(2048); // a usual case
    serde_json::to_writer(&mut bytes, &Plain(&value, json::MAX_DEPTH)).ok()?;
    let text = String::from_utf8(bytes).ok()?;
    if text.is_ascii() && !text.contains('\x7f') {
        return Some(text);
    }
    let mut ascii = String::with_capacity(2 * text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => ascii.push(byte.into()),
            _ => write!(ascii, "\\u{unit:04x}").ok()?,
        }
    }
    Some(ascii)
}

#[pyfunction]
pub fn flat_canonical<'py>(dict: &Bound<'py, PyDict>) -> Option<Bound<'py, PyDict>> {
    let canonical = PyDict::new(dict.py());
    for (key, item) in sorted_members(dict)? {
        if let Ok(float) = item.cast_exact::<PyFloat>() {
            canonical.set_item(key, round6(Some(float.value()).filter(|x| x.is_finite())?)).ok()?;
        } else if item.is_instance_of::<PyString>() || item.is_instance_of::<PyInt>() {
            canonical.set_item(key, item).ok()?;
        } else {
            return None;
        }
    }
    Some(canonical)
}
