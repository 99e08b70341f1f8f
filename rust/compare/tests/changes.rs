use super::*;

fn changes(now: Value, before: Value) -> Value {
    json!(of_headers(now, before).changes)
}

#[test]
fn artifacts_and_their_pins() {
    let file = |sha| json!({"sha": sha});
    let now = json!({
        "artifacts": {"edited": file("2"), "hidden": {"withheld": true}, "loose": file("2"), "new": file("1"), "same": file("1")},
        "pinned": ["edited", "hidden", "new", "same"],
    });
    let before = json!({
        "artifacts": {"dropped": file("1"), "edited": file("1"), "gone": file("1"), "loose": file("1"), "same": file("1")},
        "pinned": ["gone", "loose", "same"],
    });
    let found = changes(now.clone(), before.clone());
    assert_eq!(
        columns(&found["artifacts"], "outcome"),
        json!([["missing"], ["changed"], ["missing"], ["unknown"], ["changed"], ["new"], ["same"]])
    );
    assert_eq!(
        found["pins"],
        json!({"changed": ["edited"], "unchecked": ["hidden"], "unreferenced": ["new"], "withdrawn": ["gone", "loose"], "gone": ["gone"], "lost": true, "implicated": ["edited", "gone", "new"]})
    );
    assert_eq!(
        causes(&of_headers(now.clone(), before.clone())),
        ["pinned_drifted", "pinned_lost", "dropped"]
    );
    assert_eq!(found["artifacts_changed"], true);
    assert_eq!(changes(now.clone(), now.clone())["artifacts_changed"], false);
    assert_eq!(changes(now, json!({}))["pins"]["lost"], false);
    assert_eq!(changes(json!({}), before)["pins"]["lost"], false);
}

fn target(values: Value) -> Value {
    json!({"target_config": {"values": with(json!({"provider": "p", "model": "m"}), values)}})
}

#[test]
fn settings_are_equal_as_in_python() {
    for (now, before, outcome) in [
        (json!(1), json!(1.0), "same"),
        (json!(true), json!(1), "same"),
        (json!(-0.0), json!(false), "same"),
        (json!(null), json!(null), "same"),
        (json!("1"), json!(1), "changed"),
        (json!(1.25), json!(1), "changed"),
        (json!(9_007_199_254_740_993_i64), json!(9_007_199_254_740_992.0), "changed"),
    ] {
        let found = changes(target(json!({"a": now})), target(json!({"a": before})));
        assert_eq!(found["target"]["deltas"][0]["outcome"], outcome);
        assert_eq!(
            pick(&found["target"], "changed private_changed"),
            json!([outcome == "changed", []])
        );
    }
}

#[test]
fn private_settings_are_withheld_before_they_are_compared() {
    let behind = |host, model| target(json!({"base_url": host, "resolved_model": model}));
    let found = changes(behind("new", "m"), behind("old", "m"));
    assert_eq!(
        columns(&found["target"]["deltas"], "field outcome after withheld"),
        json!([
            ["base_url", "unknown", null, true],
            ["model", "same", "m", false],
            ["provider", "same", "p", false],
            ["resolved_model", "unknown", null, true]
        ])
    );
    assert_eq!(pick(&found["target"], "changed private_changed"), json!([false, ["base_url"]]));
    let open = |model| target(json!({"resolved_model": model}));
    assert_eq!(
        changes(open("m-2"), behind("old", "m-1"))["target"]["private_changed"],
        json!(["resolved_model"])
    );
    for (now, before, echoed) in [
        (open("m"), open("x"), true),
        (open("m-2"), open("m"), false),
        (open("m"), behind("h", "m"), false),
    ] {
        assert_eq!(changes(now, before)["target_echoed"], echoed);
    }
}

#[test]
fn judges_are_compared_by_identity_and_a_single_one_by_its_settings() {
    let one = || json!({"judge_config": {"identities": ["p/m"], "values": {"provider": "p", "model": "m"}}});
    let two = || json!({"judge_config": {"identities": ["p/m", "p/n"]}});
    let rows = |now, before| columns(&changes(now, before)["judge"]["deltas"], "field outcome");
    assert_eq!(rows(two(), one()), json!([["judge", "same"], ["judge", "new"]]));
    assert_eq!(rows(one(), two()), json!([["judge", "same"], ["judge", "missing"]]));
    assert_eq!(
        rows(one(), json!({})),
        json!([["judge", "unknown"], ["model", "unknown"], ["provider", "unknown"]])
    );
}

fn rules(comparison: &Comparison) -> Value {
    columns(&json!(comparison.changes.rules), "outcome field direction before after")
}

