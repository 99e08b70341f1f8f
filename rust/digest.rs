//! Digests of files and of cases' values. They tell whether something changed, and guard no secret.
//!
//! Stored documents hold them, so none may move. CRLF counts as LF in all text.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use memchr::memmem;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64_with_seed};

use crate::json::Text;

const CHUNK_BYTES: u64 = 256 << 10;
/// As for git, a file is binary if there is a NUL among so many of its first bytes.
const SNIFFED_BYTES: usize = 8000;

/// Stored as 16 hex digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest(pub u64);

/// What a value is, so that equal bytes of two kinds have different digests.
#[derive(Clone, Copy)]
pub enum Kind {
    Null,
    Bool,
    Integer,
    Float,
    Text,
    Bytes,
    List,
    Entry,
}

impl Digest {
    pub fn of(kind: Kind, bytes: &[u8]) -> Self {
        Self(xxh3_64_with_seed(bytes, kind as u64))
    }

    /// `folder` is left out wherever it occurs, so that a path in a project can move with it.
    pub fn of_text(text: &str, folder: &str) -> Self {
        let has_folder = folder.len() > 1 && text.len() >= folder.len() && text.contains(folder);
        if has_folder || text.as_bytes().contains(&b'\r') {
            let text = if has_folder { &text.replace(folder, "\0") } else { text };
            return Self::of(Kind::Text, text.replace("\r\n", "\n").as_bytes());
        }
        Self::of(Kind::Text, text.as_bytes())
    }

    /// The digest of this followed by `next`.
    #[must_use]
    pub fn then(self, kind: Kind, next: Self) -> Self {
        Self::of(kind, &(u128::from(self.0) << 64 | u128::from(next.0)).to_le_bytes())
    }

    /// The digest of this and `other` in either order. `without` undoes it.
    #[must_use]
    pub fn with(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }

    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }

    /// Refuses what is no regular file, since a pipe might never end.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        if path.extension().is_some_and(|kind| kind == "py" || kind == "toml") {
            // Their readers make nothing of a byte order mark or of a last line break.
            let source = fs::read(path)?;
            let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&source);
            return Self::of_reader(source.trim_ascii_end());
        }
        Self::of_reader(File::open(path)?)
    }

    fn of_reader(mut reader: impl Read) -> io::Result<Self> {
        let (mut hasher, mut chunk, mut is_text) = (Xxh3Default::new(), Vec::new(), None);
        loop {
            chunk.reserve(16 << 10);
            let ended =
                (reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? as u64) < CHUNK_BYTES;
            let is_text = *is_text
                .get_or_insert_with(|| !chunk[..chunk.len().min(SNIFFED_BYTES)].contains(&0));
            // A last CR waits for the next chunk, which may begin with its LF.
            let end = chunk.len() - usize::from(!ended && chunk.ends_with(b"\r"));
            let mut start = 0;
            if is_text {
                for at in memmem::find_iter(&chunk[..end], b"\r\n") {
                    hasher.update(&chunk[start..at]);
                    start = at + 1;
                }
            }
            hasher.update(&chunk[start..end]);
            if ended {
                return Ok(Self(hasher.digest()));
            }
            chunk.drain(..end);
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let digits = Text::deserialize(from)?;
        let number = u64::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 16);
        number.map(Self).ok_or_else(|| serde::de::Error::custom("expected 16 hex digits"))
    }
}

#[cfg(test)]
mod tests {
    use super::{CHUNK_BYTES, Digest};

    fn of(bytes: impl AsRef<[u8]>) -> Digest {
        Digest::of_reader(bytes.as_ref()).unwrap()
    }

    #[test]
    fn line_endings_count_only_in_binary_files() {
        for before in CHUNK_BYTES as usize - 3..CHUNK_BYTES as usize + 2 {
            let text = |end| format!("{}{end}b{end}", "a".repeat(before));
            assert_eq!(of(text("\r\n")), of(text("\n")));
            assert_ne!(of(text("\r")), of(text("")));
        }
        assert_ne!(of("\0a\r\n"), of("\0a\n"));
    }

    #[test]
    fn the_digest_of_a_file_is_its_xxh3() {
        assert_eq!(of("").to_string(), "2d06800538d394c2");
    }
}
