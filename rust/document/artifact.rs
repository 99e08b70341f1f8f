//! A file under test, as a run recorded it.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::error::{Result, ensure};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, expecting = "an artifact object")]
pub struct Artifact {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub withheld: bool,
    #[serde(flatten, skip_serializing)]
    pub(super) _unknown: (),
}

impl Artifact {
    pub fn validate(&self) -> Result<()> {
        ensure!(!self.withheld || self.text.is_none(), "a withheld artifact holds its text");
        ensure!(
            self.withheld || self.sha.as_ref().is_some_and(|sha| !sha.is_empty()),
            "sha is missing or empty"
        );
        Ok(())
    }

    /// The same bytes, or the same text checked out with other line endings.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let unix = |text: &str| text.replace("\r\n", "\n");
        self.sha == other.sha
            || matches!((&self.text, &other.text), (Some(a), Some(b)) if a != b && unix(a) == unix(b))
    }

    /// Whether a key points out of the project, or into its `.git` or `.digline`.
    pub fn is_forbidden(key: &str) -> bool {
        let drive = matches!(key.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
        let private = |segment: &str| {
            ["..", ".git", ".digline"].iter().any(|name| segment.eq_ignore_ascii_case(name))
        };
        drive || key.starts_with(['/', '\\']) || key.split(['/', '\\']).any(private)
    }
}
