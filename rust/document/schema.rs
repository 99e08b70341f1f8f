//! Schemas 21 to 24, which are all written: what each added, and leaving that out for an older one.
//!
//! In memory a run may hold any key. Its number decides which of them the writer gives out.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use memchr::memmem;

use super::migrate::schema_of;
use super::{Case, Config, Origin, PROMPT_DIGESTS, Response, Run, Verdict};
use crate::error::{Error, Result};
use crate::json::{self, Text};

/// The oldest schema that is written, and the one that digline 0.34.0 reads.
pub const SCHEMA: i64 = 21;
/// Added a verdict's `origin` and a configuration's `named`.
pub(super) const WITH_ORIGINS: i64 = 22;
/// Added a case's `reviewed`, and a response's `finish`, `tools` and `steps`.
const WITH_STEPS: i64 = 23;
/// Added `excluded_at_promotion`, and the digests of a judge's prompts.
const WITH_EXCLUSIONS: i64 = 24;
pub const NEWEST_SCHEMA: i64 = WITH_EXCLUSIONS;
pub(super) const WRITTEN_SCHEMAS: RangeInclusive<i64> = SCHEMA..=NEWEST_SCHEMA;

/// The number follows the cases, so it is nearly always this close to the end of a file.
const TAIL_BYTES: u64 = 256 << 10;

impl Run {
    pub fn schema(&self) -> i64 {
        self.schema_version
    }

    /// The oldest schema that it can be written at without changing what it means.
    pub fn needed_schema(&self) -> i64 {
        if !self.excluded_at_promotion.is_empty() {
            WITH_EXCLUSIONS
        } else if self.results.iter().any(|case| case.reviewed.is_some()) {
            WITH_STEPS
        } else if self.projected && self.header_has_origins() {
            WITH_ORIGINS // which is what lets the names of its settings stand in clear
        } else {
            SCHEMA
        }
    }

    /// The oldest schema that has every key which it holds.
    pub fn lossless_schema(&self) -> i64 {
        let holds_all = |&schema: &i64| {
            (schema >= WITH_ORIGINS || !self.header_has_origins())
                && self.results.iter().all(|case| case.fits(schema))
        };
        (self.needed_schema()..NEWEST_SCHEMA).find(holds_all).unwrap_or(NEWEST_SCHEMA)
    }

    /// This run, to be written at `schema`, or at the one that it needs if that is newer.
    pub fn at_schema(&self, schema: i64) -> Result<Self> {
        if !WRITTEN_SCHEMAS.contains(&schema) {
            return Err(Error::Schema { found: schema, oldest: SCHEMA, newest: NEWEST_SCHEMA });
        }
        Ok(Self { schema_version: schema.max(self.needed_schema()), ..self.clone() })
    }

    /// This run with an origin on every verdict: built in for these checks, foreign for any other.
    pub fn with_origins(&self, builtin: &BTreeSet<Text>) -> Result<Self> {
        let mark = |verdict: &mut Verdict| {
            let is_builtin = builtin.contains(&verdict.assertion_id);
            verdict.origin = Some(if is_builtin { Origin::Builtin } else { Origin::Foreign });
        };
        let mut run = self.clone();
        run.aggregate.iter_mut().for_each(mark);
        run.results = self.results.edited(|case| {
            case.verdicts.iter_mut().for_each(mark);
            Ok::<_, Error>(())
        })?;
        Ok(run)
    }

    fn header_has_origins(&self) -> bool {
        self.target_config.named.is_some()
            || self.judge_config.named.is_some()
            || has_origins(&self.aggregate)
    }

    /// Takes the keys that its schema lacks out of all but its cases.
    pub(super) fn trim_header(&mut self) {
        if self.schema_version < WITH_EXCLUSIONS {
            let Config { named, values, withheld, .. } = &mut self.judge_config;
            for name in PROMPT_DIGESTS {
                if named.as_mut().is_some_and(|named| named.remove(name)) {
                    values.retain(|other, _| other != name);
                    withheld.remove(name);
                }
            }
        }
        if self.schema_version < WITH_ORIGINS {
            (self.target_config.named, self.judge_config.named) = (None, None);
            drop_origins(&mut self.aggregate);
        }
    }
}

impl Case {
    fn fits(&self, schema: i64) -> bool {
        (schema >= WITH_ORIGINS || !has_origins(&self.verdicts))
            && (schema >= WITH_STEPS || !self.responses.iter().any(Response::has_trajectory))
    }

    /// The case without the keys that `schema` lacks.
    pub(super) fn trimmed(mut case: Cow<'_, Self>, schema: i64) -> Cow<'_, Self> {
        if !case.fits(schema) {
            let Self { responses, verdicts, .. } = case.to_mut();
            for response in responses {
                (response.finish, response.steps, response.tools) = (None, None, None);
            }
            if schema < WITH_ORIGINS {
                drop_origins(verdicts);
            }
        }
        case
    }
}

fn has_origins(verdicts: &[Verdict]) -> bool {
    verdicts.iter().any(|verdict| verdict.origin.is_some())
}

fn drop_origins(verdicts: &mut [Verdict]) {
    verdicts.iter_mut().for_each(|verdict| verdict.origin = None);
}

/// The schema that a file declares, valid or not, mostly without reading its cases.
pub fn schema_of_file(path: &Path) -> Option<i64> {
    let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    let whole = || json::with_file(path, |bytes| Ok(schema_of(json::decode(bytes)?))).ok()?;
    find_number(&tail).map(|(schema, _)| schema).or_else(whole)
}

/// A document's schema and the place of its digits, in a text that ends as the document does.
pub(super) fn find_number(tail: &[u8]) -> Option<(i64, Range<usize>)> {
    memmem::rfind_iter(tail, br#""schema_version""#).find_map(|key| {
        // Only at the top level does what follows the key close exactly one object.
        let schema = schema_of(&format!("{{{}", str::from_utf8(&tail[key..]).ok()?))?;
        let start = key + tail[key..].iter().position(u8::is_ascii_digit)?;
        let length = tail[start..].iter().position(|byte| !byte.is_ascii_digit())?;
        Some((schema, start..start + length))
    })
}

#[cfg(test)]
mod tests {
    use super::find_number;

    #[test]
    fn only_the_number_at_the_top_level_is_found() {
        let text =
            br#"1}], "schema_version" : 23, "z": {"schema_version": 7}, "y": "\"schema_version\""}"#;
        let (schema, place) = find_number(text).unwrap();
        assert_eq!((schema, &text[place]), (23, &b"23"[..]));
        assert_eq!(find_number(br#""z": {"schema_version": 7}}"#), None);
    }
}
