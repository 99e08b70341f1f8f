//! Free-form JSON, as users put it in metadata and configuration.
//!
//! serde_json's own `Value` turns a long integer into a float and lets a repeated key pass.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::read::{MAX_DEPTH, too_deep};
use crate::error::{Error, Result, ensure};

/// A string that is stored inline when short, as ids and names are.
pub type Text = compact_str::CompactString;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// The digits of an integer beyond 64 bits: at most 4,300, as in Python.
    BigInt(Box<str>),
    Float(f64),
    Text(Text),
    List(Vec<Value>),
    Map(Map),
}

/// An object's members, sorted by key, each key once.
#[derive(Clone, Debug, PartialEq)]
pub struct Map<V = Value>(Vec<(Text, V)>);

impl<V> Map<V> {
    pub const EMPTY: Self = Self(Vec::new());

    pub fn new(mut members: Vec<(Text, V)>) -> Result<Self> {
        members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for pair in members.windows(2) {
            ensure!(pair[0].0 != pair[1].0, "the key {:?} is repeated", pair[0].0);
        }
        Ok(Self(members))
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|member| member.0.as_str().cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&V> {
        // Most maps have a handful of keys, which their lengths alone tell apart.
        if self.0.len() <= 16 {
            return self.0.iter().find(|member| member.0 == key).map(|member| &member.1);
        }
        self.position(key).ok().map(|at| &self.0[at].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut V> {
        self.position(key).ok().map(|at| &mut self.0[at].1)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: &str, value: V) {
        match self.position(key) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (key.into(), value)),
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &V) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &V)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Value {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Jiter::new(text.as_bytes());
        let first = parser.peek()?;
        let value = Self::take(&mut parser, first, 1)?;
        parser.finish()?;
        Ok(value)
    }

    fn take(parser: &mut Jiter, first: Peek, depth: usize) -> Result<Self> {
        ensure!(depth <= MAX_DEPTH, "{}", too_deep());
        Ok(match first {
            Peek::Null => parser.known_null().map(|()| Self::Null)?,
            Peek::True | Peek::False => Self::Bool(parser.known_bool(first)?),
            Peek::String => Self::Text(parser.known_str()?.into()),
            Peek::Array => {
                let mut items = Vec::new();
                let mut next = parser.known_array()?;
                while let Some(first) = next {
                    items.push(Self::take(parser, first, depth + 1)?);
                    next = parser.array_step()?;
                }
                Self::List(items)
            }
            Peek::Object => {
                let mut members = Vec::new();
                let mut next = parser.known_object()?.map(Text::from);
                while let Some(key) = next {
                    let first = parser.peek()?;
                    members.push((key, Self::take(parser, first, depth + 1)?));
                    next = parser.next_key()?.map(Text::from);
                }
                Self::Map(Map::new(members)?)
            }
            _ => Self::number(
                str::from_utf8(parser.known_number_bytes(first)?).map_err(Error::malformed)?,
            )?,
        })
    }

    fn number(text: &str) -> Result<Self> {
        if !text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
            return Ok(text.parse().map_or_else(|_| Self::BigInt(text.into()), Self::Int));
        }
        let float: f64 = text.parse().map_err(Error::malformed)?;
        ensure!(float.is_finite(), "a number is out of range");
        Ok(Self::Float(float))
    }

    /// Only a JSON integer counts: not `3.0`, `true` or `"3"`.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(int) = self { Some(*int) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(int) => Some(*int as f64),
            Self::BigInt(digits) => digits.parse().ok(),
            Self::Float(float) => Some(*float),
            _ => None,
        }
    }

    /// A string's own text, or any other value's JSON.
    pub fn shown(&self) -> String {
        self.as_text().map_or_else(|| super::compact(self), str::to_owned)
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl From<JiterError> for Error {
    fn from(error: JiterError) -> Self {
        match error.error_type {
            JiterErrorType::JsonError(JsonErrorType::NumberOutOfRange) => {
                Self::malformed("number out of range, being over the limit of 4,300 digits")
            }
            other => Self::malformed(other),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_unit(),
            Self::Bool(flag) => to.serialize_bool(*flag),
            Self::Int(int) => to.serialize_i64(*int),
            Self::BigInt(digits) => serde_json::from_str::<&RawValue>(digits)
                .map_err(serde::ser::Error::custom)?
                .serialize(to),
            Self::Float(float) => to.serialize_f64(*float),
            Self::Text(text) => to.serialize_str(text),
            Self::List(items) => items.serialize(to),
            Self::Map(map) => map.serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::parse(<&RawValue>::deserialize(from)?.get()).map_err(serde::de::Error::custom)
    }
}

impl<V: Serialize> Serialize for Map<V> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.iter())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Map<V> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Members<V>(Vec<(Text, V)>);

        impl<'de, V: Deserialize<'de>> serde::de::Visitor<'de> for Members<V> {
            type Value = Map<V>;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str("an object")
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(
                mut self,
                mut map: A,
            ) -> Result<Map<V>, A::Error> {
                while let Some(member) = map.next_entry()? {
                    self.0.push(member);
                }
                Map::new(self.0).map_err(serde::de::Error::custom)
            }
        }

        from.deserialize_map(Members(Vec::new()))
    }
}

impl From<i64> for Value {
    fn from(int: i64) -> Self {
        Self::Int(int)
    }
}

impl From<f64> for Value {
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
