//! A pass over a register: block by block, in parallel, in memory that does not grow with it.

use std::io::{self, BufRead, BufReader, Read};
use std::iter;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::entry::Entry;
use super::line::{self, BadLine, MAX_LINE_BYTES};
use crate::error::Result;
use crate::parallel::pool;

/// Small enough to be parsed while it is still in the cache.
pub(super) const BLOCK_BYTES: usize = 256 << 10;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// What is kept of one block's entries.
pub(super) trait Keep: Send {
    fn make_room(&mut self, _block: &[u8]) {}
    fn keep(&mut self, line: &[u8], entry: &Entry<&str>);
}

impl Keep for () {
    fn keep(&mut self, _: &[u8], _: &Entry<&str>) {}
}

/// What each block's `keeper` kept, in order, and the torn tail. Any other bad line is refused.
pub(super) fn parse<K: Keep>(
    source: impl Read + Send,
    keeper: impl Fn() -> K + Sync,
) -> Result<(Vec<K>, Option<BadLine>)> {
    let hopeless = AtomicBool::new(false);
    let mut source = BufReader::new(source);
    let blocks = iter::from_fn(|| {
        if hopeless.load(Relaxed) { None } else { next_block(&mut source).transpose() }
    });
    let read = |(at, block): (usize, io::Result<Vec<u8>>)| {
        let block = block?;
        let part =
            Part::of(block.strip_prefix(BOM).filter(|_| at == 0).unwrap_or(&block), keeper());
        hopeless.fetch_or(part.refused, Relaxed);
        Ok((at, part))
    };
    let mut parts: Vec<(usize, Part<K>)> = pool(usize::MAX)
        .install(|| blocks.enumerate().par_bridge().map(read).collect::<io::Result<_>>())?;
    parts.sort_unstable_by_key(|&(at, _)| at);
    join(parts.into_iter().map(|(_, part)| part))
}

/// Whole lines, unless the last is over the limit.
fn next_block(source: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut block = Vec::with_capacity(BLOCK_BYTES + BLOCK_BYTES / 16);
    source.take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
    source.take(2 * MAX_LINE_BYTES as u64).read_until(b'\n', &mut block)?;
    Ok(Some(block).filter(|block| !block.is_empty()))
}

/// A block, read as far as its first bad line. Lines are numbered within it.
struct Part<K> {
    kept: K,
    lines: usize,
    has_text: bool,
    bad: Option<BadLine>,
    /// The bad line cannot be a torn tail.
    refused: bool,
}

impl<K: Keep> Part<K> {
    fn of(block: &[u8], kept: K) -> Self {
        let mut part = Self { kept, lines: 0, has_text: false, bad: None, refused: false };
        part.kept.make_room(block);
        for text in lines(block) {
            part.lines += 1;
            if text.len() <= MAX_LINE_BYTES && line::is_blank(text) {
                continue;
            }
            part.has_text = true;
            if part.bad.is_some() {
                part.refused = true;
                break;
            }
            if let Err(fault) = line::read(text, |entry| part.kept.keep(text, entry)) {
                part.refused = fault.as_tail().is_none();
                part.bad = Some(BadLine { line: part.lines, fault });
            }
        }
        part
    }
}

/// Split on `\n` alone, and less a closing `\r`.
fn lines(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let end = memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
        let line = rest.split_off(..end).filter(|line| !line.is_empty())?;
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        Some(line.strip_suffix(b"\r").unwrap_or(line))
    })
}

fn join<K>(parts: impl Iterator<Item = Part<K>>) -> Result<(Vec<K>, Option<BadLine>)> {
    let (mut kept, mut lines, mut tail) = (Vec::new(), 0, None::<BadLine>);
    for part in parts {
        if let Some(hole) = tail.take_if(|_| part.has_text) {
            return Err(hole.into());
        }
        if let Some(bad) = part.bad {
            let bad = BadLine { line: lines + bad.line, ..bad };
            if part.refused {
                return Err(bad.into());
            }
            tail = Some(bad);
        }
        lines += part.lines;
        kept.push(part.kept);
    }
    let torn = tail.and_then(|bad| Some(BadLine { fault: bad.fault.as_tail()?, ..bad }));
    Ok((kept, torn))
}
