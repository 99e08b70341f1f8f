//! What a run depended on: its sources, and what each of its cases declared.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Case, Run, Verdict, is_default};
use crate::digest::{Digest, Kind};
use crate::json::{Map, Text};

/// `digline.core.run.Sources` says what each field holds.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "a sources object")]
pub struct Sources {
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub case_files: Map<Text>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub env: Map<Text>,
    pub files: Map<Text>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub ignored: Map<Text>,
    #[serde(skip_serializing_if = "is_default")]
    pub ignored_data: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_cases: Option<BTreeSet<Text>>,
    pub settings: Text,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped_ignored: Vec<Text>,
    pub suite: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub target: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub tracked: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub unseen: Text,
    #[serde(flatten, skip_serializing)]
    _unknown: (),
}

impl Sources {
    /// Drops all that tells of a git-ignored file, since a baseline is committed.
    pub(super) fn for_baseline(&mut self) {
        // Each machine has its own settings, version file and code outside the project.
        let is_data = |path: &str| {
            let name = file_name(path);
            let is_dotenv = name.ends_with(".env") || name.starts_with(".env.");
            !(is_dotenv || name == "_version.py" || Path::new(path).is_absolute())
        };
        self.ignored_data |=
            self.ignored.iter().any(|(path, digest)| digest != "missing" && is_data(path));
        if Path::new(self.target.as_str()).is_absolute() {
            self.target = file_name(&self.target).into();
        }
        self.skipped_ignored = Vec::new();
        self.ignored = Map::default();
        self.case_files = Map::default();
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    Positive,
    Negative,
}

/// A case as the suite declares it now.
#[derive(Debug)]
pub struct DeclaredCase {
    pub id: Text,
    /// Of all that it declares but its expectation.
    pub input: Digest,
    pub expected: Option<Digest>,
    pub group: Option<Text>,
    pub label: Option<Label>,
    pub suspended: bool,
}

impl DeclaredCase {
    fn digest(&self) -> Digest {
        self.input.with(self.expected.unwrap_or_default())
    }

    fn is_same_as(&self, case: &Case) -> bool {
        case.digest == Some(self.digest())
    }
}

/// Where a run's cases are not the suite's. A case without a digest is not known to be edited.
#[derive(Debug, Serialize)]
pub struct CaseChanges<'a> {
    pub edited: Vec<&'a str>,
    pub undeclared: Vec<&'a str>,
}

/// A run among several, and a case's position in it.
pub type Pick = (usize, usize);

/// A suite's cases, in their order.
#[derive(Debug)]
pub struct DeclaredCases(pub Vec<DeclaredCase>);

impl DeclaredCases {
    pub fn digest(&self) -> Digest {
        self.0.iter().fold(Digest::default(), |all, case| all.then(Kind::List, case.digest()))
    }

