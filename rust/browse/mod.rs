//! What lists and pages show of a large run: its header, a few rows of each section, and every
//! score in bins.

mod header;
mod movements;
mod scores;
mod sections;

pub use header::Header;
pub use movements::movements;
pub use scores::check_scores;
pub use sections::{Selection, comparison_sections, difference_sections, run_sections};
