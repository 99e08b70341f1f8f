//! Older schemas, brought up to the oldest that is written.
//!
//! Most versions only added optional keys. The steps here are those that added a required one.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::{NEWEST_SCHEMA, SCHEMA};
use crate::error::{Error, Result, ensure};
use crate::json::{self, Map, Value};

/// These differ only by optional keys, so they are read as they stand, with no upgrade.
pub(super) const ADDITIVE_SCHEMAS: RangeInclusive<i64> = 18..=NEWEST_SCHEMA;
/// Earlier documents lack ids, a tenant or an environment, which nothing can make up.
pub const OLDEST_SCHEMA: i64 = 4;

/// The version that a JSON object declares, 0 if none. `None` for any other text.
pub(super) fn schema_of(text: &str) -> Option<i64> {
    #[derive(Deserialize)]
    struct Versioned {
        #[serde(default)]
        schema_version: i64,
    }
    let versioned: Versioned = serde_json::from_str(text).ok()?;
    text.trim_start().starts_with('{').then_some(versioned.schema_version)
}

/// The text of the same document in schema 21.
pub(super) fn upgrade(text: &str, from: i64) -> Result<String> {
    if !(OLDEST_SCHEMA..SCHEMA).contains(&from) {
        return Err(Error::Schema { found: from, oldest: OLDEST_SCHEMA, newest: NEWEST_SCHEMA });
    }
    let mut run: Map = json::parse(text)?;
    if from < 8 {
        set_default(&mut run, "target_config", Value::Map(Map::EMPTY));
        set_default(&mut run, "judge_config", Value::Map(Map::EMPTY));
    }
    if from < 9 {
        objects(&mut run, "aggregate").for_each(derive_samples);
    }
    for (at, case) in objects(&mut run, "results").enumerate() {
        if from < 5 {
            set_default(case, "suspended", Value::Bool(false));
        }
        if from < 9 {
            objects(case, "verdicts").for_each(derive_samples);
        }
        if from < 17 {
            identify_calibration(case)
                .map_err(|error| error.within(format_args!("results[{at}]")))?;
        }
    }
    if from < 18 {
        run.insert("projected", Value::Bool(false));
    }
    run.insert("schema_version", Value::Int(SCHEMA));
    Ok(json::compact(&run))
}

fn set_default(object: &mut Map, key: &str, value: Value) {
    if !object.contains(key) {
        object.insert(key, value);
    }
}

/// The objects in the array at `key`. Anything else there is left for the reader to refuse.
fn objects<'a>(parent: &'a mut Map, key: &str) -> impl Iterator<Item = &'a mut Map> + use<'a> {
    let items = match parent.get_mut(key) {
        Some(Value::List(items)) => items.as_mut_slice(),
        _ => &mut [],
    };
    items
        .iter_mut()
        .filter_map(|item| if let Value::Map(object) = item { Some(object) } else { None })
}

/// Before schema 9, samples stood only in `metadata.scores`, a key that a check may use too.
fn derive_samples(verdict: &mut Map) {
    let Some(Value::Map(metadata)) = verdict.get("metadata") else { return };
    let Some(Value::List(scores)) = metadata.get("scores") else { return };
    let sample = |score: &Value| score.as_number().filter(|x| (0.0..=1.0).contains(x));
    let Some(samples) = scores.iter().map(sample).collect::<Option<Vec<f64>>>() else { return };
    let extreme = |pick: fn(f64, f64) -> f64| samples.iter().copied().reduce(pick);
    let Some((min, max)) = extreme(f64::min).zip(extreme(f64::max)) else { return };
    verdict.insert("sample_min", Value::Float(min));
    verdict.insert("sample_max", Value::Float(max));
    verdict.insert("samples", Value::List(samples.into_iter().map(Value::Float).collect()));
}

/// Before schema 17, a calibration named its check but not the check's id.
fn identify_calibration(case: &mut Map) -> Result<()> {
    let Some(Value::Map(mut band)) = case.get("calibration").cloned() else { return Ok(()) };
    let mut ids = |name: Option<&Value>| {
        let named = objects(case, "verdicts")
            .filter(|verdict| name.is_none() || verdict.get("assertion") == name);
        let mut ids: Vec<Value> =
            named.filter_map(|verdict| verdict.get("assertion_id").cloned()).collect();
        ids.dedup();
        ids
    };
    let mut candidates = ids(None);
    if candidates.len() > 1 {
        candidates = ids(band.get("check"));
    }
    ensure!(candidates.len() == 1, "the verdicts do not tell which check this case calibrates");
    band.insert("assertion_id", candidates.remove(0));
    case.insert("calibration", Value::Map(band));
    Ok(())
}
