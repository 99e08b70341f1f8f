//! What a run declares of its gates: a paired gate's parameters, and the adaptive gate's flags.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Num;
use crate::error::{Result, ensure};
use crate::json::Text;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "a gate object")]
pub struct Gate {
    /// The share of unchanged runs that may be red.
    pub alpha: f64,
    /// The check that is gated.
    pub assertion_id: Text,
    #[serde(deserialize_with = "Option::deserialize")]
    pub max_case_drop: Option<f64>,
    pub min_drop: f64,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

/// A run that was made for an adaptive baseline, or against one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "an adaptive object")]
pub struct Adaptive {
    pub for_baseline: bool,
    /// It was red before all of its cases were asked.
    pub stopped_early: bool,
    /// An earlier place of the run's `strict`, to which reading moves it.
    #[serde(skip_serializing)]
    pub(super) strict: BTreeSet<Text>,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Gate {
    /// The gate of a check that declares none, in an adaptive run.
    pub fn by_default(assertion_id: &str, tolerance: Num) -> Self {
        let (assertion_id, min_drop) = (assertion_id.into(), tolerance.0.max(0.01));
        Self { alpha: 0.01, assertion_id, max_case_drop: None, min_drop, _unknown: () }
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(!self.assertion_id.is_empty(), "assertion_id is empty");
        ensure!(
            0.0 < self.alpha && self.alpha < 0.5,
            "alpha must be above 0 and below 0.5, not {}",
            self.alpha
        );
        ensure!(
            (0.0..=1.0).contains(&self.min_drop),
            "min_drop must be from 0 to 1, not {}",
            self.min_drop
        );
        if let Some(limit) = self.max_case_drop {
            ensure!(
                0.0 < limit && limit <= 1.0,
                "max_case_drop must be above 0 and at most 1, not {limit}"
            );
        }
        Ok(())
    }
}
