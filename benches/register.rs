//! Validating and reading a register of 100,000 lines.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use digline::register::{Outcome, Register, validate};
use serde_json::json;

const LINES: usize = 100_000;
const HASH: &str = "de85f5a384a0057a";

/// Twenty decisions a reference.
fn register() -> String {
    let time = |n: usize| format!("2026-03-02T09:14:22.{n:06}+00:00");
    let key = |n: usize| format!("2026-03-02T09-14-22-{n:06}-00-00-{HASH}");
    let line = |n: usize| {
        let (reference, regressed) = (n - n % 20, n as i64 % 3);
        let entry = json!({
            "baseline": {"config_hash": HASH, "key": key(reference), "promoted_at": time(reference)},
            "digline_version": "0.1.0", "disposition": "rejected", "exit_code": regressed.min(1),
            "outcome": Outcome { regressed, unchanged: 1200, ..Outcome::default() },
            "recorded_at": time(n), "register_version": 1,
            "run": {
                "config_hash": HASH, "created_at": time(n), "digline_version": "0.1.0",
                "environment": "staging", "key": key(n), "rejudged": false,
            },
        });
        format!("{entry}\n")
    };
    (0..LINES).map(line).collect()
}

fn benches(criterion: &mut Criterion) {
    let written = register();
    let respelt = written.replace(",\"", ", \"");
    let mut group = criterion.benchmark_group("register");
    group.sample_size(10).throughput(Throughput::Elements(LINES as u64));
    group.bench_function("validate", |timer| {
        timer.iter(|| validate(black_box(written.as_bytes())).unwrap());
    });
    group.bench_function("validate, spelt otherwise", |timer| {
        timer.iter(|| validate(black_box(respelt.as_bytes())).unwrap());
    });
    group.bench_function("read", |timer| {
        timer.iter(|| Register::read(black_box(written.as_bytes())).unwrap());
    });
    group.finish();
}

criterion_group!(all, benches);
criterion_main!(all);
