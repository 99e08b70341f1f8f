//! What a run records of its sources and cases, and what follows from that.

use super::*;
use crate::digest::Digest;
use crate::document::{DeclaredCase, DeclaredCases};

/// Each case is its id, the digest of its input and that of its expectation.
fn suite(cases: &[(&str, u64, u64)]) -> DeclaredCases {
    let declare = |&(id, input, expected): &(&str, u64, u64)| DeclaredCase {
        id: id.into(),
        input: Digest(input),
        expected: Some(Digest(expected)),
        group: Some("billing".into()),
        label: None,
        suspended: false,
    };
    DeclaredCases(cases.iter().map(declare).collect())
}

fn measured(suite: &DeclaredCases, cases: impl Serialize, more: Value) -> Arc<Run> {
    Arc::new(suite.recorded_in(&run(cases, more), None))
}

fn passing(ids: &str) -> Vec<Value> {
    ids.split(' ').map(|id| plain(id, 1.0)).collect()
}

fn listed(names: &[&str]) -> Value {
    json!({"count": names.len(), "first": names})
}

#[test]
fn a_case_is_edited_if_its_digest_is_known_and_differs() {
    let then =
        suite(&[("a", 1, 2), ("b", 1, 2), ("c", 1, 2), ("d", 1, 2), ("e", 1, 2), ("f", 1, 2)]);
    let run = measured(
        &then,
        [passing("a b c d old gone"), vec![suspended("e"), suspended("f")]].concat(),
        json!({}),
    );
    let mut now = suite(&[
        ("a", 1, 2),
        ("b", 4, 2),
        ("c", 1, 4),
        ("d", 4, 2),
        ("e", 4, 2),
        ("f", 4, 2),
        ("old", 4, 2),
        ("new", 1, 2),
    ]);
    (now.0[3].suspended, now.0[4].suspended) = (true, true);
    assert_eq!(
        json!(now.changes(&run)),
        json!({"edited": ["b", "c", "d", "f"], "undeclared": ["gone"]})
    );
    assert_eq!(run.results[0].group.as_deref(), Some("billing"));
    assert_ne!(suite(&[("a", 1, 2)]).digest(), suite(&[("a", 1, 4)]).digest());
}

#[test]
fn the_first_run_that_measured_a_case_as_it_is_says_whether_it_is_reused() {
    let ids = ["same", "edited", "errored", "empty", "canary", "other sources", "new"];
    let (now, mut then) = (suite(&ids.map(|id| (id, 1, 2))), suite(&ids.map(|id| (id, 1, 2))));
    let older = measured(&now, Vec::from_iter(ids[..6].iter().map(|id| plain(id, 1.0))), json!({}));
    then.0[1].input = Digest(4);
    let cases = [
        plain("edited", 1.0),
        plain("same", 0.0),
        case("errored", [scored(1.0), scored(())]),
        case("empty", [(); 0]),
        canary("canary", 1.0),
        plain("other sources", 1.0),
    ];
    let latest = measured(&then, cases, json!({"sources": {"only_cases": ids[..5]}}));
    assert_eq!(
        json!(now.reusable(&[&latest, &older])),
        json!([[0, 1], [1, 1], null, null, null, [1, 5], null])
    );
}

#[test]
fn a_replay_has_the_inputs_then_and_the_expectations_now() {
    let cases = [plain("a", 1.0), suspended("b"), calibration("c", 0.5)];
    let all = |input, expected| suite(&["a", "b", "c"].map(|id| (id, input, expected)));
    let source = measured(&all(1, 2), &cases, json!({}));
    let replay = all(8, 4).recorded_in(&run(&cases, json!({})), Some(&source));
    assert_eq!(all(8, 4).changes(&replay).edited, ["a"]);
    assert_eq!(all(1, 4).changes(&replay).edited, ["b", "c"]);
}

#[test]
fn a_case_from_a_run_for_a_baseline_remembers_it() {
    let made = |day, for_baseline| {
        run(passing(day), json!({"created_at": day, "adaptive": {"for_baseline": for_baseline}}))
    };
    let (new, sampled, ordinary) = (made("3", true), made("2", true), made("1", false));
    let merged = new.with_cases(&[&new, &sampled, &ordinary], &[(2, 0), (1, 0), (0, 0)]).unwrap();
    assert_eq!(
        columns(&json!(merged.results), "case_id carried_from"),
        json!([["1", null], ["2", sampled.key()], ["3", null]])
    );
    assert!(new.with_cases(&[&new], &[(0, 1)]).is_none());
}

