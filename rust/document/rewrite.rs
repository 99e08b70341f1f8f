//! An older document as the bytes of a present one, with nothing that it held left out.

use std::path::Path;

use super::Run;
use super::migrate::{self, SCHEMA};
use crate::error::Result;
use crate::json::{self, Value};

/// The keys that the writer leaves out when they hold nothing.
const OPTIONAL: &str = "cache_read_tokens cache_write_tokens calibration canary digline_version \
    gates identities input judge_samples judged kind output oversize pinned promoted_at \
    rejudged_from responses result resumed_at samples sha text tokens values withheld";

/// The schema that the file has and its migrated bytes. `None` for the present schema, valid or not.
pub fn migrated(path: &Path) -> Result<Option<(i64, Vec<u8>)>> {
    json::with_file(path, migrated_bytes)
}

fn migrated_bytes(bytes: &[u8]) -> Result<Option<(i64, Vec<u8>)>> {
    let text = json::decode(bytes)?;
    let Some(from) = migrate::schema_of(text) else {
        return Run::from_bytes(bytes).map(|_| None); // for the reader's account of the fault
    };
    if from == SCHEMA {
        return Ok(None);
    }
    let upgraded = migrate::upgrade(text, from)?;
    let mut document = Value::parse(&json::compact(&Run::from_bytes(upgraded.as_bytes())?))?;
    keep_unknown(&mut document, &Value::parse(&upgraded)?);
    let mut out = Vec::with_capacity(bytes.len());
    json::write_pretty(&mut out, &document, 0)?;
    out.push(b'\n');
    Ok(Some((from, out)))
}

/// Gives back to `written` the keys of `source` that the reader ignored: someone put them there.
fn keep_unknown(written: &mut Value, source: &Value) {
    match (written, source) {
        (Value::Map(written), Value::Map(source)) => {
            for (key, value) in source.iter() {
                match written.get_mut(key) {
                    Some(member) => keep_unknown(member, value),
                    None if holds_nothing(value) && OPTIONAL.split(' ').any(|k| k == key) => {}
                    None => written.insert(key, value.clone()),
                }
            }
        }
        (Value::List(written), Value::List(source)) => {
            written.iter_mut().zip(source).for_each(|(item, value)| keep_unknown(item, value));
        }
        _ => {}
    }
}

fn holds_nothing(value: &Value) -> bool {
    match value {
        Value::Text(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => matches!(value, Value::Null | Value::Bool(false) | Value::Int(0)),
    }
}
