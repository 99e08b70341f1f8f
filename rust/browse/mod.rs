//! What a page shows of a large run: a few rows of each section, and every score in bins.

mod scores;
mod sections;

pub use scores::{check_scores, movements};
pub use sections::{Selection, comparison_sections, run_sections};
