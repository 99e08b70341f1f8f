//! What lists and pages show of a large run: its header, a few cards of each section, and every
//! score in bins.

mod cards;
mod header;
mod movements;
mod scores;
mod sections;

pub use cards::{cards, index};
pub use header::Header;
pub use movements::movements;
pub use scores::check_scores;
pub use sections::{CaseList, Selection, Subject};
