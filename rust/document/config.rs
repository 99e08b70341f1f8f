//! What the target or the judge was set to.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure};
use crate::json::{Map, Text, Value};

const PRIVATE: [&str; 2] = ["base_url", "fingerprint"];
/// Behind a team's own endpoint, these describe the team's deployment too.
const PRIVATE_BEHIND_AN_ENDPOINT: [&str; 5] = [
    "resolved_model",
    "input_per_mtok",
    "output_per_mtok",
    "cache_read_per_mtok",
    "cache_write_per_mtok",
];
/// The names that digline gives to settings, besides the private ones and the prompts' digests.
const PUBLIC: [&str; 11] = [
    "provider",
    "model",
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "region",
    "response_format",
    "json_mode",
    "pricing",
];
/// The digests of a judge's system prompts.
pub const PROMPT_DIGESTS: [&str; 2] = ["score_prompt_digest", "claim_prompt_digest"];

fn is_in_vocabulary(name: &str) -> bool {
    [&PUBLIC[..], &PRIVATE, &PRIVATE_BEHIND_AN_ENDPOINT, &PROMPT_DIGESTS]
        .iter()
        .any(|names| names.contains(&name))
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "a configuration object")]
pub struct Config {
    /// The `provider/model` of each judge.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub identities: BTreeSet<Text>,
    /// Which names are digline's own words, and so say nothing of the team.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named: Option<BTreeSet<Text>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub values: Map,
    /// The names of values that redaction removed.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub withheld: BTreeSet<Text>,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Config {
    pub fn is_recorded(&self) -> bool {
        !(self.identities.is_empty() && self.values.is_empty() && self.withheld.is_empty())
    }

    /// Records which of its names are digline's own words.
    pub fn name_settings(&mut self) {
        let names = self.values.keys().chain(self.withheld.iter().map(Text::as_str));
        self.named = Some(names.filter(|name| is_in_vocabulary(name)).map(Text::from).collect());
    }

    /// Whether a projection may leave this name as it is.
    pub(super) fn is_named(&self, name: &str) -> bool {
        self.named.as_ref().is_some_and(|named| named.contains(name)) && is_in_vocabulary(name)
    }

    pub fn is_private(&self, name: &str) -> bool {
        let has_endpoint = self.values.contains("base_url") || self.withheld.contains("base_url");
        PRIVATE.contains(&name) || (has_endpoint && PRIVATE_BEHIND_AN_ENDPOINT.contains(&name))
    }

    pub fn validate(&self, redacted: bool, projected: bool) -> Result<()> {
        ensure!(!self.identities.contains(""), "an identity is empty");
        for name in self.named.iter().flatten() {
            ensure!(
                self.values.contains(name) || self.withheld.contains(name),
                "{name:?} is named, but neither given nor withheld"
            );
        }
        for (name, value) in self.values.iter() {
            ensure!(
                !matches!(value, Value::List(_) | Value::Map(_)),
                "the value of {name:?} is nested"
            );
            ensure!(!self.withheld.contains(name), "{name:?} is both withheld and given");
            ensure!(
                !redacted || !self.is_private(name),
                "a redacted document holds the private value {name:?}"
            );
        }
        if self.values.is_empty() {
            return Ok(());
        }
        ensure!(self.identities.len() <= 1, "values are given for more than one identity");
        if !projected {
            let shown = |name| self.values.get(name).map(Value::shown);
            let (provider, model) = shown("provider")
                .zip(shown("model"))
                .ok_or_else(|| Error::malformed("values need a provider and a model"))?;
            let label = format!("{provider}/{model}");
            ensure!(
                self.identities.iter().all(|identity| *identity == label),
                "the identity is not {label:?}"
            );
        }
        Ok(())
    }
}
