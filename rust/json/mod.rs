//! JSON in and out: strict on reading, and Python's `json.dumps` to the byte on writing.

mod file;
mod read;
mod value;
mod write;

pub use file::{MAX_FILE_BYTES, split_file, with_file};
pub use read::{MAX_DEPTH, decode, optional_word, parse, present, shared_text, word};
pub use value::{Map, Text, Value};
pub use write::{compact, visible, write_array, write_pretty};
