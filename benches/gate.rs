//! Parsing, comparing and writing 100,000 checks.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use digline::compare::{Context, compare, verdict};
use digline::document::Run;
use serde_json::{Value, json};

const CASES: usize = 25_000;
const CHECKS: usize = 4;

/// A stored document in which `seed` moves each score by up to two hundredths.
fn document(seed: usize) -> Vec<u8> {
    let verdict = |case: usize, check: usize| {
        let score = (75 + case * 7 % 20 + (case + check) * seed % 3) as f64 / 100.0;
        json!({
            "assertion": format!("check-{check}"), "assertion_id": format!("{check:016x}"),
            "metadata": if check.is_multiple_of(2) { json!({}) } else { json!({"length": case % 997, "unit": "characters"}) },
            "reason": format!("Answers ticket {case} directly, and names the next step."),
            "score": score, "status": "pass", "threshold": 0.7, "tolerance": 0.01,
        })
    };
    let case = |case: usize| {
        let verdicts: Value = (0..CHECKS).map(|check| verdict(case, check)).collect();
        json!({"case_id": format!("{}-ticket-{case}", case * 31 % 101), "suspended": false, "verdicts": verdicts})
    };
    let run = json!({
        "schema_version": 21, "tenant": "acme", "environment": "staging", "suite": "support",
        "config_hash": "0123456789abcdef", "created_at": "2026-03-02T09:14:22+00:00",
        "redacted": false, "projected": false, "target_config": {}, "judge_config": {},
        "results": (0..CASES).map(case).collect::<Value>(),
    });
    serde_json::to_vec_pretty(&run).unwrap()
}

fn gate(criterion: &mut Criterion) {
    let texts = [document(1), document(0)];
    let [run, baseline] = texts.each_ref().map(|text| Arc::new(Run::from_bytes(text).unwrap()));
    let mut group = criterion.benchmark_group("100k");
    group.sample_size(20).throughput(Throughput::Bytes(texts[0].len() as u64));
    group
        .bench_function("parse", |bench| bench.iter_with_large_drop(|| Run::from_bytes(&texts[0])));
    let mut out = Vec::new();
    group.bench_function("write", |bench| {
        bench.iter(|| {
            out.clear();
            run.write(&mut out)
        });
    });
    group.throughput(Throughput::Elements((CASES * CHECKS) as u64));
    group.bench_function("compare", |bench| {
        bench.iter(|| {
            let comparison = compare(run.clone(), baseline.clone()).unwrap();
            black_box(verdict(&run, Some(&comparison), Context::default()));
        });
    });
}

criterion_group!(benches, gate);
criterion_main!(benches);
