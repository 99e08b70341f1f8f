//! Writing as `json.dumps(value, indent=2, ensure_ascii=False)` does.
//!
//! Keys come out in the order given, so a struct that is stored declares its fields sorted.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::number::with_repr;
use crate::parallel::pool;

/// Writes `value` as if it stood `depth` levels deep in a larger text.
pub fn write_pretty(out: impl Write, value: &impl Serialize, depth: usize) -> io::Result<()> {
    let layout = Layout { depth, has_members: false };
    Ok(value.serialize(&mut Serializer::with_formatter(out, layout))?)
}

/// Writes a long array that is a member of a command's JSON output, with hidden characters
/// spelt out. Its items are shaped and formatted on several threads.
pub fn write_array<T: Copy + Sync, S: Serialize>(
    mut out: impl Write,
    items: &[T],
    shape: impl Fn(T) -> S + Sync,
) -> io::Result<()> {
    const PIECE: usize = 512;
    const PIECES_AT_ONCE: usize = 16;
    let format = |piece: &[T]| {
        let mut text = Vec::new();
        for &item in piece {
            text.extend_from_slice(b",\n    ");
            write_pretty(&mut text, &shape(item), 2).expect("keys are strings");
        }
        let text = String::from_utf8(text).expect("JSON is UTF-8");
        if let Cow::Owned(shown) = visible(&text) { shown } else { text }
    };
    let threads = pool(items.len().div_ceil(PIECE).min(PIECES_AT_ONCE));
    out.write_all(b"[")?;
    let mut first = true;
    for batch in items.chunks(PIECE * PIECES_AT_ONCE) {
        for text in threads.install(|| batch.par_chunks(PIECE).map(format).collect::<Vec<_>>()) {
            out.write_all(&text.as_bytes()[usize::from(std::mem::take(&mut first))..])?;
        }
    }
    out.write_all(if first { b"]" } else { b"\n  ]" })
}

/// One line, for Python to parse. Floats keep their value, though not Python's spelling.
pub fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("keys are strings")
}

/// Spells out, in a JSON text, the characters that would hide or reorder what a reader sees.
///
/// The parsed string then holds a backslash and digits in place of the character. A CI runner's
/// log command is broken up too, with an escape that leaves the parsed string as it was.
pub fn visible(json: &str) -> Cow<'_, str> {
    let shown = without_hidden_characters(json);
    if memchr::memmem::find(json.as_bytes(), b"##").is_none() {
        return shown;
    }
    Cow::Owned(shown.replace("##[", r"#\u0023[").replace("##vso[", r"#\u0023vso["))
}

/// The set is part of the JSON output's contract. A terminal's, in `digline.text`, is larger.
fn without_hidden_characters(json: &str) -> Cow<'_, str> {
    let hides = |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}');
    let plain = json.bytes().max() < Some(0x7f);
    if plain || !json.contains(hides) {
        return Cow::Borrowed(json);
    }
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        let code = u32::from(c);
        match (hides(c), code > 0xffff) {
            (false, _) => shown.write_char(c),
            (true, false) => write!(shown, r"\\u{code:04x}"),
            (true, true) => write!(shown, r"\\U{code:08x}"),
        }
        .expect("a string takes any text");
    }
    Cow::Owned(shown)
}

/// serde_json's pretty layout, with a starting depth and Python's spelling of floats.
struct Layout {
    depth: usize,
    has_members: bool,
}

impl Layout {
    fn new_line<W: ?Sized + Write>(&self, out: &mut W, comma: bool) -> io::Result<()> {
        const START: &[u8] = b",\n                                ";
        let indent = 2 * self.depth;
        let at_hand = indent.min(START.len() - 2);
        out.write_all(&START[usize::from(!comma)..2 + at_hand])?;
        (at_hand..indent).try_for_each(|_| out.write_all(b" "))
    }

    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        self.has_members = false;
        out.write_all(bracket)
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        if self.has_members {
            self.new_line(out, false)?;
        }
        // What just closed is itself a member of its parent.
        self.has_members = true;
        out.write_all(bracket)
    }

    fn member<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.has_members = true;
        self.new_line(out, !first)
    }
}

impl Formatter for Layout {
    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        with_repr(value, |text| out.write_all(text.as_bytes()))
    }

    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.member(out, first)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.member(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }
}
