//! The bytes that `migrate` writes: an older document in a newer schema, with unknown keys kept.

use std::path::Path;

use foldhash::HashMap;
use serde::de::IgnoredAny;

use super::schema::{SCHEMA, WRITTEN_SCHEMAS, find_number};
use super::{Run, migrate};
use crate::error::{Error, Result};
use crate::json::{self, Value};

/// The schema that the file has, and its bytes at the schema `to`.
///
/// `None` if it is at `current` or a newer one that is written, valid or not.
pub fn migrated(path: &Path, current: i64, to: i64) -> Result<Option<(i64, Vec<u8>)>> {
    let is_current = |schema| schema >= current && WRITTEN_SCHEMAS.contains(&schema);
    let large = json::split_file::<IgnoredAny>(path, "results");
    if large.and_then(|(header, _)| migrate::schema_of(&header)).is_some_and(is_current) {
        return Ok(None);
    }
    json::with_file(path, |bytes| {
        let text = json::decode(bytes)?;
        let Some(from) = migrate::schema_of(text) else {
            return Run::from_bytes(bytes).map(|_| None); // for the reader's account of the fault
        };
        if is_current(from) {
            return Ok(None);
        }
        // From schema 21 on, a step changes the number and nothing else.
        let mut out = if from < SCHEMA {
            upgraded(text, from)?
        } else {
            Run::from_bytes(bytes).map(|_| bytes.to_vec())?
        };
        let (_, digits) = find_number(&out)
            .ok_or_else(|| Error::malformed("the key schema_version is written with escapes"))?;
        out.splice(digits, to.to_string().into_bytes());
        Ok(Some((from, out)))
    })
}

fn upgraded(text: &str, from: i64) -> Result<Vec<u8>> {
    let upgraded = migrate::upgrade(text, from)?;
    let mut document = Value::parse(&json::compact(&Run::from_bytes(upgraded.as_bytes())?))?;
    UnknownKeys::default().restore(&mut document, &Value::parse(&upgraded)?);
    let mut out = Vec::with_capacity(text.len());
    json::write_pretty(&mut out, &document, 0)?;
    out.push(b'\n');
    Ok(out)
}

/// A walk over a document that finds the keys which the reader ignored: someone put them there.
#[derive(Default)]
struct UnknownKeys<'a> {
    /// Where the walk is: a key for each object, and `None` for each array.
    path: Vec<Option<&'a str>>,
    fields: HashMap<Vec<Option<&'a str>>, bool>,
}

impl<'a> UnknownKeys<'a> {
    /// Gives back to `written` the keys of `source` that it lacks, but for empty optional fields.
    fn restore(&mut self, written: &mut Value, source: &'a Value) {
        match (written, source) {
            (Value::Map(written), Value::Map(source)) => {
                for (key, value) in source.iter() {
                    self.path.push(Some(key));
                    match written.get_mut(key) {
                        Some(member) => self.restore(member, value),
                        None if holds_nothing(value) && self.is_at_field() => {}
                        None => written.insert(key, value.clone()),
                    }
                    self.path.pop();
                }
            }
            (Value::List(written), Value::List(source)) => {
                self.path.push(None);
                written.iter_mut().zip(source).for_each(|(item, value)| self.restore(item, value));
                self.path.pop();
            }
            _ => {}
        }
    }

    fn is_at_field(&mut self) -> bool {
        *self.fields.entry(self.path.clone()).or_insert_with(|| is_field(&self.path))
    }
}

/// Asks the schema itself: at a field it rejects a value of no field's type, and elsewhere ignores it.
fn is_field(path: &[Option<&str>]) -> bool {
    let probe = path.iter().rev().fold("[[[[[]]]]]".to_owned(), |inner, step| match step {
        Some(key) => format!("{{{}:{inner}}}", json::compact(key)),
        None => format!("[{inner}]"),
    });
    serde_path_to_error::deserialize::<_, Run>(&mut serde_json::Deserializer::from_str(&probe))
        .is_err_and(|error| error.path().iter().count() >= path.len())
}

fn holds_nothing(value: &Value) -> bool {
    match value {
        Value::Text(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => matches!(value, Value::Null | Value::Bool(false) | Value::Int(0)),
    }
}

#[cfg(test)]
mod tests {
    use super::is_field;

    fn field(path: &str) -> bool {
        is_field(&path.split('.').map(|key| (key != "0").then_some(key)).collect::<Vec<_>>())
    }

    #[test]
    fn the_schema_tells_its_fields_from_other_keys() {
        for parent in ["", "results.0.", "results.0.verdicts.0.", "artifacts.a.", "judge_config."] {
            assert!(!field(&format!("{parent}ticket")), "{parent}");
        }
        assert!(!field("results.0.samples"));
        for path in [
            "gates",
            "promoted_at",
            "results.0.canary",
            "results.0.verdicts.0.samples",
            "results.0.responses.0.tool_calls.0.result",
            "artifacts.a.text",
            "judge_config.values",
            "usage.judge.tokens.cache_read_tokens",
        ] {
            assert!(field(path), "{path}");
        }
    }
}
