//! A recorded answer of the target.

use serde::{Deserialize, Serialize};

use super::case::each;
use super::{Num, Tokens, is_default};
use crate::error::{Result, ensure};
use crate::json::present;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "a response object")]
pub struct Response {
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Num>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<OutputKind>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<Num>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Box<str>>,
    #[serde(skip_serializing_if = "is_default")]
    pub oversize: bool,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<Vec<ToolCall>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub usage: Option<Tokens>,
    #[serde(skip_serializing_if = "is_default")]
    pub withheld: bool,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputKind {
    Text,
    Structured,
    Conversation,
}

impl Response {
    pub fn validate(&self, redacted: bool) -> Result<()> {
        ensure!(self.withheld || !redacted, "a redacted document holds a response");
        if self.withheld {
            ensure!(*self == Self::withheld(), "a withheld response holds something else too");
        } else if self.oversize {
            ensure!(
                self.output.is_none() && self.input.is_none() && self.tool_calls.is_none(),
                "an oversize response holds text"
            );
        } else {
            ensure!(
                self.output.is_some() && self.kind.is_some(),
                "a response needs an output and its kind"
            );
        }
        if let Some(tokens) = &self.usage {
            tokens.validate().map_err(|error| error.within("usage"))?;
        }
        each("tool_calls", self.tool_calls.as_deref().unwrap_or_default(), ToolCall::validate)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "a tool call object")]
pub struct ToolCall {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Box<str>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub result_absence: Option<Absence>,
    #[serde(skip_serializing_if = "is_default")]
    pub status: ToolStatus,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub tool: Option<Box<str>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub tool_absence: Option<Absence>,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    NotReported,
    NotRecorded,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    #[default]
    Success,
    Error,
    NotReported,
}

impl ToolCall {
    pub fn validate(&self) -> Result<()> {
        let named = self.tool.as_ref().map(|name| !name.is_empty());
        ensure!(
            matches!(
                (named, self.tool_absence),
                (Some(true), None) | (None, Some(Absence::NotReported))
            ),
            "a tool call needs either a tool, or the tool_absence \"not_reported\""
        );
        ensure!(
            self.result.is_none() || self.result_absence.is_none(),
            "a tool call has both a result and a result_absence"
        );
        Ok(())
    }
}
