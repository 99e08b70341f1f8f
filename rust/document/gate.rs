//! The parameters of a paired gate, as a run declares them.

use serde::{Deserialize, Serialize};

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

impl Gate {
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
