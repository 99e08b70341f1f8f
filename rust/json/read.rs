//! From bytes to typed values, within limits, naming the place of any fault.

use std::cell::RefCell;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;
use serde::de::{DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};

use super::Text;
use crate::error::{Error, Result};

/// serde_json's own limit, which free-form values share.
pub const MAX_DEPTH: usize = 128;
const SHARED_TEXTS: usize = 1024;
const SHARED_BYTES: usize = 256;
const PATH_CHARS: usize = 120;

/// UTF-8 text, less the byte order mark that some editors add.
pub fn decode(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).map_err(|error| {
        Error::malformed(format_args!("not UTF-8 at byte {}", error.valid_up_to()))
    })?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path slows a parse, so it is done only once a fault is known.
        let tracked =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let path = tracked.err().map(|error| error.path().to_string()).unwrap_or_default();
        Error::Malformed {
            place: path.trim_end_matches(['.', '?']).chars().take(PATH_CHARS).collect(),
            fault: reword(&error),
        }
    })
}

fn reword(error: &serde_json::Error) -> String {
    let text = error.to_string();
    if error.is_eof() {
        return format!("the text is cut short: {text}");
    }
    text.replace("recursion limit exceeded", &too_deep())
}

pub(super) fn too_deep() -> String {
    format!("nesting reaches the limit of {MAX_DEPTH} levels")
}

/// For `deserialize_with`: an enum as a string alone. serde would also take `{"variant": null}`.
pub fn word<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    T::deserialize(Text::deserialize(from)?.as_str().into_deserializer())
}

/// As [`word`], or `null`.
pub fn optional_word<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<T>, D::Error> {
    let text = Option::<Text>::deserialize(from)?;
    text.map(|text| T::deserialize(text.as_str().into_deserializer())).transpose()
}

/// For `deserialize_with`: a key that may be absent but not `null`.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// For `deserialize_with`: a string that shares its memory with an equal one read not long ago.
pub fn shared_text<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<str>, D::Error> {
    thread_local! {
        /// By the text's hash. A new text takes the place of an old one.
        static RECENT: RefCell<Vec<Option<Arc<str>>>> = RefCell::new(vec![None; SHARED_TEXTS]);
    }
    struct Shared;

    impl Visitor<'_> for Shared {
        type Value = Arc<str>;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a string")
        }

        fn visit_str<E>(self, text: &str) -> Result<Arc<str>, E> {
            if text.len() > SHARED_BYTES {
                return Ok(text.into());
            }
            let at = FixedState::default().hash_one(text) as usize % SHARED_TEXTS;
            Ok(RECENT.with_borrow_mut(|recent| match &mut recent[at] {
                Some(known) if **known == *text => Arc::clone(known),
                slot => Arc::clone(slot.insert(text.into())),
            }))
        }
    }
    from.deserialize_str(Shared)
}
