//! Which sources and which cases differ between two runs that both record them.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::Change;
use crate::document::{Listed, Run, Sources};
use crate::json::{Map, Text};

#[derive(Debug, Default, Serialize)]
pub struct Provenance {
    /// Files and folders, then variables as `$NAME`.
    #[serde(serialize_with = "as_listed")]
    pub sources_changed: Vec<Text>,
    /// For each of them, whether its content changed or only one side used it.
    #[serde(skip)]
    pub source_outcomes: Vec<Change>,
    pub tracked_files_changed: bool,
    #[serde(serialize_with = "as_listed")]
    pub cases_edited: Vec<Text>,
    /// Those of them whose expectation was.
    pub expectations_edited: Listed<Text>,
    /// The checksums of a redacted baseline do not hold.
    pub unknown_expectation_edited: bool,
}

fn as_listed<S: Serializer>(names: &[Text], serializer: S) -> Result<S::Ok, S::Error> {
    names.iter().collect::<Listed<_>>().serialize(serializer)
}

impl Provenance {
    pub fn between(run: &Run, baseline: &Run) -> Self {
        let mut found = Self::default();
        if let Some((now, before)) = run.sources.as_ref().zip(baseline.sources.as_ref()) {
            found.add_sources(now, before, run.is_partial());
        }
        let ids = run.results.iter().map(|case| case.case_id.as_str());
        for (now, before) in run.results.iter().zip(baseline.results.find_all(ids)) {
            let Some(before) = before.filter(|before| !before.suspended && !now.suspended) else {
                continue;
            };
            if now.digest.zip(before.digest).is_some_and(|(a, b)| a != b) {
                found.cases_edited.push(now.case_id.clone());
            }
            if now.expects_other_than(before) {
                found.expectations_edited.push(now.case_id.clone());
            }
        }
        found
    }

    /// A partial run need not read every file that the whole suite does.
    fn add_sources(&mut self, now: &Sources, before: &Sources, is_partial: bool) {
        let differing = |now: &Map<Text>, before: &Map<Text>| -> BTreeMap<Text, Change> {
            let keys = now.keys().chain(before.keys().filter(|_| !is_partial));
            keys.map(|key| (key, Change::between(now.get(key), before.get(key), |a, b| a == b)))
                .filter(|&(_, change)| change != Change::Same)
                .map(|(key, change)| (key.into(), change))
                .collect()
        };
        let variables = differing(&now.env, &before.env)
            .into_iter()
            .map(|(name, change)| (format!("${name}").into(), change));
        (self.sources_changed, self.source_outcomes) =
            differing(&now.files, &before.files).into_iter().chain(variables).unzip();
        self.tracked_files_changed = now.tracked != before.tracked;
    }
}
