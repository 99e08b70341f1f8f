//! Projection: a redacted run whose names are tokens, so that it can leave the team.
//!
//! As in redaction, every struct is destructured without `..`. `field: _` says that what redaction
//! leaves of the field needs no token.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use regex_lite::Regex;

use super::redact::{keep_adaptive, keep_gate, keep_usage};
use super::schema::WITH_ORIGINS;
use super::{
    Artifact, Band, Case, Config, Disclosure, Exclusion, Metadata, Origin, Reviewed, Run, Verdict,
    split_group,
};
use crate::error::{Error, Result, ensure};
use crate::json::{Map, Text, Value};

const DIGEST: &str = "[0-9a-f]{16}";
const VERSION: &str = r"\d+\.\d+\.\d+((a|b|rc)\d+)?(\.(post|dev)\d+)?";
const KEY: &str = r"\d{4}-\d\d-\d\d(T[0-9-]*Z?)?-[0-9a-f]{16}";
const TIME: &str = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?(Z|[+-]\d\d:?\d\d)?";

/// The keys that digline itself puts in any check's metadata, when it folds samples or finds a fault.
const OWN_METADATA: [&str; 15] = [
    "misnamed",
    "unreconciled",
    "samples",
    "agreement",
    "spread",
    "errored_samples",
    "scores",
    "total_cost_usd",
    "judge_samples",
    "judge_errored",
    "judge_min",
    "judge_max",
    "judge_answer",
    "judgements",
    "in_favour",
];

/// What a name is the name of, such as `case_id`.
pub type NameKind = &'static str;

