//! The sightings of one side over time: where they stay the same, and where the model rolled.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::Serialize;

use super::sighting::{Side, Sighting};
use crate::document::Run;

/// Consecutive runs with the same sighting.
#[derive(Debug, Serialize)]
pub struct Span<'a> {
    pub side: Side,
    #[serde(flatten)]
    pub sighting: Sighting,
    pub first_seen: &'a str,
    pub last_seen: &'a str,
    pub runs: usize,
    pub environments: BTreeSet<&'a str>,
    pub unread_on_record: usize,
}

/// Another model began to answer for the same one that was asked for.
#[derive(Debug, Serialize)]
pub struct Roll<'a> {
    pub side: Side,
    pub provider: String,
    pub sent: String,
    pub before: String,
    pub after: String,
    pub last_before: &'a str,
    pub first_after: &'a str,
    /// The runs between the two that name no model that answered.
    pub silent_between: usize,
    pub unread_on_record: usize,
}

/// `unread` are the sorted times of runs that are on record, but were not read.
pub fn spans<'a>(
    runs: impl Iterator<Item = &'a Run>,
    side: Side,
    unread: &[&str],
) -> Vec<Span<'a>> {
    // A replay asked the target nothing.
    let asked = runs.filter(|run| side == Side::Judge || run.rejudged_from.is_none());
    let seen: Vec<_> = asked.map(|run| (Sighting::of(run, side), run)).collect();
    let span = |same: &[(Sighting, &'a Run)]| {
        let (first_seen, last_seen) = (&same[0].1.created_at, &same[same.len() - 1].1.created_at);
        Span {
            side,
            sighting: same[0].0.clone(),
            first_seen,
            last_seen,
            runs: same.len(),
            environments: same.iter().map(|(_, run)| run.environment.as_str()).collect(),
            unread_on_record: between(unread, first_seen, last_seen),
        }
    };
    seen.chunk_by(|a, b| a.0 == b.0).map(span).collect()
}

/// The rolls in one side's spans.
pub fn rolls<'a>(spans: &[Span<'a>], unread: &[&str]) -> Vec<Roll<'a>> {
    let (mut rolls, mut known, mut silent) = (Vec::new(), HashMap::default(), 0);
    for span in spans {
        let Sighting { provider, sent, answered: Some(answered), .. } = &span.sighting else {
            silent += span.runs;
            continue;
        };
        let last = known.insert((provider, sent), (answered, span.last_seen, silent));
        if let Some((before, last_before, silent_before)) = last.filter(|last| last.0 != answered) {
            rolls.push(Roll {
                side: span.side,
                provider: provider.clone(),
                sent: sent.concat(),
                before: before.clone(),
                after: answered.clone(),
                last_before,
                first_after: span.first_seen,
                silent_between: silent - silent_before,
                unread_on_record: between(unread, last_before, span.first_seen),
            });
        }
    }
    rolls
}

/// How many of the sorted `times` lie strictly between the two.
fn between(times: &[&str], first: &str, last: &str) -> usize {
    let before_last = times.partition_point(|&time| time < last);
    before_last.saturating_sub(times.partition_point(|&time| time <= first))
}
