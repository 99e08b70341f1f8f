//! Checksums by which a redacted baseline tells that an expectation was edited.
//!
//! The digest of one short expectation could be guessed. A checksum is of all the expectations at
//! once, and is keyed by one case's input, so a guess has to get all of those right together.
//!
//! There are up to four, each keyed by another case. They do not tell which case was edited, so
//! every case is then unpaired, as it is if all of those inputs changed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Case, Run, Verdict};
use crate::digest::Digest;
use crate::json::Text;

/// An input may be edited, or its case suspended, for as long as one of so many keys is left.
const KEYS: usize = 4;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "an expectations object")]
pub struct Expectations {
    /// One for each key. Empty if no case expected anything.
    checksums: Vec<Digest>,
    /// The names of the cases' variables that checks read.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    variables: BTreeSet<Text>,
    #[serde(flatten, skip_serializing)]
    _unknown: (),
}

impl Run {
    /// This baseline, with checksums of the cases that `measured` finds by their ids.
    ///
    /// It gets none if one of them does not record what it expected.
    pub fn with_checksums<'a>(&self, measured: impl Fn(&str) -> Option<&'a Case>) -> Self {
        let cases: Option<Vec<_>> = self.gated_ids().map(measured).collect();
        let expectations = cases.and_then(|cases| {
            let read = cases.iter().filter_map(|case| case.variable_digests.as_ref());
            let variables = read.flat_map(|digests| digests.keys()).map(Text::from).collect();
            Some(Expectations {
                checksums: checksums(&cases, &variables)?,
                variables,
                _unknown: (),
            })
        });
        Self { expectations, ..self.clone() }
    }

    /// Whether this baseline's cases expect in `run` what they did. `None` where nothing tells.
    pub fn expects_as(&self, run: &Self) -> Option<bool> {
        let Expectations { checksums: then, variables, .. } = self.expectations.as_ref()?;
        // A case that is gone, or that errored before its variables were read, is red as it is.
        let is_known =
            |case: &&Case| variables.is_empty() || !case.verdicts.iter().any(Verdict::errored);
        let found = self.gated_ids().map(|id| run.results.get_by_id(id).filter(is_known));
        let now = checksums(&found.collect::<Option<Vec<_>>>()?, variables)?;
        Some(now == *then || now.iter().any(|checksum| then.contains(checksum)))
    }

    /// The cases that the checksums cover. A run that lacks one of them is red for that.
    pub fn gated_ids(&self) -> impl Iterator<Item = &str> {
        let cases = self.results.by_id().iter().map(|&at| &self.results[at]);
        cases
            .filter(|case| case.is_scored() && !case.has_fixed_answer())
            .map(|case| case.case_id.as_str())
    }
}

fn checksums(cases: &[&Case], variables: &BTreeSet<Text>) -> Option<Vec<Digest>> {
    let (mut all, mut inputs, mut expects) = (Sha256::new(), Vec::new(), false);
    for case in cases {
        inputs.push(case.digest?.without(case.expected_digest.unwrap_or_default()));
        let read = |name: &Text| case.variable_digests.as_ref()?.get(name).copied();
        for digest in [case.expected_digest].into_iter().chain(variables.iter().map(read)) {
            expects |= digest.is_some();
            all.update(digest.unwrap_or_default().0.to_le_bytes());
        }
    }
    let keyed = |input: &Digest| {
        let sum = all.clone().chain_update(input.0.to_le_bytes()).finalize();
        Digest(u64::from_be_bytes(sum[..8].try_into().expect("SHA-256 has 32 bytes")))
    };
    let keys = inputs.iter().step_by(inputs.len().div_ceil(KEYS).max(1));
    Some(keys.filter(|_| expects).map(keyed).collect())
}