pub fn is_token(text: &str) -> bool {
    text.len() == 22
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

impl Run {
    /// Redacts, then replaces each name by the token that `mint` gives for it.
    pub fn project<E: From<Error>>(
        &self,
        mut mint: impl FnMut(NameKind, &str) -> Result<Text, E>,
    ) -> Result<Self, E> {
        let refuse = |fault: String| E::from(Error::Projection(fault));
        if self.projected {
            return Err(refuse("the run is already projected".into()));
        }
        if !self.target_config.identities.is_empty() {
            return Err(refuse("the target has identities, for which there is no token".into()));
        }
        let mut tokens: HashMap<(NameKind, Text), Text> = HashMap::default();
        let mut taken = HashSet::default();
        let mut run = self.redact(&Disclosure::default())?;
        run.expectations = None;
        run.trim_header();
        if run.schema_version >= WITH_ORIGINS {
            run.aggregate.iter_mut().for_each(withhold_metadata);
            run.results = run.results.edited(|case| {
                case.verdicts.iter_mut().for_each(withhold_metadata);
                Ok::<_, Error>(())
            })?;
        }
        let mut run = run.renamed(|kind, name| {
            let token = mint(kind, name)?;
            let fault = match tokens.insert((kind, name.into()), token.clone()) {
                _ if !is_token(&token) => "is not 22 characters of A-Z, a-z, 0-9, _ and -",
                Some(earlier) if earlier != token => "differs from the one given for it before",
                None if !taken.insert(token.clone()) => "was given for another name too",
                _ => return Ok(token),
            };
            Err(refuse(format!("the token for a {kind} {fault}")))
        })?;
        run.projected = true;
        run.validated().map_err(|error| refuse(error.to_string()))
    }

    /// This run with every name that a projection hides put through `rename`.
    pub fn renamed<E: From<Error>>(
        &self,
        mut rename: impl FnMut(NameKind, &str) -> Result<Text, E>,
    ) -> Result<Self, E> {
        let mut run = self.clone();
        let Self {
            adaptive,
            aggregate,
            artifacts,
            carried_over: _,
            config_hash: _,
            created_at: _,
            digline_version: _,
            environment: _,
            excluded_at_promotion,
            expectations: _,
            gates,
            git_commit: _,
            judge_config,
            judge_samples: _,
            metadata: _,
            modules_unchecked,
            per_answer: _, // only numbers
            pinned,
            projected: _,
            promoted_at: _,
            promoted_from,
            redacted: _,
            rejudged_from: _,
            results,
            resumed_at: _,
            schema_version,
            sources: _,
            strict: _,
            suite: _,
            target_config,
            tenant: _,
            trial: _,
            usage,
            upgraded_from: _,
            _unknown,
        } = &mut run;
        *results = results.edited(|case| rename_case(case, &mut rename))?;
        if *schema_version >= WITH_ORIGINS {
            for module in modules_unchecked.iter_mut().flatten() {
                *module = rename("module_name", module)?.into();
            }
        }
        for verdict in aggregate {
            let name = rename_verdict(verdict, &mut rename)?;
            *name = match split_group(name) {
                Some((family, group)) => format!(
                    "{}[group={}]",
                    rename("verdict_name", family)?,
                    rename("group", group)?
                )
                .into(),
                None => rename("verdict_name", name)?,
            };
        }
        let renamed = artifacts.iter().map(|(path, artifact)| {
            let Artifact { sha: _, text: _, withheld: _, _unknown } = artifact;
            Ok((rename("artifact_path", path)?, artifact.clone()))
        });
        *artifacts = Map::new(renamed.collect::<Result<_, E>>()?)?;
        for Exclusion { at: _, by, case_id, _unknown } in excluded_at_promotion.iter_mut() {
            (*case_id, *by) = (rename("case_id", case_id)?, rename("person", by)?);
        }
        excluded_at_promotion.sort_by(|a, b| a.case_id.cmp(&b.case_id));
        *pinned = rename_all(pinned, "artifact_path", &mut rename)?;
        rename_config(target_config, ["target_config_key", "target_config_value"], &mut rename)?;
        rename_config(judge_config, ["judge_config_key", "judge_config_value"], &mut rename)?;
        adaptive.iter().for_each(keep_adaptive);
        gates.iter().for_each(keep_gate);
        *promoted_from = None; // It names cases, and only serves to find their runs.
        usage.iter().for_each(keep_usage);
        Ok(run)
    }

    /// A projected document may hold no text that a person could have chosen.
    pub(super) fn validate_projection(&self) -> Result<()> {
        if !self.projected {
            return Ok(());
        }
        ensure!(self.redacted, "a projected document is not redacted");
        ensure!(self.sources.is_none(), "a projected document holds its sources");
        ensure!(self.expectations.is_none(), "a projected document holds its expectations");
        ensure!(self.metadata.is_empty(), "a projected document holds run metadata");
        ensure!(
            self.artifacts.iter().all(|(_, artifact)| artifact.withheld),
            "a projected document holds an artifact"
        );
        let verdicts = || self.results.verdicts().chain(&self.aggregate);
        let has_text =
            |verdict: &Verdict| verdict.metadata.iter().any(|(_, value)| value.as_text().is_some());
        ensure!(
            !verdicts().any(has_text),
            "a projected document holds text in a verdict's metadata"
        );
        let mut foreign = verdicts().filter(|verdict| verdict.origin == Some(Origin::Foreign));
        let withheld = withheld();
        let hides = |(key, value)| OWN_METADATA.contains(&key) || value == &withheld;
        ensure!(
            foreign.all(|verdict| verdict.metadata.iter().all(hides)),
            "a projected document holds the metadata of a check that is not built in"
        );
        self.renamed(|kind, name| {
            // A document that was migrated from schema 21 has its modules' names in clear.
            ensure!(
                is_token(name) || kind == "module_name",
                "a projected document holds a {kind} that is not a token"
            );
            Ok(name.into())
        })?;
        let ids: HashSet<&str> = verdicts()
            .map(|verdict| &verdict.assertion_id)
            .chain(
                self.results
                    .iter()
                    .filter_map(|case| Some(&case.calibration.as_ref()?.assertion_id)),
            )
            .chain(
                self.results.iter().filter_map(|case| Some(&case.reviewed.as_ref()?.assertion_id)),
            )
            .chain(self.gates.iter().map(|gate| &gate.assertion_id))
            .chain(&self.strict)
            .map(Text::as_str)
            .collect();
        let times = self.resumed_at.iter().chain(&self.promoted_at).chain([&self.created_at]);
        check_form(
            "config_hash or assertion_id",
            DIGEST,
            ids.into_iter().chain([self.config_hash.as_str()]),
        )?;
        check_form("digline_version", VERSION, self.digline_version.as_deref())?;
        check_form("rejudged_from", KEY, self.rejudged_from.as_deref())?;
        let origins = self.results.iter().filter_map(|case| case.carried_from.as_deref());
        check_form("carried_from", KEY, origins)?;
        let excluded_at = self.excluded_at_promotion.iter().map(|each| each.at.as_str());
        check_form("time", TIME, times.map(String::as_str).chain(excluded_at))
    }
}

fn check_form<'a>(
    what: &str,
    pattern: &str,
    texts: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let form = Regex::new(&format!("^(?:{pattern})?$")).expect("the patterns are constant");
    ensure!(
        texts.into_iter().all(|text| form.is_match(text)),
        "a projected document holds a {what} that digline did not write"
    );
    Ok(())
}

