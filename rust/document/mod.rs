//! Runs and baselines: one schema, written once, as the structs of this module.
//!
//! serde checks presence and types; each struct's `validate` checks the rest. Every struct ends
//! in a flattened `_unknown: ()`, which makes serde take only an object for it and parse the
//! keys that it ignores, so that the limit on nesting holds there too.
//!
//! A byte order mark, CRLF, another indentation or key order, and unknown keys (but in a step, a
//! review or an exclusion) change nothing. Anything else that digline would not have written is
//! refused, such as a repeated key or case id, `NaN`, or a `status` that contradicts its score.

mod answer_file;
mod answers;
mod artifact;
mod case;
mod config;
mod expectations;
mod gate;
mod health;
mod lineage;
mod metadata;
mod migrate;
mod project;
mod provenance;
mod redact;
mod response;
mod review;
mod rewrite;
mod run;
mod schema;
mod usage;
mod verdict;
mod write;

pub use answer_file::AnswerFile;
pub use answers::{BaselineAnswers, PromotedFrom};
pub use artifact::Artifact;
pub use case::{Band, Case, Cases, ErrorKind, Reviewed};
pub use config::{Config, PROMPT_DIGESTS};
pub use expectations::Expectations;
pub use gate::{Adaptive, Gate};
pub use health::{Declared, Health, Listed, OutOfBand, Place};
pub use lineage::Lineage;
pub use metadata::Metadata;
pub use migrate::OLDEST_SCHEMA;
pub use project::{NameKind, is_token};
pub use provenance::{DeclaredCase, DeclaredCases, Label, Pick, Sources};
pub use redact::Disclosure;
pub use response::{Actor, Response, Step, ToolCall};
pub use review::{Agreement, Contradiction, Direction, Uncertain};
pub use rewrite::migrated;
pub use run::{Exclusion, Run, run_key};
pub use schema::{NEWEST_SCHEMA, SCHEMA, schema_of_file};
pub use usage::{PerAnswer, Tokens, Totals, Usage};
pub use verdict::{
    Num, Origin, Status, Verdict, check_samples, check_score, check_status, check_threshold,
    split_group,
};

/// Whether it could be a document at all, valid or not.
pub fn is_json_object(bytes: &[u8]) -> bool {
    crate::json::decode(bytes).ok().and_then(migrate::schema_of).is_some()
}

/// For `skip_serializing_if`.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
