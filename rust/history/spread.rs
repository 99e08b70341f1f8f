//! How far each aggregate ranged over the earlier runs that measured what the newest one did.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::sighting::{Side, Sighting};
use crate::browse::Header;
use crate::compare::{Cause, Changes};
use crate::document::{Config, Num, Run, Verdict};

/// How many of something, by cause.
pub type Causes = BTreeMap<&'static str, usize>;

#[derive(Debug, Serialize)]
pub struct Spread<'a> {
    pub name: &'a str,
    pub latest: Num,
    pub reference: Option<Num>,
    pub low: Option<Num>,
    pub high: Option<Num>,
    pub runs: usize,
    pub excluded: Causes,
    /// The counted runs that name no model that answered for the target.
    pub unidentified: usize,
    pub commits: usize,
    pub versions: BTreeSet<&'a str>,
    pub within_run_low: Option<Num>,
    pub within_run_high: Option<Num>,
}

/// One for each aggregate of the last of `runs`; or, if there is none, why.
///
/// `same_model_since` is when the newest span of the target began.
pub fn spreads<'a>(
    runs: &[&'a Header],
    baseline: Option<&Run>,
    same_model_since: Option<&str>,
) -> Result<Vec<Spread<'a>>, Causes> {
    let (newest, earlier) = runs.split_last().ok_or([("no_runs", 0)])?;
    if newest.run.aggregate.is_empty() {
        return Err([("declares_none", 0)].into());
    }
    let (mut counted, mut excluded) = (Vec::new(), Causes::new());
    for run in earlier {
        match exclusion(run, newest, same_model_since) {
            Some(cause) => *excluded.entry(cause).or_default() += 1,
            None => counted.push(&*run.run),
        }
    }
    let is_silent = |run: &&&Run| Sighting::of(run, Side::Target).answered.is_none();
    let unidentified = counted.iter().filter(is_silent).count();
    let commits: BTreeSet<_> = counted.iter().filter_map(|run| run.git_commit.as_ref()).collect();
    let versions: BTreeSet<_> = counted.iter().filter_map(|run| run.writer()).collect();
    let (mut spreads, mut left_out) = (Vec::new(), Causes::new());
    for verdict in &newest.run.aggregate {
        let (latest, reference) = match ends(verdict, baseline) {
            Ok(scores) => scores,
            Err(cause) => {
                *left_out.entry(cause).or_default() += 1;
                continue;
            }
        };
        let scores = || counted.iter().filter_map(|run| same_in(run, verdict)?.score);
        let extreme = |pick: fn(f64, f64) -> f64| scores().map(|x| x.0).reduce(pick).map(Num);
        spreads.push(Spread {
            name: &verdict.assertion,
            latest,
            reference,
            low: extreme(f64::min),
            high: extreme(f64::max),
            runs: scores().count(),
            excluded: excluded.clone(),
            unidentified,
            commits: commits.len(),
            versions: versions.clone(),
            within_run_low: verdict.sample_min,
            within_run_high: verdict.sample_max,
        });
    }
    if spreads.is_empty() { Err(left_out) } else { Ok(spreads) }
}

fn same_in<'a>(run: &'a Run, verdict: &Verdict) -> Option<&'a Verdict> {
    run.aggregate.iter().find(|other| other.assertion == verdict.assertion)
}

/// An aggregate's score now and in the baseline, or why it is left out.
fn ends(verdict: &Verdict, baseline: Option<&Run>) -> Result<(Num, Option<Num>), &'static str> {
    let latest = verdict.score.ok_or("scoreless")?;
    if baseline.is_some_and(|baseline| baseline.projected) {
        return Err("projected");
    }
    match baseline.and_then(|baseline| same_in(baseline, verdict)) {
        Some(before) if before.status != verdict.status => Err("flipped"),
        before => Ok((latest, before.and_then(|before| before.score))),
    }
}

/// The first way in which `other` did not measure what `newest` did.
fn exclusion(other: &Header, newest: &Header, since: Option<&str>) -> Option<&'static str> {
    let (now, then) = (&newest.run, &other.run);
    let changes = Changes::between(now, then);
    let configs =
        [(&now.target_config, &then.target_config), (&now.judge_config, &then.judge_config)];
    let [target_differs, judge_differs] = configs.map(|(a, b)| disclose_unlike(a, b));
    let causes = [
        ("rejudged", then.rejudged_from.is_some()),
        ("unjudged", other.causes.contains(&Cause::Unjudged)),
        ("scale_lost", other.causes.contains(&Cause::ScaleLost)),
        ("config_hash", changes.config_changed),
        ("population", other.population != newest.population),
        ("artifacts", changes.artifacts_changed),
        ("config_unrecorded", configs.iter().any(|(a, b)| a.is_recorded() != b.is_recorded())),
        ("target_config", changes.target.changed || target_differs),
        ("judge_config", changes.judge.changed || judge_differs),
        ("identity", since.is_some_and(|since| *then.created_at < *since)),
    ];
    causes.into_iter().find_map(|(cause, holds)| holds.then_some(cause))
}

/// A comparison calls a setting that only one side shows unknown. That is not the same setting.
fn disclose_unlike(a: &Config, b: &Config) -> bool {
    a.redacted().withheld != b.redacted().withheld
}
