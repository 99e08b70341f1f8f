//! A recorded answer of the target.

use serde::{Deserialize, Serialize};

use super::case::each;
use super::{Num, Tokens, is_default};
use crate::error::{Result, ensure};
use crate::json::{present, word};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "a response object")]
pub struct Response {
    /// The passages that the target retrieved.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub context: Option<Vec<Box<str>>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Num>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub finish: Option<Box<str>>,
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
    pub steps: Option<Vec<Step>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<Vec<ToolCall>>,
    /// The names of the tools called. `None` is a call without a name.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<Option<Box<str>>>>,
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
    pub(super) fn has_trajectory(&self) -> bool {
        self.finish.is_some() || self.steps.is_some() || self.tools.is_some()
    }

    pub fn validate(&self, redacted: bool) -> Result<()> {
        ensure!(self.withheld || !redacted, "a redacted document holds a response");
        if self.withheld {
            ensure!(*self == Self::withheld(), "a withheld response holds something else too");
        } else if self.oversize {
            let has_text = self.output.is_some()
                || self.input.is_some()
                || self.context.is_some()
                || self.tool_calls.is_some()
                || self.has_trajectory();
            ensure!(!has_text, "an oversize response holds text");
        } else {
            ensure!(
                self.output.is_some() && self.kind.is_some(),
                "a response needs an output and its kind"
            );
        }
        if let Some(tokens) = &self.usage {
            tokens.validate().map_err(|error| error.within("usage"))?;
        }
        let steps = self.steps.as_deref().unwrap_or_default();
        for (at, step) in steps.iter().enumerate() {
            ensure!(step.index == at, "steps[{at}] has the index {}", step.index);
        }
        each("steps", steps, Step::validate)?;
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

/// One turn of an agent: the model's, or a tool's.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(from = "StoredStep", into = "StoredStep")]
pub struct Step {
    pub index: usize,
    pub actor: Actor,
    pub finish: Option<Box<str>>,
    pub call: Option<ToolCall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    Model,
    Tool,
}

impl Step {
    pub fn validate(&self) -> Result<()> {
        match self.actor {
            Actor::Model => {
                ensure!(self.call.is_none(), "a model step holds the keys of a tool call");
                ensure!(self.finish.as_deref() != Some(""), "finish is empty");
                Ok(())
            }
            Actor::Tool => {
                ensure!(self.finish.is_none(), "a tool step has a finish");
                self.call.as_ref().unwrap_or(&ToolCall::default()).validate()
            }
        }
    }
}

/// A step has its call's keys among its own, all sorted, which `flatten` cannot write.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a step object")]
struct StoredStep {
    #[serde(deserialize_with = "word")]
    actor: Actor,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    arguments: Option<Box<str>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    finish: Option<Box<str>>,
    index: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    result: Option<Box<str>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    result_absence: Option<Absence>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    status: Option<ToolStatus>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    tool: Option<Box<str>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    tool_absence: Option<Absence>,
    #[serde(flatten, skip_serializing)]
    _unknown: (),
}

impl From<StoredStep> for Step {
    fn from(step: StoredStep) -> Self {
        let call = ToolCall {
            arguments: step.arguments,
            result: step.result,
            result_absence: step.result_absence,
            status: step.status.unwrap_or_default(),
            tool: step.tool,
            tool_absence: step.tool_absence,
            _unknown: (),
        };
        let call = (step.status.is_some() || !is_default(&call)).then_some(call);
        Self { index: step.index, actor: step.actor, finish: step.finish, call }
    }
}

impl From<Step> for StoredStep {
    fn from(Step { index, actor, finish, call }: Step) -> Self {
        let ToolCall { arguments, result, result_absence, status, tool, tool_absence, _unknown } =
            call.unwrap_or_default();
        let status = Some(status).filter(|status| !is_default(status));
        Self {
            actor,
            arguments,
            finish,
            index,
            result,
            result_absence,
            status,
            tool,
            tool_absence,
            _unknown,
        }
    }
}
