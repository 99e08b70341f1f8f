//! Each check's scores in bins, so that a chart's size does not depend on the number of cases.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

use crate::compare::{Comparison, Outcome};
use crate::document::{Num, Run, Status};

/// Scores are taken to the nearest multiple of one over this.
const STEPS: f64 = 40.0;

fn bin(score: Num) -> u8 {
    (score.0 * STEPS).round() as u8
}

fn middle(bin: u8) -> f64 {
    f64::from(bin) / STEPS
}

/// One check over the cases of a run that are neither canaries nor calibration cases.
#[derive(Debug, Serialize)]
pub struct CheckScores<'a> {
    check: &'a str,
    assertion_id: &'a str,
    threshold: Num,
    scored: usize,
    failing: usize,
    mean: Num,
    /// (score, how many)
    bins: Vec<(f64, usize)>,
}

/// The checks that scored something, by name.
pub fn check_scores(run: &Run) -> Vec<CheckScores<'_>> {
    let mut checks = HashMap::default();
    let verdicts = run.results.iter().filter(|case| case.is_subject()).flat_map(|c| &c.verdicts);
    for verdict in verdicts {
        let Some(score) = verdict.score else { continue };
        let (_, sum, failing, bins) = checks.entry(verdict.assertion_id.as_str()).or_insert((
            verdict,
            0.0,
            0,
            [0; STEPS as usize + 1],
        ));
        *sum += score.0;
        *failing += usize::from(verdict.status == Status::Fail);
        bins[usize::from(bin(score))] += 1;
    }
    let mut scores: Vec<_> = (checks.into_values())
        .map(|(first, sum, failing, bins)| {
            let scored = bins.iter().sum();
            CheckScores {
                check: &first.assertion,
                assertion_id: &first.assertion_id,
                threshold: first.threshold,
                scored,
                failing,
                mean: (sum / scored as f64).into(),
                bins: (0..).map(middle).zip(bins).filter(|&(_, count)| count > 0).collect(),
            }
        })
        .collect();
    scores.sort_by_key(|scores| (scores.check, scores.assertion_id));
    scores
}

/// Where one check's ordinary cases scored before and now: (before, now, how many), by outcome.
#[derive(Debug, Default, Serialize)]
pub struct Movement {
    threshold: Num,
    regressed: Vec<(f64, f64, usize)>,
    improved: Vec<(f64, f64, usize)>,
    unchanged: Vec<(f64, f64, usize)>,
}

/// By assertion id.
pub fn movements(comparison: &Comparison) -> HashMap<&str, Movement> {
    let mut checks = HashMap::default();
    for delta in comparison.deltas().filter(|delta| delta.row.is_ordinary()) {
        let (Some(before), Some(now)) = (delta.before, delta.now) else { continue };
        let Some((from, to)) = before.score.zip(now.score) else { continue };
        let (_, cells) = checks
            .entry(now.assertion_id.as_str())
            .or_insert_with(|| (now.threshold, BTreeMap::<_, [usize; 3]>::new()));
        let layer = match delta.row.outcome() {
            Outcome::Regressed => 0,
            Outcome::Improved => 1,
            _ => 2,
        };
        cells.entry((bin(from), bin(to))).or_default()[layer] += 1;
    }
    let movement = |(id, (threshold, cells)): (_, (Num, BTreeMap<(u8, u8), [usize; 3]>))| {
        let [regressed, improved, unchanged] = [0, 1, 2].map(|layer| {
            let filled = cells.iter().filter(|(_, counts)| counts[layer] > 0);
            filled.map(|(&(from, to), counts)| (middle(from), middle(to), counts[layer])).collect()
        });
        (id, Movement { threshold, regressed, improved, unchanged })
    };
    checks.into_iter().map(movement).collect()
}
