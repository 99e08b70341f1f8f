//! Projection: a redacted run whose names are tokens, so that it can leave the team.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use regex_lite::Regex;

use super::{Config, Disclosure, Run, Verdict, split_group};
use crate::error::{Error, Result, ensure};
use crate::json::{Map, Text, Value};

const DIGEST: &str = "[0-9a-f]{16}";
const VERSION: &str = r"\d+\.\d+\.\d+((a|b|rc)\d+)?(\.(post|dev)\d+)?";
const KEY: &str = r"\d{4}-\d\d-\d\d(T[0-9-]*Z?)?-[0-9a-f]{16}";
const TIME: &str = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?(Z|[+-]\d\d:?\d\d)?";

/// What a name is the name of, such as `case_id`.
pub type NameKind = &'static str;

fn is_token(text: &str) -> bool {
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
        let mut run = self.redact(&Disclosure::default())?.renamed(|kind, name| {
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
        run.edit_cases(|case| {
            case.case_id = rename("case_id", &case.case_id)?;
            for verdict in &mut case.verdicts {
                verdict.assertion = rename("verdict_name", &verdict.assertion)?;
            }
            if let Some(band) = &mut case.calibration {
                band.check = rename("calibration_check", &band.check)?;
            }
            Ok::<_, E>(())
        })?;
        for verdict in &mut run.aggregate {
            verdict.assertion = match split_group(&verdict.assertion) {
                Some((family, group)) => format!(
                    "{}[group={}]",
                    rename("verdict_name", family)?,
                    rename("group", group)?
                )
                .into(),
                None => rename("verdict_name", &verdict.assertion)?,
            };
        }
        let artifacts = self
            .artifacts
            .iter()
            .map(|(path, artifact)| Ok((rename("artifact_path", path)?, artifact.clone())));
        run.artifacts = Map::new(artifacts.collect::<Result<_, E>>()?)?;
        run.pinned = rename_all(&self.pinned, "artifact_path", &mut rename)?;
        rename_config(
            &mut run.target_config,
            ["target_config_key", "target_config_value"],
            &mut rename,
        )?;
        rename_config(
            &mut run.judge_config,
            ["judge_config_key", "judge_config_value"],
            &mut rename,
        )?;
        Ok(run)
    }

    /// A projected document may hold no text that a person could have chosen.
    pub(super) fn validate_projection(&self) -> Result<()> {
        if !self.projected {
            return Ok(());
        }
        ensure!(self.redacted, "a projected document is not redacted");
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
        self.renamed(|kind, name| {
            ensure!(is_token(name), "a projected document holds a {kind} that is not a token");
            Ok(name.into())
        })?;
        let ids: HashSet<&str> = verdicts()
            .map(|verdict| &verdict.assertion_id)
            .chain(
                self.results
                    .iter()
                    .filter_map(|case| Some(&case.calibration.as_ref()?.assertion_id)),
            )
            .chain(self.gates.iter().map(|gate| &gate.assertion_id))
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
        check_form("time", TIME, times.map(String::as_str))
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
    let values = config.values.iter().map(|(key, value)| {
        let key = rename(key_kind, key)?;
        Ok(match value {
            Value::Text(text) => (key, Value::Text(rename(value_kind, text)?)),
            other => (key, other.clone()),
        })
    });
    config.values = Map::new(values.collect::<Result<_, E>>()?)?;
    config.withheld = rename_all(&config.withheld, key_kind, rename)?;
    config.identities = rename_all(&config.identities, "judge_identity", rename)?;
    Ok(())
}