#[test]
fn a_baseline_says_only_whether_it_depended_on_ignored_data() {
    let promoted = |path: &str, digest| {
        let sources = json!({"ignored": {path: digest}, "target": "/home/app.py:ask", "case_files": {"a.csv": "1"}});
        let baseline =
            run(passing("a"), json!({"sources": sources})).promoted("now", false).unwrap();
        pick(&json!(baseline.sources), "ignored_data ignored case_files target")
    };
    assert_eq!(promoted("data/index.db", "1"), json!([true, null, null, "app.py:ask"]));
    for (path, digest) in [
        ("index.db", "missing"),
        ("a/.env", "1"),
        ("a/.env.local", "1"),
        ("a/_version.py", "1"),
        ("/opt/lib.py", "1"),
    ] {
        assert_eq!(promoted(path, digest)[0], Value::Null, "{path}");
    }
}

#[test]
fn an_edited_expectation_pairs_with_nothing_and_an_edited_input_is_only_named() {
    let then = suite(&["a", "b", "c", "d", "e"].map(|id| (id, 1, 2)));
    let now =
        suite(&[("a", 1, 2), ("b", 4, 2), ("c", 1, 4), ("d", 1, 4), ("e", 1, 4), ("old", 1, 4)]);
    let before =
        measured(&then, [passing("a b c d old"), vec![suspended("e")]].concat(), json!({}));
    let now = measured(&now, [passing("a b c e old"), vec![suspended("d")]].concat(), json!({}));
    let comparison = compare(now, before).unwrap();
    assert_eq!(
        pick(&json!(comparison.changes.provenance), "cases_edited expectations_edited"),
        json!([listed(&["b", "c"]), listed(&["c"])])
    );
    assert_eq!(causes(&comparison), ["unpaired"]);
    assert_eq!(
        pick(&json!(comparison.tally), "unpaired edited added removed"),
        json!([1, {}, 1, 0])
    );
}

#[test]
fn a_variable_that_both_sides_read_is_an_expectation() {
    let reading = |name: &str, digit: &str| {
        [with(plain("a", 1.0), json!({"variable_digests": {name: digit.repeat(16)}}))]
    };
    let unpaired = |now| of_cases(now, reading("city", "1")).tally.unpaired;
    assert_eq!(
        [reading("city", "1"), reading("city", "2"), reading("town", "2")].map(unpaired),
        [0, 1, 0]
    );
}

#[test]
fn under_a_redacted_baseline_one_edited_expectation_unpairs_every_case() {
    let expecting =
        |expected| measured(&suite(&[("a", 1, 2), ("b", 8, expected)]), passing("a b"), json!({}));
    let source = expecting(2);
    let baseline =
        Arc::new(run(passing("a b"), json!({})).with_checksums(|id| source.results.get_by_id(id)));
    for (expected, unpaired) in [(2, 0), (4, 2)] {
        let comparison = compare(expecting(expected), Arc::clone(&baseline)).unwrap();
        assert_eq!(comparison.tally.unpaired, unpaired);
        assert_eq!(comparison.changes.provenance.unknown_expectation_edited, unpaired > 0);
    }
}

#[test]
fn changed_sources_are_named_but_for_those_that_a_trial_did_not_read() {
    let before = json!({"sources": {"files": {"a": "1", "b": "1", "c": "1"}, "env": {"X": "1"}, "tracked": "1"}});
    let changed = |trial, tracked| {
        let sources =
            json!({"files": {"a": "1", "b": "2", "d": "1"}, "env": {"X": "2"}, "tracked": tracked});
        let comparison = of_headers(json!({"sources": sources, "trial": trial}), before.clone());
        pick(&json!(comparison.changes.provenance), "sources_changed tracked_files_changed")
    };
    assert_eq!(changed(false, "1"), json!([listed(&["b", "c", "d", "$X"]), false]));
    assert_eq!(changed(true, "2"), json!([listed(&["b", "d", "$X"]), true]));
}

#[test]
fn a_trial_is_compared_with_its_own_cases_and_no_totals() {
    let totals = with(super::paired::gate(json!({})), json!({"aggregate": [scored(1.0)]}));
    let trial = run([plain("b", 0.9)], json!({"trial": true}));
    let comparison = compare(trial, run(passing("a b"), totals)).unwrap();
    assert_eq!(columns(&details(&comparison), "case_id outcome"), json!([["b", "regressed"]]));
    assert!(comparison.baseline.gates.is_empty());
}
