//! The overview's lines, and the order of the worst cases.

use super::adaptive::{adaptive, cases, grouped, reasked, sampled};
use super::paired::gate;
use super::*;

fn named(name: &str, score: impl Serialize) -> Value {
    verdict(score, json!({"assertion": name, "assertion_id": name}))
}

fn edited(name: &str, score: f64) -> Value {
    with(named(name, score), json!({"assertion_id": format!("{name} again")}))
}

fn lines(comparison: &Comparison, list: &str, keys: &str) -> Value {
    columns(&json!(comparison.overview())[list], keys)
}

#[test]
fn each_check_has_one_line_and_the_most_serious_come_first() {
    let pairs = [
        ("same", 0.9, Some(0.9)),
        ("better", 0.6, Some(0.7)),
        ("much better", 0.6, Some(0.9)),
        ("errored", 0.9, None),
        ("slipped", 0.9, Some(0.8)),
        ("worse", 0.9, Some(0.6)),
    ];
    let mut before = Vec::from_iter(pairs.map(|(name, score, _)| named(name, score)));
    let mut now = Vec::from_iter(pairs.map(|(name, _, score)| named(name, score)));
    before.extend([named("removed", 0.9), named("edited", 0.9), edited("reverted", 0.7)]);
    now.extend([named("new", 0.8), edited("edited", 0.6), named("reverted", 0.8)]);
    let comparison =
        of_cases([case("a", &now), case("b", &now)], [case("a", &before), case("b", &before)]);
    assert_eq!(
        lines(&comparison, "checks", "check status cases before after change worse better errored"),
        json!([
            ["worse", "worse", 2, 0.9, 0.6, -0.3, 2, 0, 0],
            ["slipped", "worse", 2, 0.9, 0.8, -0.1, 2, 0, 0],
            ["errored", "errored", 0, 0.9, null, null, 0, 0, 2],
            ["edited", "edited", 0, 0.9, 0.6, null, 0, 0, 0],
            ["reverted", "edited", 0, 0.7, 0.8, null, 0, 0, 0],
            ["removed", "removed", 0, 0.9, null, null, 0, 0, 0],
            ["new", "new", 0, null, 0.8, null, 0, 0, 0],
            ["much better", "better", 2, 0.6, 0.9, 0.3, 0, 2, 0],
            ["better", "better", 2, 0.6, 0.7, 0.1, 0, 2, 0],
            ["same", "same", 2, 0.9, 0.9, 0.0, 0, 0, 0],
        ])
    );
}

#[test]
fn a_line_is_of_ordinary_cases_and_takes_each_once() {
    let side =
        |score| [case("a", [scored(0.9), scored(score)]), canary("c", score), plain("d", 0.9)];
    let before = [vec![plain("0 gone", 0.5)], side(0.9).to_vec()].concat();
    let keys = "status cases before worse";
    assert_eq!(lines(&of_cases(side(0.6), before), "checks", keys), json!([["same", 2, 0.9, 0]]));
    let suspension = of_cases([suspended("a")], [plain("a", 0.9)]);
    assert_eq!(lines(&suspension, "checks", keys), json!([["same", 0, 0.9, 0]]));
}

#[test]
fn aggregates_have_lines_too_and_the_gate_leads_their_rows() {
    let counted = |score, considered| {
        let metadata = json!({"considered": considered, "errored_excluded": 9 - considered});
        with(named("f1", score), json!({"metadata": metadata}))
    };
    let side = |score, considered| {
        let steady = [named("recall[group=b]", 0.9), named("precision", 0.9)];
        let moving =
            [named("recall", score), named("recall[group=a]", score), counted(score, considered)];
        let aggregates = json!({"aggregate": ([&steady[..], &moving].concat())});
        run(cases("a", 9, &scored(score)), with(gate(json!({})), aggregates))
    };
    let comparison = compare(side(0.8, 8), side(0.9, 9)).unwrap();
    assert_eq!(
        lines(&comparison, "checks", "check scope status cases worse"),
        json!([
            ["quality", "case", "worse", 9, 9],
            ["recall", "run", "worse", 0, 1],
            ["f1", "run", "incomparable", 0, 0],
            ["precision", "run", "same", 0, 0],
        ])
    );
    assert_eq!(
        lines(&comparison, "groups", "check group status"),
        json!([["recall", "a", "worse"]])
    );
    assert_eq!(json!(comparison.overview())["run_rows"], json!([11, 12, 13, 9]));
    let edit = of_headers(
        json!({"aggregate": [edited("f1", 0.9)]}),
        json!({"aggregate": [named("f1", 0.9)]}),
    );
    assert_eq!(json!(edit.overview())["run_rows"], json!([]));
}