    fn found_in<'a>(
        &'a self,
        run: &'a Run,
    ) -> impl Iterator<Item = (&'a DeclaredCase, Option<usize>)> {
        self.0.iter().zip(run.results.positions(self.0.iter().map(|case| case.id.as_str())))
    }

    pub fn changes<'a>(&'a self, run: &'a Run) -> CaseChanges<'a> {
        let (mut edited, mut is_declared) = (Vec::new(), vec![false; run.results.len()]);
        for (declared, at) in self.found_in(run) {
            let Some(at) = at else { continue };
            let case = &run.results[at];
            is_declared[at] = true;
            if case.digest.is_some()
                && !declared.is_same_as(case)
                && !(declared.suspended && case.suspended)
            {
                edited.push(declared.id.as_str());
            }
        }
        let undeclared =
            run.results.iter().zip(is_declared).filter(|(_, is_declared)| !is_declared);
        CaseChanges {
            edited,
            undeclared: undeclared.map(|(case, _)| case.case_id.as_str()).collect(),
        }
    }

    /// For each case, the result in `runs` that can stand for a fresh one, if there is any.
    ///
    /// The first run that measured the case as it is now decides: its error is not made good by
    /// another run's score.
    pub fn reusable(&self, runs: &[&Run]) -> Vec<Option<Pick>> {
        let mut picks = vec![None; self.0.len()];
        for (which, run) in runs.iter().enumerate().rev() {
            let only = run.sources.as_ref().and_then(|sources| sources.only_cases.as_ref());
            for (pick, (declared, at)) in picks.iter_mut().zip(self.found_in(run)) {
                let Some(at) = at else { continue };
                let case = &run.results[at];
                if declared.is_same_as(case) && only.is_none_or(|ids| ids.contains(&declared.id)) {
                    let is_whole =
                        !case.verdicts.is_empty() && !case.verdicts.iter().any(Verdict::errored);
                    *pick = (is_whole && case.is_subject()).then_some((which, at));
                }
            }
        }
        picks
    }

    /// `run`, with what each of its cases declared.
    ///
    /// A replay holds the answers of the run `replayed` against today's expectations, so its digests
    /// are of the inputs then and the expectations now.
    pub fn recorded_in(&self, run: &Run, replayed: Option<&Run>) -> Run {
        let mut cases = run.results.to_vec();
        for (declared, at) in self.found_in(run) {
            let Some(case) = at.map(|at| &mut cases[at]) else { continue };
            let answered = replayed
                .filter(|_| !case.suspended && !case.has_fixed_answer())
                .and_then(|source| Some(&source.results[source.results.position(&declared.id)?]));
            let input = answered.map_or(Some(declared.input), |then| {
                Some(then.digest?.without(then.expected_digest.unwrap_or_default()))
            });
            case.digest = input.map(|input| input.with(declared.expected.unwrap_or_default()));
            case.expected_digest = declared.expected;
            case.group.clone_from(&declared.group);
            case.label = declared.label;
        }
        Run { results: Arc::new(cases.into()), ..run.clone() }
    }
}

impl Case {
    /// Whether both say what they expected, and that differs.
    pub fn expects_other_than(&self, other: &Self) -> bool {
        let both_say = self.digest.is_some() && other.digest.is_some();
        (both_say && self.expected_digest != other.expected_digest)
            || self.has_other_variables_than(other)
    }

    /// A variable that only one side's checks read belongs to a check that was added or removed.
    fn has_other_variables_than(&self, other: &Self) -> bool {
        let both = self.variable_digests.as_ref().zip(other.variable_digests.as_ref());
        both.is_some_and(|(ours, theirs)| {
            ours.iter().any(|(name, digest)| theirs.get(name).is_some_and(|was| was != digest))
        })
    }
}

impl Run {
    /// This run with the cases that `picks` name in `runs`. `None` if one names no case.
    pub fn with_cases(&self, runs: &[&Self], picks: &[Pick]) -> Option<Self> {
        let origin = |run: &&Self| {
            (run.is_for_baseline() && run.key() != self.key()).then(|| run.key().into())
        };
        let origins: Vec<Option<Box<str>>> = runs.iter().map(origin).collect();
        let case = |&(which, at): &Pick| {
            let mut case = runs.get(which)?.results.get(at)?.clone();
            case.carried_from = case.carried_from.or_else(|| origins[which].clone());
            Some(case)
        };
        let cases: Vec<Case> = picks.iter().map(case).collect::<Option<_>>()?;
        Some(Self { results: Arc::new(cases.into()), ..self.clone() })
    }

    /// This baseline as far as a partial `run` can be compared with it: no other cases or totals.
    pub fn narrowed_to(&self, run: &Self) -> Self {
        let ids = run.results.iter().map(|case| case.case_id.as_str());
        let cases: Vec<Case> = self.results.find_all(ids).flatten().cloned().collect();
        Self {
            results: Arc::new(cases.into()),
            aggregate: Vec::new(),
            gates: if run.trial { Vec::new() } else { self.gates.clone() },
            ..self.clone()
        }
    }
}