#[test]
fn each_field_of_a_rule_has_a_direction() {
    let strict = json!({"threshold": 0.7, "samples": vec![1.0; 5], "metadata": {"samples": 5}});
    let loose = json!({"tolerance": 0.1, "floor_standard_errors": 2});
    let side = |more: &Value| [case("a", [verdict(0.9, more.clone())])];
    assert_eq!(
        rules(&of_cases(side(&loose), side(&strict))),
        json!([
            ["changed", "threshold", "loosened", 0.7, 0.5],
            ["changed", "tolerance", "loosened", 0.0, 0.1],
            ["changed", "samples", "loosened", 5, 1],
            ["changed", "floor_standard_errors", "loosened", null, 2.0]
        ])
    );
    let back = of_cases(side(&strict), side(&loose));
    assert_eq!(columns(&json!(back.changes.rules), "direction"), json!(vec![["tightened"]; 4]));
    let aggregate = |more| json!({"aggregate": [verdict(0.9, more)]});
    let resampled = of_headers(
        aggregate(json!({"samples": vec![1.0; 5], "metadata": {"samples": 5}})),
        aggregate(json!({})),
    );
    assert_eq!(rules(&resampled), json!([["changed", "samples", "", 1, 5]]));
}

#[test]
fn a_field_that_verdicts_disagree_on_is_unknown() {
    let mixed = [
        plain("a", ()),
        case("b", [verdict((), json!({"threshold": 0.6, "floor_standard_errors": 1}))]),
    ];
    assert_eq!(
        rules(&of_cases(&mixed, [plain("a", 1.0)])),
        json!([
            ["unknown", "threshold", "", 0.5, null],
            ["unknown", "samples", "", 1, null],
            ["unknown", "floor_standard_errors", "", null, null]
        ])
    );
    assert_eq!(
        rules(&of_cases([plain("a", 1.0)], &mixed))[0],
        json!(["unknown", "threshold", "", null, 0.5])
    );
}

#[test]
fn rules_come_and_go() {
    let named = |names: &[&str]| json!({"aggregate": names.iter().map(|name| verdict(1.0, json!({"assertion": name, "assertion_id": name}))).collect::<Vec<_>>()});
    let found = changes(named(&["a[group=y]", "b[group=x]", "c"]), named(&["a[group=x]", "b"]));
    assert_eq!(
        columns(&found["rules"], "rule outcome direction expansion"),
        json!([
            ["a[group=x]", "missing", "loosened", ""],
            ["a[group=y]", "new", "tightened", "new_group"],
            ["b", "missing", "loosened", ""],
            ["b[group=x]", "new", "tightened", "now_grouped"],
            ["c", "new", "tightened", ""]
        ])
    );
    let unjudged =
        compare(run([suspended("a")], named(&["c"])), run([plain("a", 1.0)], named(&["b"])))
            .unwrap();
    assert_eq!(columns(&json!(unjudged.changes.rules), "rule"), json!([["b"], ["c"]]));
}

#[test]
fn a_changed_hash_may_hide_a_changed_agreement() {
    for (samples, hash, rows) in [(3, "other", 1), (3, "0123456789abcdef", 0), (1, "other", 0)] {
        let cases = [case("a", [verdict(1.0, json!({"metadata": {"samples": samples}}))])];
        let changes = compare(run(&cases, json!({"config_hash": hash})), run(&cases, json!({})))
            .unwrap()
            .changes;
        assert_eq!((changes.rules.len(), changes.config_changed), (rows, hash == "other"));
    }
}

#[test]
fn a_prompts_digest_is_compared_only_if_both_sides_have_one() {
    let judge = |more| {
        let values = with(json!({"provider": "p", "model": "m"}), more);
        json!({"judge_config": {"identities": ["p/m"], "values": values}})
    };
    let digest = |digit: &str| judge(json!({"score_prompt_digest": digit.repeat(16)}));
    let is_listed = |before| {
        json!(of_headers(digest("1"), before).changes).to_string().contains("score_prompt_digest")
    };
    assert_eq!([digest("2"), judge(json!({}))].map(is_listed), [true, false]);
}

#[test]
fn samples_are_no_changed_rule_if_they_are_a_checks_own_or_for_a_baseline() {
    let changed = |before: Value, more| {
        let before = run([case("a", [with(before, json!({"metadata": {"samples": 5}}))])], more);
        columns(
            &json!(compare(run([plain("a", 1.0)], json!({})), before).unwrap().changes.rules),
            "field",
        )
    };
    let five = || verdict(1.0, json!({"samples": vec![1.0; 5]}));
    assert_eq!(changed(five(), json!({})), json!([["samples"]]));
    assert_eq!(changed(five(), json!({"adaptive": {"for_baseline": true}})), json!([]));
    assert_eq!(changed(scored(1.0), json!({})), json!([]));
}
