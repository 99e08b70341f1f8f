//! Reading a JSON file, whole or in chunks.
//!
//! The file is not mapped: truncating it, as `cp` does, would then kill the process with SIGBUS.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::mem::take;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::error::{Result, ensure};
use crate::memory;

pub const MAX_FILE_BYTES: u64 = 4 << 30;
/// Small enough to stay in the processor's cache between the copy and the parse.
const CHUNK_BYTES: usize = 256 << 10;

/// What `read` makes of the whole file.
pub fn with_file<T>(path: &Path, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let (mut file, opened) = open(path)?;
    let mut bytes = Vec::new();
    let filled = append(&mut bytes, &mut file, opened.len() as usize);
    check_unchanged(&file, &opened)?;
    filled?;
    read(&bytes)
}

/// A large file's object, without holding its text: the parsed items of the array at `key`, and
/// the text of the object with that array emptied.
///
/// `None` for a small file and for any fault. [`with_file`] then reads it, and says what is wrong.
pub fn split_file<T: DeserializeOwned>(path: &Path, key: &str) -> Option<(String, Vec<T>)> {
    let (file, opened) = open(path).ok()?;
    let length = usize::try_from(opened.len()).ok().filter(|&length| length > CHUNK_BYTES)?;
    let split = Chunks::new(&file, length, CHUNK_BYTES).split(key)?;
    check_unchanged(&file, &opened).ok().map(|()| split)
}

fn open(path: &Path) -> Result<(File, Metadata)> {
    let file = File::open(path)?;
    let opened = file.metadata()?;
    ensure!(opened.len() <= MAX_FILE_BYTES, "the file is over the limit of 4 GiB");
    Ok((file, opened))
}

/// The start of one document and the end of another could pass for a third.
fn check_unchanged(file: &File, opened: &Metadata) -> io::Result<()> {
    let now = file.metadata()?;
    if (now.len(), now.modified().ok()) == (opened.len(), opened.modified().ok()) {
        return Ok(());
    }
    Err(io::Error::other("it was written to while it was being read. Try again"))
}

