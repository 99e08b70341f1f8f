//! Each check's cases by their binned score before and now.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

use super::scores::{bin, middle};
use crate::compare::{Comparison, Outcome};
use crate::document::Num;

/// Where one check's ordinary cases scored before and now: (before, now, how many), by outcome.
#[derive(Debug, Default, Serialize)]
pub struct Movement {
    threshold: Num,
    regressed: Vec<(f64, f64, usize)>,
    improved: Vec<(f64, f64, usize)>,
    unchanged: Vec<(f64, f64, usize)>,
}

/// By the bins before and now, how many cases regressed, improved and did neither.
type Cells = BTreeMap<(u8, u8), [usize; 3]>;

/// By assertion id.
pub fn movements(comparison: &Comparison) -> HashMap<&str, Movement> {
    let mut checks = HashMap::default();
    for delta in comparison.deltas().filter(|delta| delta.row.is_ordinary()) {
        let (Some(before), Some(now)) = (delta.before, delta.now) else { continue };
        let Some((from, to)) = before.score.zip(now.score) else { continue };
        let (_, cells) = checks
            .entry(now.assertion_id.as_str())
            .or_insert_with(|| (now.threshold, Cells::new()));
        let layer = match delta.row.outcome() {
            Outcome::Regressed => 0,
            Outcome::Improved => 1,
            _ => 2,
        };
        cells.entry((bin(from), bin(to))).or_default()[layer] += 1;
    }
    let movement = |(id, (threshold, cells)): (_, (Num, Cells))| {
        let [regressed, improved, unchanged] = [0, 1, 2].map(|layer| {
            let filled = cells.iter().filter(|(_, counts)| counts[layer] > 0);
            filled.map(|(&(from, to), counts)| (middle(from), middle(to), counts[layer])).collect()
        });
        (id, Movement { threshold, regressed, improved, unchanged })
    };
    checks.into_iter().map(movement).collect()
}
