//! The files under test, and the pins that hold some of them still.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Change;
use crate::compare::pair::merge;
use crate::document::{Artifact, Run};

#[derive(Debug, Serialize)]
pub struct ArtifactDelta {
    pub path: String,
    pub outcome: Change,
    before: Option<String>,
    after: Option<String>,
    before_sha: String,
    after_sha: String,
    withheld: bool,
    pinned: bool,
    reference_pinned: bool,
}

/// A path, its artifact, and whether it is pinned.
type Entry<'a> = (String, (&'a Artifact, bool));

/// The artifacts under paths that are the same on every platform.
fn by_path(run: &Run) -> BTreeMap<String, (&Artifact, bool)> {
    let entry = |(key, artifact): (&str, _)| {
        let portable = key.replace('\\', "/");
        let path = if run.artifacts.contains(&portable) { key.to_owned() } else { portable };
        (path, (artifact, run.pinned.contains(key)))
    };
    run.artifacts.iter().map(entry).collect()
}

pub fn deltas(run: &Run, baseline: &Run) -> Vec<ArtifactDelta> {
    let pairs = merge(by_path(run), by_path(baseline), |a, b| a.0.cmp(&b.0));
    let delta = |(now, before): (Option<Entry>, Option<Entry>)| {
        let path = now.as_ref().or(before.as_ref()).expect("a pair has a side").0.clone();
        let (now, pinned) = now.map(|side| side.1).unzip();
        let (before, reference_pinned) = before.map(|side| side.1).unzip();
        let withheld = [now, before].iter().flatten().any(|artifact| artifact.withheld);
        ArtifactDelta {
            path,
            outcome: if withheld {
                Change::Unknown
            } else {
                Change::between(now, before, Artifact::is_same_as)
            },
            before: before.and_then(|artifact| artifact.text.clone()),
            after: now.and_then(|artifact| artifact.text.clone()),
            before_sha: before.and_then(|artifact| artifact.sha.clone()).unwrap_or_default(),
            after_sha: now.and_then(|artifact| artifact.sha.clone()).unwrap_or_default(),
            withheld,
            pinned: pinned == Some(true),
            reference_pinned: reference_pinned == Some(true),
        }
    };
    pairs.map(delta).collect()
}

#[derive(Debug, Serialize)]
pub struct Pins {
    pub changed: Vec<String>,
    unchecked: Vec<String>,
    unreferenced: Vec<String>,
    pub withdrawn: Vec<String>,
    /// Withdrawn, and no longer recorded.
    gone: Vec<String>,
    /// One pin went and another came: a rename that may hide an edit.
    pub lost: bool,
    /// The paths that a promotion must accept by name.
    implicated: Vec<String>,
}

impl Pins {
    pub fn of(deltas: &[ArtifactDelta]) -> Self {
        let paths = |keep: &dyn Fn(&ArtifactDelta) -> bool| -> Vec<String> {
            deltas.iter().filter(|delta| keep(delta)).map(|delta| delta.path.clone()).collect()
        };
        let pinned_and = |outcome| paths(&|delta| delta.pinned && delta.outcome == outcome);
        let (changed, unreferenced) = (pinned_and(Change::Changed), pinned_and(Change::New));
        let gone = paths(&|delta| delta.reference_pinned && delta.outcome == Change::Missing);
        let lost = !gone.is_empty() && !unreferenced.is_empty();
        let mut implicated =
            if lost { [&changed[..], &gone, &unreferenced].concat() } else { changed.clone() };
        implicated.sort();
        Self {
            unchecked: pinned_and(Change::Unknown),
            withdrawn: paths(&|delta| delta.reference_pinned && !delta.pinned),
            changed,
            unreferenced,
            gone,
            lost,
            implicated,
        }
    }
}
