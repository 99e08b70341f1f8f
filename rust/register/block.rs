//! The entries of one block, packed: about a third of their text, in two allocations.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use jiff::Timestamp;

use super::entry::Entry;
use super::parse::Keep;

const SHORTEST_ENTRY_BYTES: usize = 500;

#[derive(Default)]
pub(super) struct Block {
    strings: String,
    pub rows: Vec<Row>,
    /// Most of an entry's strings are those of the entry before it.
    previous: [Span; Entry::<Span>::STRINGS],
}

pub(super) struct Row {
    pub entry: Entry<Span>,
    /// When it was recorded. `MAX` if that is not a time with a zone.
    pub instant: Timestamp,
    /// Of the line's text.
    pub digest: u64,
}

/// Where a string lies among its block's.
#[derive(Clone, Copy, Default)]
pub(super) struct Span(u32, u32);

impl Block {
    pub fn text(&self, Span(start, end): Span) -> &str {
        &self.strings[start as usize..end as usize]
    }
}

impl Keep for Block {
    /// Enough for lines as digline writes them. Growing by doubling would waste as much again.
    fn make_room(&mut self, block: &[u8]) {
        let lines = memchr::memchr_iter(b'\n', block).count() + 1;
        self.rows.reserve_exact(lines.min(block.len() / SHORTEST_ENTRY_BYTES));
        self.strings.reserve_exact(block.len() / 6);
    }

    fn keep(&mut self, line: &[u8], entry: &Entry<&str>) {
        let mut field = 0;
        let packed = entry.map(|&text| {
            if self.text(self.previous[field]) != text {
                let start = self.strings.len() as u32;
                self.strings.push_str(text);
                self.previous[field] = Span(start, self.strings.len() as u32);
            }
            field += 1;
            self.previous[field - 1]
        });
        self.rows.push(Row {
            entry: packed,
            instant: entry.recorded_at.parse().unwrap_or(Timestamp::MAX),
            digest: FixedState::default().hash_one(line),
        });
    }
}
