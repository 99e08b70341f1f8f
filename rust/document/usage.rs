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
