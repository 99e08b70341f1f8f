//! The free-form facts on a run or a verdict.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::json::{Map, Value};
use crate::number::round6;

/// An object whose floats have six decimals.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata(Option<Arc<Map>>);

thread_local! {
    /// A check says much the same of every case, so equal texts share one parsed object.
    static RECENT: RefCell<HashMap<Box<str>, Metadata>> = RefCell::default();
}
const RECENT_COUNT: usize = 4096;
const RECENT_BYTES: usize = 1024;

impl Metadata {
    pub fn new(map: Map) -> Self {
        Self((!map.is_empty()).then(|| Arc::new(map)))
    }

    pub fn int(&self, key: &str) -> Option<i64> {
        self.get(key)?.as_int()
    }

    #[must_use]
    pub fn keeping(&self, keep: impl FnMut(&str, &Value) -> bool) -> Self {
        let mut map = Map::clone(self);
        map.retain(keep);
        Self::new(map)
    }

    fn parse(text: &str) -> Result<Self> {
        let mut value = Value::parse(text)?;
        round_floats(&mut value);
        match value {
            Value::Map(map) => Ok(Self::new(map)),
            _ => Err(Error::malformed("expected an object")),
        }
    }

    fn parse_shared(text: &str) -> Result<Self> {
        if text == "{}" {
            return Ok(Self(None));
        }
        if text.len() > RECENT_BYTES {
            return Self::parse(text);
        }
        RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent.get(text) {
                return Ok(known.clone());
            }
            if recent.len() == RECENT_COUNT {
                recent.clear();
            }
            let parsed = Self::parse(text)?;
            recent.insert(text.into(), parsed.clone());
            Ok(parsed)
        })
    }
}

fn round_floats(value: &mut Value) {
    match value {
        Value::Float(float) => *float = round6(*float),
        Value::List(items) => items.iter_mut().for_each(round_floats),
        Value::Map(map) => map.values_mut().for_each(round_floats),
        _ => {}
    }
}

impl Deref for Metadata {
    type Target = Map;

    fn deref(&self) -> &Map {
        static EMPTY: Map = Map::EMPTY;
        self.0.as_deref().unwrap_or(&EMPTY)
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Map::serialize(self, to)
    }
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::parse_shared(<&RawValue>::deserialize(from)?.get()).map_err(serde::de::Error::custom)
    }
}
