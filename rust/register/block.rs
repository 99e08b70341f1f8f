//! The entries of one block, packed: about a third of their text, in two allocations.

use std::hash::BuildHasher;
use std::sync::Arc;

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
    since: Option<Since>,
}

/// The start of a window of time, as text that stored times are compared with.
#[derive(Clone)]
pub(super) struct Since {
    text: Arc<str>,
    /// No time from `text` on is before this, whatever its zone.
    earliest: Timestamp,
}

impl Since {
    pub fn new(text: &str) -> Self {
        let day = text.get(..10).and_then(|day| format!("{day}T00:00+25:59").parse().ok());
        Self { text: text.into(), earliest: day.unwrap_or(Timestamp::MIN) }
    }

    /// Whether the entry or its run is in the window, or it could supersede one that is.
    fn needs(&self, entry: &Entry<&str>, instant: Timestamp) -> bool {
        let since = &*self.text;
        instant >= self.earliest || since <= entry.recorded_at || since <= entry.run.created_at
    }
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
    pub fn keeping(since: Option<Since>) -> Self {
        Self { since, ..Self::default() }
    }

    pub fn text(&self, Span(start, end): Span) -> &str {
        &self.strings[start as usize..end as usize]
    }
}

impl Keep for Block {
    /// Enough for lines as digline writes them. Growing by doubling would waste as much again.
    fn make_room(&mut self, block: &[u8]) {
        if self.since.is_some() {
            return;
        }
        let lines = memchr::memchr_iter(b'\n', block).count() + 1;
        self.rows.reserve_exact(lines.min(block.len() / SHORTEST_ENTRY_BYTES));
        self.strings.reserve_exact(block.len() / 6);
    }

    fn keep(&mut self, line: &[u8], entry: &Entry<&str>) {
        let instant = entry.recorded_at.parse().unwrap_or(Timestamp::MAX);
        if self.since.as_ref().is_some_and(|since| !since.needs(entry, instant)) {
            return;
        }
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
            instant,
            digest: FixedState::default().hash_one(line),
        });
    }
}
