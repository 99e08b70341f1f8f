//! `digline._native`: conversions only. `python/digline/_native.pyi` documents each export.
//!
//! Small structured answers cross as JSON text, which keeps their shape in one serde struct.

mod browse;
mod comparison;
mod convert;
mod difference;
mod document;
mod exceptions;
mod exit_code;
mod findings;
mod header;
mod history;
mod maintenance;
mod provenance;
mod reask;
mod register;
mod validators;

use pyo3::prelude::*;

use crate::memory::ExitOnFailure;

// A document is a few hundred thousand small allocations, on several threads.
#[global_allocator]
static ALLOCATOR: ExitOnFailure<mimalloc::MiMalloc> = ExitOnFailure(mimalloc::MiMalloc);

#[pyfunction]
fn release_memory() {
    mimalloc::collect(true);
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::browse::{CaseList, check_scores, movements};
    #[pymodule_export]
    use super::comparison::{Comparison, compare_documents};
    #[pymodule_export]
    use super::convert::{ascii_json, flat_canonical, visible_json};
    #[pymodule_export]
    use super::difference::Difference;
    #[pymodule_export]
    use super::document::{AnswerFile, Document, ParsedCase, read_runs, run_key, same_artifact};
    #[pymodule_export]
    use super::exit_code::verdict;
    #[pymodule_export]
    use super::findings::Findings;
    #[pymodule_export]
    use super::header::{Header, read_headers};
    #[pymodule_export]
    use super::history::History;
    #[pymodule_export]
    use super::maintenance::{migrate, read_lineages, schema_of_file};
    #[pymodule_export]
    use super::provenance::{DeclaredCases, file_digests, short_sha256, value_digest};
    #[pymodule_export]
    use super::reask::{Reasker, estimate_reasks};
    #[pymodule_export]
    use super::register::{Register, check_register, register_line};
    #[pymodule_export]
    use super::release_memory;
    #[pymodule_export]
    use super::validators::{
        check_record, check_score, check_threshold, check_verdict, is_token, round6,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const DEBUG_BUILD: bool = cfg!(debug_assertions);
    #[pymodule_export]
    const SCHEMA: i64 = crate::document::SCHEMA;
    #[pymodule_export]
    const NEWEST_SCHEMA: i64 = crate::document::NEWEST_SCHEMA;
    #[pymodule_export]
    const MAX_DEPTH: usize = crate::json::MAX_DEPTH;
}
