//! What digline stores, and what is decided from it.
//!
//! Each module uses only those listed below it. Nothing here reads a clock, writes a file or
//! words a sentence for a report: that is the Python package's share.

#[cfg(feature = "python")]
mod python;

pub mod history;

pub mod browse;
pub mod explain;

pub mod register;

pub mod compare;

pub mod document;

pub mod digest;
pub mod error;
pub mod json;
pub mod memory;
pub mod number;
pub mod parallel;
