//! A run's header: everything but its cases, for when many runs are read.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::scores::{CheckScores, check_scores};
use crate::compare::{Cause, Context, compare, exit_code, verdict};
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
    /// Against the baseline that it was read with, or else alone.
    pub exit_code: u8,
    /// Equal, within one process, for runs with the same case ids in the same roles.
    pub population: u64,
    pub scores: Vec<CheckScores>,
}

impl Header {
    /// Validates the whole document. A file that is not even a JSON object is an [`Error::Io`].
    pub fn read(path: &Path, baseline: Option<&Arc<Run>>, context: Context) -> Result<Self> {
        let large = Run::read_large_without_answers(path);
        let run = large.map_or_else(|| json::with_file(path, Self::run_in), Ok)?;
        Ok(Self::new(run, baseline, context))
    }

    fn run_in(bytes: &[u8]) -> Result<Run> {
        Run::from_bytes(bytes).map_err(|error| {
            if is_json_object(bytes) {
                error
            } else {
                Error::Io(io::Error::other(error.to_string()))
            }
        })
    }

    fn new(mut run: Run, baseline: Option<&Arc<Run>>, context: Context) -> Self {
        let causes = verdict(&run, None, Context::default()).causes;
        let exit_code = match baseline.map(|side| compare(Arc::new(run.clone()), side.clone())) {
            Some(Ok(comparison)) => verdict(&run, Some(&comparison), context).exit_code,
            Some(Err(_)) => 2,
            None => exit_code(&causes),
        };
        let scores = check_scores(&run);
        let cases = std::mem::take(&mut run.results);
        Self {
            run: Arc::new(run),
            case_count: cases.len(),
            causes,
            exit_code,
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
