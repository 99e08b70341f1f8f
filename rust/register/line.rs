//! Reading and writing one line of a register, and the faults that a line can have.
//!
//! Types are strict: `"1"` and `1.0` are no integers, and an integer has at most 18 digits. Unknown
//! keys, blank lines, CRLF and a byte order mark change nothing.

use serde::de::IgnoredAny;

use super::as_written;
use super::entry::{Entry, FORMAT};
use crate::error::{Error, Result, ensure};
use crate::json::{self, Text, Value};

pub const MAX_LINE_BYTES: usize = 1 << 20;
pub const MAX_DIGITS: usize = 18;
const QUOTED_CHARS: usize = 200;
const RESTORE: &str = "Restore that line from git, in a commit of its own";

/// Each message says how to repair the line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("is not JSON, and is not the last line. {RESTORE}")]
    Hole,
    #[error(
        "is the last line and is not JSON, as when a write is cut short. Restore it from git if \
         it was committed whole; if not, delete it and record that disposition again"
    )]
    Torn,
    #[error("holds complete entries with no line break between them. Put each on its own line")]
    Glued,
    #[error(
        "is a git conflict marker. Delete the markers and keep the lines of both sides. The rule \
         `*/register/*.jsonl merge=union` in .digline/.gitattributes makes git do so"
    )]
    Conflict,
    #[error("is not UTF-8. Save the file as UTF-8, or restore it from git")]
    Encoding,
    #[error("is over the limit of 1 MiB. {RESTORE}")]
    TooLong,
    #[error(
        "has register_version {0}, and this release reads {FORMAT}. Upgrade digline-rs if a newer \
         one wrote it; if not, restore that line from git"
    )]
    Version(String),
    #[error("is not a valid entry: {0}. {RESTORE}")]
    Invalid(String),
}

impl Fault {
    /// What this fault is on the last line, if it is forgiven there.
    pub fn as_tail(&self) -> Option<Self> {
        match self {
            Self::Hole => Some(Self::Torn),
            Self::Glued | Self::Conflict => Some(self.clone()),
            _ => None,
        }
    }
}

/// The line that stores `entry`, with its newline. It is one that [`read`] accepts.
pub fn write(entry: &Entry<String>) -> Result<String> {
    let line = json::compact(&entry.map(String::as_str).validated()?);
    ensure!(line.len() <= MAX_LINE_BYTES, "the entry would be over the limit of 1 MiB");
    Ok(line + "\n")
}

/// Whether Python's `str.strip` would leave nothing.
pub fn is_blank(line: &[u8]) -> bool {
    let is_space = |c: char| c.is_whitespace() || matches!(c, '\u{1c}'..='\u{1f}');
    line.first() != Some(&b'{') && str::from_utf8(line).is_ok_and(|text| text.chars().all(is_space))
}

/// Hands the line's entry to `take`.
pub fn read(line: &[u8], take: impl FnOnce(&Entry<&str>)) -> Result<(), Fault> {
    if line.len() > MAX_LINE_BYTES {
        return Err(Fault::TooLong);
    }
    let text = str::from_utf8(line).map_err(|_| undecodable(line))?;
    if let Some(Ok(entry)) = as_written::parse(text).map(Entry::validated) {
        take(&entry);
    } else {
        take(&in_any_spelling(text)?.map(Text::as_str).validated().map_err(invalid)?);
    }
    Ok(())
}

pub(super) fn in_any_spelling(text: &str) -> Result<Entry<Text>, Fault> {
    // The struct alone would let a repeated or malformed unknown key pass.
    let value =
        Value::parse(text).map_err(|error| not_json(text).unwrap_or_else(|| invalid(error)))?;
    let Value::Map(members) = &value else { return Err(invalid("it is not an object")) };
    match members.get("register_version") {
        Some(Value::Int(FORMAT)) => {}
        Some(found) => return Err(Fault::Version(shortened(&json::compact(found)))),
        None => return Err(invalid("register_version is missing")),
    }
    if has_long_integer(&value) {
        return Err(invalid(format_args!("an integer has over {MAX_DIGITS} digits")));
    }
    // serde would take an array for a struct, and an object for an enum.
    for key in ["baseline", "outcome", "run"] {
        if matches!(members.get(key), Some(Value::List(_))) {
            return Err(invalid(format_args!("{key}: expected an object")));
        }
    }
    if matches!(members.get("disposition"), Some(found) if found.as_text().is_none()) {
        return Err(invalid("disposition: expected a string"));
    }
    json::parse(text).map_err(invalid)
}

fn has_long_integer(value: &Value) -> bool {
    match value {
        Value::Int(int) => int.unsigned_abs() >= 10u64.pow(MAX_DIGITS as u32),
        Value::BigInt(_) => true,
        Value::List(items) => items.iter().any(has_long_integer),
        Value::Map(members) => members.iter().any(|(_, member)| has_long_integer(member)),
        _ => false,
    }
}

/// The fault of a text that is not one whole JSON value.
fn not_json(text: &str) -> Option<Fault> {
    if ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].iter().any(|marker| text.starts_with(marker)) {
        return Some(Fault::Conflict);
    }
    // Python reads these words as numbers, so a line that holds one is whole, though invalid.
    let text = text.replace("NaN", "0").replace("Infinity", "0");
    if serde_json::from_str::<IgnoredAny>(&text).is_ok() {
        return None;
    }
    let values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
    let whole = values.take(2).take_while(Result::is_ok).count();
    Some(if whole == 2 && text.starts_with('{') { Fault::Glued } else { Fault::Hole })
}

/// A line that was cut inside a character is cut like any other.
fn undecodable(line: &[u8]) -> Fault {
    let is_utf16 = line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff");
    not_json(&String::from_utf8_lossy(line)).filter(|_| !is_utf16).unwrap_or(Fault::Encoding)
}

fn invalid(cause: impl ToString) -> Fault {
    Fault::Invalid(shortened(&cause.to_string().replace(" at line 1 column ", " at column ")))
}

fn shortened(text: &str) -> String {
    text.chars().take(QUOTED_CHARS).collect()
}

/// A fault, and the number of its line, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} {fault}")]
pub struct BadLine {
    pub line: usize,
    pub fault: Fault,
}

impl From<BadLine> for Error {
    fn from(bad: BadLine) -> Self {
        Self::Register(bad.to_string())
    }
}