#[test]
fn a_group_has_a_line_if_it_moved_and_is_not_the_whole_check() {
    let side = |[a, b]: [f64; 2]| {
        let watching = with(canary("w", a), json!({"group": "a"}));
        let twice = with(case("t", [scored(0.8), scored(a)]), json!({"group": "c"}));
        [grouped("a", 2, &scored(a)), grouped("b", 1, &scored(b)), vec![watching, twice]].concat()
    };
    let groups =
        |now| lines(&of_cases(side(now), side([0.8; 2])), "groups", "group cases worse better");
    assert_eq!(groups([0.9, 0.6]), json!([["b", 1, 1, 0], ["a", 2, 0, 2]]));
    assert_eq!(groups([0.8, 0.9]), json!([["b", 1, 0, 1]]));
    let whole = of_cases(grouped("a", 2, &scored(0.6)), grouped("a", 2, &scored(0.9)));
    assert_eq!(lines(&whole, "groups", "group"), json!([]));
}

#[test]
fn where_a_gate_found_a_shift_its_excused_cases_count_by_their_direction() {
    let shifted = |most, count| {
        let side = |[most, up, down]: [f64; 3]| {
            let others = vec![plain("down", down), plain("steady", 0.8), plain("up", up)];
            run([cases("a", count, &scored(most)), others].concat(), gate(json!({})))
        };
        let comparison = compare(side([most, 0.81, 0.79]), side([0.8; 3])).unwrap();
        json!([
            lines(&comparison, "checks", "status worse better")[0],
            comparison.worst_cases().len()
        ])
    };
    assert_eq!(shifted(0.7, 12), json!([["worse", 13, 1], 13]));
    assert_eq!(shifted(0.9, 12), json!([["better", 0, 13], 0]));
    assert_eq!(shifted(0.8, 12), json!([["same", 0, 0], 0]));
}

#[test]
fn a_slices_shift_counts_its_own_cases_and_a_confirmed_case_comes_before_them() {
    let (cleared, before) = (reasked(0.85, [0.9]), sampled(&[0.9; 5]));
    let side = |fell: &Value, broke: &Value, steady: &Value| {
        [grouped("a", 4, fell), cases("b", 1, fell), cases("c", 1, broke), cases("s", 40, steady)]
            .concat()
    };
    let now = side(&cleared, &reasked(0.89, [0.89; 20]), &scored(0.9));
    let comparison = adaptive(now, side(&before, &before, &before));
    assert_eq!(lines(&comparison, "groups", "group worse"), json!([["a", 4]]));
    assert_eq!(
        columns(&json!(comparison.worst_cases()), "case_id"),
        json!([["c00"], ["a00"], ["a01"], ["a02"], ["a03"]])
    );
}

#[test]
fn the_worst_cases_go_by_their_most_serious_row_and_then_by_their_falls() {
    let two = |id, x: Option<f64>, y: f64| case(id, [named("x", x), named("y", y)]);
    let before = ["a", "b", "c", "d", "e"].map(|id| two(id, Some(0.9), 0.9));
    let now = [
        two("a", None, 0.9),
        two("b", Some(0.7), 1.0),
        two("c", Some(0.8), 0.7),
        two("d", Some(0.9), 0.9),
        case("e", [edited("x", 0.1), named("y", 0.9)]),
    ];
    let comparison = of_cases(now, before);
    let worst = json!(comparison.worst_cases());
    assert_eq!(columns(&worst, "case_id rows"), json!([["c", [5, 4]], ["b", [2]], ["a", [0]]]));
    assert_eq!(json!(comparison.overview())["worst"], json!({"count": 3, "first": worst}));
}