fn append(bytes: &mut Vec<u8>, source: &mut impl Read, count: usize) -> io::Result<()> {
    // Under a cap on memory this file cannot be read, which says nothing of the process.
    memory::try_reserve(bytes, count)?;
    // Unlike `read_exact`, this needs no zeros to write over.
    let read = source.take(count as u64).read_to_end(bytes)?;
    if read == count { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Walks the top two levels of a JSON text, and has serde_json parse each value there.
struct Chunks<R> {
    source: R,
    unread: usize,
    chunk: usize,
    text: String,
    /// How much of `text` is parsed.
    at: usize,
    /// The bytes after `text`, which may be only part of a character.
    held: Vec<u8>,
}

impl<R: Read> Chunks<R> {
    fn new(source: R, length: usize, chunk: usize) -> Self {
        Self { source, unread: length, chunk, text: String::new(), at: 0, held: Vec::new() }
    }

    fn split<T: DeserializeOwned>(mut self, key: &str) -> Option<(String, Vec<T>)> {
        let (mut members, mut items) = (Vec::new(), None);
        self.skip('\u{feff}');
        self.each('{', '}', |chunks| {
            let name: String = chunks.value()?;
            chunks.skip(':').then_some(())?;
            let value: Box<RawValue> = if name == key {
                let items = items.insert(Vec::new());
                chunks.each('[', ']', |chunks| chunks.value().map(|item| items.push(item)))?;
                serde_json::from_str("[]").ok()?
            } else {
                chunks.value()?
            };
            members.push(format!("{}:{value}", super::compact(&name)));
            Some(())
        })?;
        let ended = self.peek().is_none() && self.unread == 0;
        ended.then_some((format!("{{{}}}", members.join(",")), items?))
    }

    /// Calls `member` at each member of the object or array that comes next.
    fn each(
        &mut self,
        open: char,
        close: char,
        mut member: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.skip(open).then_some(())?;
        if self.skip(close) {
            return Some(());
        }
        loop {
            member(self)?;
            if !self.skip(',') {
                return self.skip(close).then_some(());
            }
        }
    }

    fn value<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut last_fault = None;
        loop {
            let rest = &self.text[self.at..];
            let mut values = serde_json::Deserializer::from_str(rest).into_iter();
            match values.next() {
                // At the very end of the chunk, a number may go on in the next.
                Some(Ok(value)) if values.byte_offset() < rest.len() => {
                    self.at += values.byte_offset();
                    return Some(value);
                }
                // A fault is the text's own if more text does not move it.
                Some(Err(error)) if !error.is_eof() => {
                    let fault = Some((error.line(), error.column()));
                    (std::mem::replace(&mut last_fault, fault) != fault).then_some(())?;
                }
                _ => {}
            }
            self.read_more()?;
        }
    }

    fn skip(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        if found {
            self.at += wanted.len_utf8();
        }
        found
    }

    /// The next character that is not white space.
    fn peek(&mut self) -> Option<char> {
        loop {
            let rest = self.text[self.at..].trim_start_matches([' ', '\t', '\n', '\r']);
            self.at = self.text.len() - rest.len();
            match rest.chars().next() {
                None => self.read_more()?,
                next => return next,
            }
        }
    }

    /// Drops what is parsed and at least doubles the rest, so a long value is retried few times.
    fn read_more(&mut self) -> Option<()> {
        (self.unread > 0).then_some(())?;
        let mut bytes = take(&mut self.text).into_bytes();
        bytes.drain(..take(&mut self.at));
        bytes.append(&mut self.held);
        let count = self.unread.min(self.chunk.max(bytes.len()));
        append(&mut bytes, &mut self.source, count).ok()?;
        if count < self.unread {
            let last_character = bytes.iter().rposition(|byte| !(0x80..0xc0).contains(byte))?;
            self.held = bytes.split_off(last_character);
        }
        self.text = String::from_utf8(bytes).ok()?;
        self.unread -= count;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn joined(bytes: &[u8], chunk: usize) -> Option<Value> {
        let (rest, items) = Chunks::new(bytes, bytes.len(), chunk).split::<Box<RawValue>>("k")?;
        let mut object: Value = serde_json::from_str(&rest).ok()?;
        let items = items.iter().map(|item| serde_json::from_str(item.get()).ok());
        object["k"] = Value::Array(items.collect::<Option<_>>()?);
        Some(object)
    }

    fn sample() -> Value {
        let item = json!({"è\"": "😀 ]},\u{1}", "x": [-0.125, 1e-7, true, null]});
        json!({"a": 12345, "k": [item, 678.5, "€", [], item], "z": {"k": [1]}, "zz": 21})
    }

    #[test]
    fn chunks_of_any_size_give_the_same_document() {
        for text in [format!("{}", sample()), format!("\u{feff}{:#}\r\n", sample())] {
            for chunk in 4..=text.len() {
                assert_eq!(joined(text.as_bytes(), chunk), Some(sample()), "{chunk}");
            }
        }
    }

    #[test]
    fn a_file_that_is_written_to_while_open_is_refused() {
        let path = std::env::temp_dir().join(format!("digline-{}.json", std::process::id()));
        std::fs::write(&path, "{}").unwrap();
        let (file, opened) = open(&path).unwrap();
        assert!(check_unchanged(&file, &opened).is_ok());
        std::fs::write(&path, "").unwrap();
        assert!(check_unchanged(&file, &opened).is_err());
        std::fs::remove_file(path).unwrap();
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn damaged_text_is_read_as_a_whole_parse_would_or_not_at_all(
            at: prop::sample::Index,
            byte in prop::sample::select(b"{}[],:\" \\1\0\xff".to_vec()),
            damage in 0..4,
            chunk in 4..64usize,
        ) {
            let mut bytes = sample().to_string().into_bytes();
            let at = at.index(bytes.len());
            match damage {
                0 => bytes[at] = byte,
                1 => bytes.insert(at + 1, byte),
                2 => drop(bytes.remove(at)),
                _ => bytes.truncate(at),
            }
            if let Some(found) = joined(&bytes, chunk) {
                prop_assert_eq!(Some(found), serde_json::from_slice(&bytes).ok());
            }
        }
    }
}