fn rename_case<E: From<Error>>(
    case: &mut Case,
    rename: &mut impl FnMut(NameKind, &str) -> Result<Text, E>,
) -> Result<(), E> {
    let Case {
        calibration,
        canary: _,
        carried_from: _,
        case_id,
        digest: _,
        error_kind: _,
        expected_digest: _,
        group,
        label: _,
        responses: _,
        reviewed,
        suspended: _,
        suspended_reason: _,
        variable_digests: _,
        verdicts,
        _unknown,
    } = case;
    *case_id = rename("case_id", case_id)?;
    if let Some(group) = group {
        *group = rename("group", group)?;
    }
    for verdict in verdicts {
        let name = rename_verdict(verdict, rename)?;
        *name = rename("verdict_name", name)?;
    }
    if let Some(band) = calibration {
        let Band { assertion_id: _, check, high: _, low: _, _unknown } = &mut **band;
        *check = rename("calibration_check", check)?;
    }
    if let Some(reviewed) = reviewed {
        let Reviewed { assertion_id: _, check, good: _, _unknown } = &mut **reviewed;
        *check = rename("calibration_check", check)?;
    }
    Ok(())
}

/// What stands in a projection for a value of a check's own metadata.
fn withheld() -> Value {
    let mut marker = Map::EMPTY;
    marker.insert("withheld", Value::Bool(true));
    Value::Map(marker)
}

/// Another's check chooses its metadata, where a key or even a number may tell of a customer.
fn withhold_metadata(verdict: &mut Verdict) {
    if verdict.origin != Some(Origin::Builtin) {
        let mut metadata = Map::clone(&verdict.metadata);
        for key in verdict.metadata.keys().filter(|key| !OWN_METADATA.contains(key)) {
            metadata.insert(key, withheld());
        }
        verdict.metadata = Metadata::new(metadata);
    }
}

/// Renames the keys of the verdict's withheld metadata, and gives its own name for renaming.
fn rename_verdict<'a, E: From<Error>>(
    verdict: &'a mut Verdict,
    rename: &mut impl FnMut(NameKind, &str) -> Result<Text, E>,
) -> Result<&'a mut Text, E> {
    let Verdict {
        assertion,
        assertion_id: _,
        floor_standard_errors: _,
        judged: _,
        metadata,
        origin: _,
        reason: _,
        reasks: _,
        sample_max: _,
        sample_means: _,
        sample_min: _,
        samples: _,
        score: _,
        status: _,
        threshold: _,
        tolerance: _,
        _unknown,
    } = verdict;
    let is_withheld = |value: &Value| matches!(value, Value::Map(_)) && *value == withheld();
    if metadata.iter().any(|(_, value)| is_withheld(value)) {
        let renamed = metadata.iter().map(|(key, value)| {
            let key = if is_withheld(value) { rename("metadata_key", key)? } else { key.into() };
            Ok((key, value.clone()))
        });
        *metadata = Metadata::new(Map::new(renamed.collect::<Result<_, E>>()?)?);
    }
    Ok(assertion)
}

fn rename_all<E>(
    names: &BTreeSet<Text>,
    kind: NameKind,
    rename: &mut impl FnMut(NameKind, &str) -> Result<Text, E>,
) -> Result<BTreeSet<Text>, E> {
    names.iter().map(|name| rename(kind, name)).collect()
}

fn rename_config<E: From<Error>>(
    config: &mut Config,
    [key_kind, value_kind]: [NameKind; 2],
    rename: &mut impl FnMut(NameKind, &str) -> Result<Text, E>,
) -> Result<(), E> {
    let before = config.clone();
    let Config { identities, named, values, withheld, _unknown } = config;
    let rename = &mut |kind, name: &str| {
        if kind == key_kind && before.is_named(name) { Ok(name.into()) } else { rename(kind, name) }
    };
    let renamed = values.iter().map(|(key, value)| {
        let key = rename(key_kind, key)?;
        Ok(match value {
            Value::Text(text) => (key, Value::Text(rename(value_kind, text)?)),
            other => (key, other.clone()),
        })
    });
    *values = Map::new(renamed.collect::<Result<_, E>>()?)?;
    if let Some(named) = named {
        *named = rename_all(named, key_kind, rename)?;
    }
    *withheld = rename_all(withheld, key_kind, rename)?;
    *identities = rename_all(identities, "judge_identity", rename)?;
    Ok(())
}
