//! What a run's calls consumed.

use serde::{Deserialize, Serialize};

use super::{Num, is_default};
use crate::error::{Result, ensure};
use crate::json::present;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "a usage object")]
pub struct Usage {
    pub judge: Totals,
    pub target: Totals,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Usage {
    pub fn validate(&self) -> Result<()> {
        self.judge.validate().map_err(|error| error.within("judge"))?;
        self.target.validate().map_err(|error| error.within("target"))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "a totals object")]
pub struct Totals {
    pub calls: u64,
    /// The calls that reported tokens.
    pub counted: u64,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub every_call_seen: Option<bool>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub every_cost_known: Option<bool>,
    #[serde(default)]
    pub spent_usd: Num,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Totals {
    pub fn validate(&self) -> Result<()> {
        ensure!(self.counted <= self.calls, "counted is above calls");
        ensure!(self.spent_usd.0 >= 0.0, "spent_usd is negative");
        self.tokens
            .as_ref()
            .map_or(Ok(()), Tokens::validate)
            .map_err(|error| error.within("tokens"))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "an object of token counts")]
pub struct Tokens {
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_read_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub thinking_tokens: Option<u64>,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Tokens {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            self.thinking_tokens <= Some(self.output_tokens),
            "thinking_tokens is above output_tokens"
        );
        Ok(())
    }
}

/// What one answer took, on average. Unlike the bill, it covers results that came from other runs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "a per_answer object")]
pub struct PerAnswer {
    #[serde(skip_serializing_if = "is_default")]
    pub judge: Consumed,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<Latency>,
    #[serde(skip_serializing_if = "is_default")]
    pub target: Consumed,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

/// What is unknown is left out. An answer may cost less than the millionth that a `Num` keeps.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "an object of cost and tokens")]
pub struct Consumed {
    /// Some calls reported no cost.
    #[serde(skip_serializing_if = "is_default")]
    pub cost_partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<f64>,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "a latency object")]
pub struct Latency {
    pub median: u64,
    pub p95: u64,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl PerAnswer {
    pub fn validate(&self) -> Result<()> {
        let figures = [&self.judge, &self.target]
            .map(|side| [side.cost_usd, side.input_tokens, side.output_tokens]);
        ensure!(figures.iter().flatten().flatten().all(|&x| x >= 0.0), "a figure is negative");
        Ok(())
    }
}
