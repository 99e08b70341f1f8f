//! A quick reader for JSON that is spelt just as digline writes a line: no spaces, no escapes,
//! no unknown key, and each struct's keys in the order of its fields.
//!
//! Knowing which key comes next, it compares bytes where a parser would scan a string and look it
//! up. It learns the keys from serde, so it knows no schema. It says nothing of any other text.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};

use super::line::MAX_DIGITS;

pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    // With these ruled out, a string ends at the next quote.
    if text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'\\')) {
        return None;
    }
    let mut reader = Reader { text, at: 0 };
    T::deserialize(&mut reader).ok().filter(|_| reader.at == text.len())
}

#[derive(Debug, thiserror::Error)]
#[error("not as digline writes it")]
struct Otherwise;

impl de::Error for Otherwise {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

type Result<T> = std::result::Result<T, Otherwise>;

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline(always)]
    fn skip(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected.as_bytes());
        self.at += if found { expected.len() } else { 0 };
        found
    }

    #[inline(always)]
    fn expect(&mut self, expected: &str) -> Result<()> {
        self.skip(expected).then_some(()).ok_or(Otherwise)
    }

    #[inline(always)]
    fn string(&mut self) -> Result<&'a str> {
        self.expect("\"")?;
        let length = memchr::memchr(b'"', self.rest()).ok_or(Otherwise)?;
        let string = &self.text[self.at..self.at + length];
        self.at += length + 1;
        Ok(string)
    }

    #[inline(always)]
    fn count(&mut self) -> Result<i64> {
        if self.skip("0") {
            return Ok(0);
        }
        let start = self.at;
        let digits = self.rest().iter().take(MAX_DIGITS).take_while(|byte| byte.is_ascii_digit());
        let count = digits.fold(0, |count, digit| {
            self.at += 1;
            count * 10 + i64::from(digit - b'0')
        });
        if self.at > start { Ok(count) } else { Err(Otherwise) }
    }
}

impl<'a> de::Deserializer<'a> for &mut Reader<'a> {
    type Error = Otherwise;

    #[inline(always)]
    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.skip("false") {
            return visitor.visit_bool(false);
        }
        self.expect("true").and_then(|()| visitor.visit_bool(true))
    }

    #[inline(always)]
    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_i64(self.count()?)
    }

    #[inline(always)]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.string()?)
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.skip("null") { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.string()?))
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let value = visitor.visit_seq(Members { reader: self, keys, lead: "{\"" })?;
        self.expect("}").map(|()| value)
    }

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i8 i16 i32 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map identifier ignored_any
    }
}

/// An object as the sequence of a struct's fields. serde gives an absent one its default, if any.
struct Members<'r, 'a> {
    reader: &'r mut Reader<'a>,
    keys: &'static [&'static str],
    /// What stands before the next key.
    lead: &'static str,
}

impl<'a> de::SeqAccess<'a> for Members<'_, 'a> {
    type Error = Otherwise;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let key = self.keys.split_off_first().ok_or(Otherwise)?;
        let reader = &mut *self.reader;
        let start = reader.at;
        if !(reader.skip(self.lead) && reader.skip(key) && reader.skip("\":")) {
            reader.at = start;
            return Ok(None);
        }
        self.lead = ",\"";
        seed.deserialize(reader).map(Some)
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'a>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(std::marker::PhantomData)
    }
}
