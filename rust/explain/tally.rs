//! The tallies of `explain --json` that list what they count, which may be most of a run.

use serde::{Serialize, Serializer};

use crate::document::{Case, Contradiction, Direction, Num, OutOfBand, Run};

/// One of the kinds `calibration`, `reviewed` and `uncertain`.
#[derive(Debug, Serialize)]
pub struct DetailedTally<'a> {
    about: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    bands: Option<Vec<Band<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contradictions: Option<Vec<Contradicted<'a>>>,
    count: i64,
    kind: &'a str,
    state: (),
    #[serde(skip_serializing_if = "Option::is_none")]
    uncertain: Option<UncertainIn<'a>>,
}

impl<'a> DetailedTally<'a> {
    /// With at most `most` of the `count` listed. `None` for a kind that lists nothing.
    pub fn of(run: &'a Run, kind: &'a str, count: i64, most: usize) -> Option<Self> {
        let (bands, contradictions, uncertain) = Default::default();
        let mut tally =
            Self { about: "run", bands, contradictions, count, kind, state: (), uncertain };
        match kind {
            "calibration" => {
                let found = run.results.iter().flat_map(Case::out_of_band);
                tally.bands = Some(found.take(most).map(Band::from).collect());
            }
            "reviewed" => {
                let found = run.contradictions().take(most);
                tally.contradictions = Some(found.map(Contradicted::from).collect());
            }
            "uncertain" => tally.uncertain = Some(UncertainIn(run, most)),
            _ => return None,
        }
        Some(tally)
    }
}

#[derive(Debug, Serialize)]
struct Band<'a> {
    case_id: &'a str,
    check: &'a str,
    high: Num,
    low: Num,
    score: Option<Num>,
    side: &'static str,
}

impl<'a> From<OutOfBand<'a>> for Band<'a> {
    fn from(OutOfBand { case_id, check, score, low, high, .. }: OutOfBand<'a>) -> Self {
        let side = if score > Some(high) { "above" } else { "below" };
        Self { case_id, check, high, low, score, side }
    }
}

#[derive(Debug, Serialize)]
struct Contradicted<'a> {
    case_id: &'a str,
    check: &'a str,
    direction: Direction,
}

impl<'a> From<Contradiction<'a>> for Contradicted<'a> {
    fn from(Contradiction { case_id, check, direction, .. }: Contradiction<'a>) -> Self {
        Self { case_id, check, direction }
    }
}

/// The first so many, found as they are written.
#[derive(Debug)]
struct UncertainIn<'a>(&'a Run, usize);

impl Serialize for UncertainIn<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.0.uncertain().take(self.1))
    }
}
