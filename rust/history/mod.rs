//! What the stored runs, the baseline and the register say together, over a window of time.

mod sighting;
mod spans;
mod spread;

use std::sync::Arc;

use foldhash::HashSet;
use serde::Serialize;

use crate::browse::Header;
use crate::document::Run;
use crate::register::{Disposition, Entry, Register};
use sighting::{Side, Sighting};
use spans::{Roll, Span, rolls, spans};
use spread::{Causes, Spread, spreads};

/// What the text of `log` says of an entry, besides its time and its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Decision {
    disposition: Disposition,
    superseded: bool,
    exit_code: i64,
    regressed: i64,
    improved: i64,
    unjudged: i64,
    unpaired: i64,
    dropped: i64,
    contradicted: i64,
    canary_moved: bool,
    nothing_judged: bool,
    aggregate_unjudged: bool,
    nothing_compared: bool,
}

impl Decision {
    pub fn of(entry: &Entry<&str>, superseded: bool) -> Self {
        let outcome = &entry.outcome;
        Self {
            disposition: entry.disposition,
            superseded,
            exit_code: entry.exit_code,
            regressed: outcome.regressed,
            improved: outcome.improved,
            unjudged: outcome.unjudged,
            unpaired: outcome.unpaired.unwrap_or(0),
            dropped: outcome.dropped,
            contradicted: outcome.contradicted,
            canary_moved: outcome.canary_moved,
            nothing_judged: outcome.nothing_judged == Some(true),
            aggregate_unjudged: outcome.aggregate_unjudged,
            nothing_compared: outcome.nothing_compared,
        }
    }
}

/// Inclusive bounds. Each is compared with as much of a time's text as it is long.
#[derive(Debug, Default, Serialize)]
pub struct Window {
    pub since: Option<String>,
    pub until: Option<String>,
}

impl Window {
    fn holds(&self, time: &str) -> bool {
        self.since.as_deref().is_none_or(|since| since <= time)
            && self.until.as_deref().is_none_or(|until| time <= until || time.starts_with(until))
    }
}

pub struct History {
    /// Oldest first.
    runs: Vec<Arc<Header>>,
    baseline: Option<Arc<Run>>,
    window: Window,
    pub register: Arc<Register>,
    /// The positions of the register's entries that were recorded in the window.
    pub shown: Vec<usize>,
}

/// The keys of `log --json` that are about the runs and the baseline.
#[derive(Debug, Serialize)]
pub struct Summary<'a> {
    window: &'a Window,
    runs: usize,
    first: Option<&'a str>,
    last: Option<&'a str>,
    spans: Vec<Span<'a>>,
    rolls: Vec<Roll<'a>>,
    replays: Vec<Replay<'a>>,
    spread: Vec<Spread<'a>>,
    spread_absence: Causes,
    reference: Option<Reference<'a>>,
}

#[derive(Debug, Serialize)]
struct Replay<'a> {
    key: String,
    created_at: &'a str,
    source: &'a str,
}

#[derive(Debug, Serialize)]
struct Reference<'a> {
    key: String,
    created_at: &'a str,
    promoted_at: Option<&'a str>,
    target: Sighting,
    judge: Sighting,
}

impl History {
    /// `runs` come oldest first.
    pub fn new(
        mut runs: Vec<Arc<Header>>,
        baseline: Option<Arc<Run>>,
        register: Arc<Register>,
        window: Window,
    ) -> Self {
        runs.retain(|header| window.holds(&header.run.created_at));
        let numbered = register.entries().enumerate();
        let shown = numbered
            .filter(|(_, entry)| window.holds(entry.recorded_at))
            .map(|(at, _)| at)
            .collect();
        Self { runs, baseline, window, register, shown }
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().map(|header| &*header.run)
    }

    /// The sorted times of the runs that the register or the baseline names and the store lacks.
    pub fn unread(&self) -> Vec<&str> {
        let read: HashSet<&str> = self.runs().map(|run| run.created_at.as_str()).collect();
        let named = self.register.entries().map(|entry| entry.run.created_at);
        let mut times: Vec<&str> = named
            .chain(self.baseline.iter().map(|baseline| baseline.created_at.as_str()))
            .filter(|time| self.window.holds(time) && !read.contains(time))
            .collect();
        times.sort();
        times.dedup();
        times
    }

    /// `unread` is what [`Self::unread`] gave.
    pub fn summary(&self, unread: &[&str]) -> Summary<'_> {
        let sides = [Side::Target, Side::Judge].map(|side| spans(self.runs(), side, unread));
        let headers: Vec<&Header> = self.runs.iter().map(Arc::as_ref).collect();
        let same_model_since = sides[0].last().map(|span| span.first_seen);
        let spread = spreads(&headers, self.baseline.as_deref(), same_model_since);
        Summary {
            window: &self.window,
            runs: headers.len(),
            first: headers.first().map(|header| header.run.created_at.as_str()),
            last: headers.last().map(|header| header.run.created_at.as_str()),
            rolls: sides.iter().flat_map(|spans| rolls(spans, unread)).collect(),
            spans: sides.into_iter().flatten().collect(),
            replays: self.runs().filter_map(Replay::of).collect(),
            spread_absence: spread.as_ref().err().cloned().unwrap_or_default(),
            spread: spread.unwrap_or_default(),
            reference: self.baseline.as_deref().map(Reference::of),
        }
    }
}

impl<'a> Replay<'a> {
    fn of(run: &'a Run) -> Option<Self> {
        let source = run.rejudged_from.as_deref()?;
        Some(Self { key: run.key(), created_at: &run.created_at, source })
    }
}

impl<'a> Reference<'a> {
    fn of(baseline: &'a Run) -> Self {
        Self {
            key: baseline.key(),
            created_at: &baseline.created_at,
            promoted_at: baseline.promoted_at.as_deref().filter(|time| !time.is_empty()),
            target: Sighting::of(baseline, Side::Target),
            judge: Sighting::of(baseline, Side::Judge),
        }
    }
}
