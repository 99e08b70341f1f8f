//! From bytes to typed values, within limits, naming the place of any fault.

use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use super::Text;
use crate::error::{Error, Result};

/// serde_json's own limit, which free-form values share.
pub const MAX_DEPTH: usize = 128;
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
