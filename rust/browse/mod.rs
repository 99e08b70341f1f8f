//! What a page shows of a large run: a few rows of each section, and every score in bins.

mod movements;
mod sections;

pub use movements::movements;
pub use sections::{Selection, comparison_sections, difference_sections, run_sections};