#[test]
fn fifty_cases_are_listed_and_all_are_counted() {
    for count in [50, 51, 60] {
        let now = [cases("a", count - 1, &scored(0.8)), vec![plain("z", 0.6)]].concat();
        let before = [cases("a", count - 1, &scored(0.9)), vec![plain("z", 0.9)]].concat();
        let worst = &json!(of_cases(now, before).overview())["worst"];
        let first = worst["first"].as_array().unwrap();
        assert_eq!(
            json!([worst["count"], first.len(), first[0]["case_id"]]),
            json!([count, 50, "z"])
        );
    }
}

#[test]
fn checks_of_one_name_are_numbered() {
    let ids = ["z", "b", "c"].map(|id| verdict(1.0, json!({"assertion_id": id})));
    let cases = [case("a", &ids), case("b", &ids)];
    let comparison = of_cases(&cases, &cases);
    assert_eq!(
        json!(comparison.overview())["names"],
        json!({"b": "quality[2]", "c": "quality[3]"})
    );
    assert_eq!(
        columns(&json!(comparison.mean_differences()), "check"),
        json!([["quality[2]"], ["quality[3]"], ["quality"]])
    );
}

#[test]
fn checks_of_one_name_keep_their_lines_unless_one_replaced_the_other() {
    let side = |score: Option<f64>| [case("a", [named("x", score), edited("x", 0.9)])];
    let added = of_cases(
        [case("a", [named("x", 0.9)]), plain("b", 0.9)],
        [case("c", [edited("x", 0.9)]), plain("b", 0.9)],
    );
    assert_eq!(lines(&added, "checks", "status"), json!([["removed"], ["new"], ["same"]]));
    let comparison = of_cases(side(None), side(Some(0.9)));
    assert_eq!(lines(&comparison, "checks", "status"), json!([["errored"], ["same"]]));
}

#[test]
fn a_gate_that_excuses_nothing_leaves_the_cases_their_own_outcomes() {
    let side = |score, more| run(cases("a", 9, &verdict(score, json!({"tolerance": 0.2}))), more);
    let comparison = compare(side(0.8, gate(json!({}))), side(0.9, json!({}))).unwrap();
    assert!(comparison.is_worse());
    assert_eq!(lines(&comparison, "checks", "worse change"), json!([[0, -0.1]]));
}

#[test]
fn under_a_shift_a_group_that_moved_both_ways_and_held_has_no_line() {
    let has_line = |scores: &[f64], more: Value| {
        let side = |scores: &[f64], others| {
            let of_group = scores
                .iter()
                .enumerate()
                .map(|(at, score)| with(plain(&format!("a{at}"), score), json!({"group": "a"})));
            run([of_group.collect(), cases("s", 30, &scored(others))].concat(), more.clone())
        };
        let comparison = compare(side(scores, 0.7), side(&vec![0.8; scores.len()], 0.8)).unwrap();
        lines(&comparison, "groups", "group") == json!([["a"]])
    };
    assert!(!has_line(&[0.79, 0.81], gate(json!({}))));
    assert!(has_line(&[0.79, 0.81], json!({})));
    let shifted_itself = [&[0.79; 14][..], &[0.0, 0.81]].concat();
    for scores in [
        &[0.79, 0.8][..],
        &[0.7, 0.7, 0.7, 0.7, 0.81],
        &[0.9, 0.9, 0.9, 0.9, 0.79],
        &shifted_itself,
        // Their intervals end at 0.
        &[0.800001, 0.800001, 0.800001, 0.799999],
        &[0.799999, 0.799999, 0.799999, 0.800001],
    ] {
        assert!(has_line(scores, gate(json!({}))), "{scores:?}");
    }
}
