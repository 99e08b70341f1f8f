//! The register: what people decided about comparisons, one JSON object a line.
//!
//! It is only appended to, and git merges it, so its lines come in any order and some twice.
//! `parse` walks the file, `line` reads and writes an `entry`, and `block` keeps what was read.
//!
//! Lines with the same text count once. Entries are read in the order of their instants, and a time
//! that cannot be parsed comes last. A damaged last line leaves the other entries readable, while
//! any other damage hides them all.

mod as_written;
mod block;
mod entry;
mod line;
mod parse;
#[cfg(test)]
mod tests;

use std::io::Read;

use foldhash::HashSet;
use jiff::Timestamp;

use crate::error::Result;
use block::{Block, Row, Since};
pub use entry::{Disposition, Entry, Outcome};
pub use line::{BadLine, Fault, MAX_LINE_BYTES, write};

/// Refuses a register that may not be appended to: one that is unreadable, or torn.
pub fn validate(source: impl Read + Send) -> Result<()> {
    parse::parse(source, || ())?.1.map_or(Ok(()), |torn| Err(torn.into()))
}

/// A block's number, and a row's within it.
type At = (u32, u32);

/// The distinct entries, by the instant at which they were recorded. Ties keep the file's order,
/// and entries with no readable time come last, by its text.
#[derive(Default)]
pub struct Register {
    blocks: Vec<Block>,
    order: Vec<At>,
    /// The position of the last entry for each pair of a baseline and a run, sorted by the pair.
    current: Vec<usize>,
    superseded: Vec<bool>,
    /// The last line, if it was left out.
    pub torn: Option<BadLine>,
}

impl Register {
    pub fn read(source: impl Read + Send) -> Result<Self> {
        Self::read_since(source, None)
    }

    /// Validates every line, and keeps only what a log from `since` on needs.
    pub fn read_since(source: impl Read + Send, since: Option<&str>) -> Result<Self> {
        let since = since.map(Since::new);
        let (blocks, torn) = parse::parse(source, || Block::keeping(since.clone()))?;
        let mut register = Self { blocks, torn, ..Self::default() };
        register.order = register.distinct_in_order();
        register.current = register.last_of_each_pair();
        register.superseded = vec![true; register.len()];
        for &position in &register.current {
            register.superseded[position] = false;
        }
        Ok(register)
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    /// As `log` shows it: without its `register_version`.
    pub fn entry(&self, position: usize) -> Entry<&str> {
        Entry { register_version: None, ..self.entry_at(self.order[position]) }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<&str>> {
        (0..self.len()).map(|position| self.entry(position))
    }

    /// Whether a later entry is about the same run and baseline.
    pub fn is_superseded(&self, position: usize) -> bool {
        self.superseded[position]
    }

    /// What was last decided about this run against this baseline.
    pub fn disposition(&self, run_key: &str, baseline_key: &str) -> Option<Disposition> {
        let rank = self.current.binary_search_by_key(&(baseline_key, run_key), |&at| self.pair(at));
        rank.ok().map(|rank| self.entry(self.current[rank]).disposition)
    }

    fn row(&self, (block, row): At) -> (&Block, &Row) {
        let block = &self.blocks[block as usize];
        (block, &block.rows[row as usize])
    }

    fn entry_at(&self, at: At) -> Entry<&str> {
        let (block, row) = self.row(at);
        row.entry.map(|&span| block.text(span))
    }

    fn pair(&self, position: usize) -> (&str, &str) {
        let (block, Row { entry, .. }) = self.row(self.order[position]);
        (block.text(entry.baseline.key), block.text(entry.run.key))
    }

    fn distinct_in_order(&self) -> Vec<At> {
        let time = |&at: &At| {
            let (block, row) = self.row(at);
            let unreadable = row.instant == Timestamp::MAX;
            (row.instant, unreadable.then(|| block.text(row.entry.recorded_at)))
        };
        let numbered = self.blocks.iter().zip(0..);
        let mut all: Vec<At> = numbered
            .flat_map(|(block, at)| (0..block.rows.len() as u32).map(move |row| (at, row)))
            .collect();
        all.sort_by_key(time);
        // Copies of a line have the same time, so only ties need a look.
        let mut distinct = Vec::with_capacity(all.len());
        for tie in all.chunk_by(|a, b| time(a) == time(b)) {
            let mut seen = HashSet::default();
            distinct.extend(tie.iter().filter(|&&at| {
                tie.len() == 1 || seen.insert((self.row(at).1.digest, self.entry_at(at)))
            }));
        }
        distinct
    }

    fn last_of_each_pair(&self) -> Vec<usize> {
        let mut positions: Vec<usize> = (0..self.len()).collect();
        positions.sort_by_key(|&position| self.pair(position));
        let pairs = positions.chunk_by(|&a, &b| self.pair(a) == self.pair(b));
        pairs.map(|same| same[same.len() - 1]).collect()
    }
}
