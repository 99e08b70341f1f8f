//! Each check's scores in bins, so that a chart's size does not depend on the number of cases.

use foldhash::HashMap;
use serde::Serialize;

use crate::document::{Num, Run, Status};
use crate::json::Text;

/// Scores are taken to the nearest multiple of one over this.
const STEPS: f64 = 40.0;

pub fn bin(score: Num) -> u8 {
    (score.0 * STEPS).round() as u8
}

pub fn middle(bin: u8) -> f64 {
    f64::from(bin) / STEPS
}

/// One check over the cases of a run that are neither canaries nor calibration cases.
#[derive(Debug, Serialize)]
pub struct CheckScores {
    check: Text,
    assertion_id: Text,
    threshold: Num,
    scored: usize,
    failing: usize,
    mean: Num,
    /// (score, how many)
    bins: Vec<(f64, usize)>,
}

/// The checks that scored something, by name.
pub fn check_scores(run: &Run) -> Vec<CheckScores> {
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
                check: first.assertion.clone(),
                assertion_id: first.assertion_id.clone(),
                threshold: first.threshold,
                scored,
                failing,
                mean: (sum / scored as f64).into(),
                bins: (0..).map(middle).zip(bins).filter(|&(_, count)| count > 0).collect(),
            }
        })
        .collect();
    scores.sort_by(|a, b| (&a.check, &a.assertion_id).cmp(&(&b.check, &b.assertion_id)));
    scores
}
