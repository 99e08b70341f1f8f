//! Any bytes are refused, or are a run that survives a rewrite and can be compared.
//!
//! A NUL divides the input into a run and its baseline.

#![no_main]

use std::sync::Arc;

use digline::compare::compare;
use digline::document::{Disclosure, Run};
use digline::json::compact;

fn read(bytes: &[u8]) -> Option<Arc<Run>> {
    let run = Run::from_bytes(bytes).ok()?;
    let written = |run: &Run| {
        let mut text = Vec::new();
        run.write(&mut text).unwrap();
        text
    };
    let text = written(&run);
    assert_eq!(written(&Run::from_bytes(&text).unwrap()), text);
    run.redact(&Disclosure::default()).unwrap().validated().unwrap();
    Some(Arc::new(run))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut sides = bytes.splitn(2, |&byte| byte == 0).map(read);
    let Some(Some(run)) = sides.next() else { return };
    let baseline = sides.next().flatten().unwrap_or_else(|| run.clone());
    let Ok(comparison) = compare(run, baseline) else { return };
    let rows = Vec::from_iter(0..comparison.deltas().len());
    compact(&(comparison.details(&rows), comparison.worst_first(), comparison.shape()));
    compact(&(comparison.summary(), &comparison.paired));
});
