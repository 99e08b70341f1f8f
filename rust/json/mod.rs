//! JSON in and out: strict on reading, and Python's `json.dumps` to the byte on writing.

mod read;
mod value;
mod write;

pub use read::{MAX_DEPTH, MAX_FILE_BYTES, decode, map_file, parse, present};
pub use value::{Map, Text, Value};
pub use write::{compact, visible, write_array, write_pretty};
