//! How often a judge's scores sit at 0 or 1. This gates nothing.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Comparison;
use crate::document::{Num, Verdict};

#[derive(Debug, Serialize)]
pub struct Shape<'a> {
    assertion_id: &'a str,
    check: &'a str,
    reference: Option<Side>,
    run: Side,
}

#[derive(Debug, Default, Serialize)]
struct Side {
    claims_unrecorded: usize,
    extremes: usize,
    sample_means: usize,
    scores: usize,
    single_claim: usize,
}

impl Side {
    /// `None` if none of `verdicts` was judged.
    fn of(verdicts: &[&Verdict], others: &[&Verdict]) -> Option<Self> {
        let others_are_means = others.iter().any(|verdict| verdict.sample_means);
        let mut judged = verdicts.iter().filter(|verdict| verdict.judged).peekable();
        judged.peek()?;
        let mut side = Self::default();
        for verdict in judged.filter(|verdict| !verdict.errored()) {
            let claims = verdict.metadata.get("claims_total").and_then(|total| total.as_number());
            if verdict.sample_means || (verdict.sampled() && others_are_means) {
                side.sample_means += 1;
            } else if claims.is_some_and(|total| total < 2.0) {
                side.single_claim += 1;
            } else {
                side.scores += verdict.draws().len();
                side.extremes +=
                    verdict.draws().iter().filter(|&&Num(x)| x == 0.0 || x == 1.0).count();
                side.claims_unrecorded += usize::from(verdict.sampled() && claims.is_some());
            }
        }
        Some(side)
    }
}

impl Comparison {
    /// One entry for each check that asked a judge in the run, by name.
    pub fn shape(&self) -> Vec<Shape<'_>> {
        let mut checks: BTreeMap<&str, (Vec<&Verdict>, Vec<&Verdict>)> = BTreeMap::new();
        for (_, delta) in self.deltas_as_stored().filter(|(_, delta)| delta.row.is_ordinary()) {
            let (now, before) = checks.entry(&delta.verdict.assertion_id).or_default();
            now.extend(delta.now);
            before.extend(delta.before);
        }
        let shape = |(assertion_id, (now, before)): (_, (Vec<_>, Vec<_>))| {
            let run = Side::of(&now, &before)?;
            let check = &now.iter().find(|verdict: &&&Verdict| verdict.judged)?.assertion;
            Some(Shape { assertion_id, check, reference: Side::of(&before, &now), run })
        };
        let mut shapes: Vec<Shape> = checks.into_iter().filter_map(shape).collect();
        shapes.sort_by_key(|shape| shape.check);
        shapes
    }
}
