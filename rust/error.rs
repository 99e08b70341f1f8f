//! The core's error type, and the `ensure!` macro.

use std::fmt::Display;
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `place` is a JSON path, or empty for the document as a whole.
    #[error("{place}{}{fault}", if place.is_empty() { "" } else { ": " })]
    Malformed { place: String, fault: String },
    #[error("schema_version is {found}, and this release reads {oldest} to {newest}")]
    Schema { found: i64, oldest: i64, newest: i64 },
    #[error("the run belongs to tenant {run:?} and the baseline to {baseline:?}")]
    DifferentTenants { run: String, baseline: String },
    #[error("only the {projected} is projected: project both or neither")]
    DifferentRegimes { projected: &'static str },
    #[error("cannot project: {0}")]
    Projection(String),
    #[error("these artifacts lie outside the project, or in .git or .digline: {0:?}")]
    ForbiddenArtifacts(Vec<String>),
    #[error("{0}")]
    Register(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub fn malformed(fault: impl Display) -> Self {
        Self::Malformed { place: String::new(), fault: fault.to_string() }
    }

    /// Says which member of its parent the fault lies in.
    #[must_use]
    pub fn within(self, member: impl Display) -> Self {
        match self {
            Self::Malformed { place, fault } => {
                let dot = if place.is_empty() { "" } else { "." };
                Self::Malformed { place: format!("{member}{dot}{place}"), fault }
            }
            other => other,
        }
    }
}

/// Returns [`Error::Malformed`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($fault:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::malformed(format_args!($($fault)+)));
        }
    };
}
pub(crate) use ensure;
