//! A run's header: everything but its cases, for when many runs are read.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::scores::{CheckScores, check_scores};
use crate::compare::{Cause, Context, verdict};
use crate::document::{Cases, Run, is_json_object};
use crate::error::{Error, Result};
use crate::json;

#[derive(Debug)]
pub struct Header {
    /// With no `results`.
    pub run: Arc<Run>,
    pub case_count: usize,
    /// Why the run is not green, whatever it is compared with.
    pub causes: Vec<Cause>,
    /// Equal, within one process, for runs with the same case ids in the same roles.
    pub population: u64,
    pub scores: Vec<CheckScores>,
}

impl Header {
    /// Validates the whole document. A file that is not even a JSON object is an [`Error::Io`].
    pub fn read(path: &Path) -> Result<Self> {
        let large = Run::read_large(path).map(Self::from);
        large.map_or_else(|| json::with_file(path, Self::from_bytes), Ok)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Run::from_bytes(bytes).map(Self::from).map_err(|error| {
            if is_json_object(bytes) {
                error
            } else {
                Error::Io(io::Error::other(error.to_string()))
            }
        })
    }
}

impl From<Run> for Header {
    fn from(mut run: Run) -> Self {
        let causes = verdict(&run, None, Context::default()).causes;
        let scores = check_scores(&run);
        let cases = std::mem::take(&mut run.results);
        Self {
            run: Arc::new(run),
            case_count: cases.len(),
            causes,
            population: population(&cases),
            scores,
        }
    }
}

fn population(cases: &Cases) -> u64 {
    let mut digest = DefaultHasher::new();
    for case in cases.by_id().iter().map(|&at| &cases[at]) {
        let role = (case.canary, case.calibration.is_some(), case.reviewed.is_some());
        (&case.case_id, case.suspended, role).hash(&mut digest);
    }
    digest.finish()
}
