"""`digline log`: models over time, the spread, and the dispositions."""

import json

import pytest

from digline._i18n import words_in
from digline.errors import UsageError
from digline.host import open_project, read_log
from digline.report.log import log_lines
from digline.wire import log_json
from support.documents import (
    BASELINE_FILE,
    CHECK_ID,
    baseline,
    case,
    document,
    dumps,
    key_of,
    lay_out,
    run_file,
    suspended,
    verdict,
)
from support.registers import REGISTER_FILE, as_shown, day, entry, lines


def model(answered=None, sent="m", **more):
    resolved = {"resolved_model": answered} if answered else {}
    return {"values": {"provider": "p", "model": sent} | resolved | more}


def run(n, answered=None, score=None, **more):
    fields = {"created_at": day(n), "target_config": model(answered)}
    if score:
        fields["aggregate"] = [verdict(score, "accuracy")]
    return document(case("a", 0.9), **fields | more)


def store(folder, *runs, before=None, entries=()):
    lay_out(folder, runs[0], before)
    for one in runs:
        folder.write(run_file(one), dumps(one).encode())
    folder.write(REGISTER_FILE, lines(*entries))


def log_of(folder, **window):
    """The JSON and the English text. The Italian must differ, line for line."""
    log = read_log(open_project(str(folder.path / "suite.py"), folder.path), **window)
    english, italian = (list(log_lines(log, words_in(locale))) for locale in ("en", "it"))
    assert len(english) == len(italian) and english != italian
    return log_json(log), "\n".join(english)


def pick(records, *keys):
    return [tuple(record[key] for key in keys) for record in records]


@pytest.mark.parametrize(
    ("fields", "sent", "answered", "absence"),
    [
        ({"judge_config": model("m-1")}, ["m"], "m-1", None),
        ({"judge_config": model("m")}, ["m"], None, "echoed"),
        ({"judge_config": model("hidden", base_url="hidden.example")}, ["m"], None, "withheld"),
        ({"judge_config": model(), "digline_version": "0.34.0"}, ["m"], None, "not_reported"),
        ({"judge_config": model()}, ["m"], None, "not_recorded"),
        ({"judge_config": {"identities": ["p/a", "p/b"]}}, ["p/a", "p/b"], None, "several_judges"),
        ({}, [], None, "declared_nothing"),
    ],
)
def test_a_sighting_names_the_model_or_why_not(folder, fields, sent, answered, absence):
    store(folder, run(1, **fields), before=baseline(case("a", 0.9), **fields))
    facts, text = log_of(folder)
    seen = [facts["spans"][1], facts["reference"]["judge"]]
    assert pick(seen, "sent", "answered", "absence") == [(sent, answered, absence)] * 2
    assert "hidden" not in json.dumps(facts) + text


def test_a_roll_is_another_answer_to_the_same_request(folder):
    replay = run(3, "m-9", rejudged_from=key_of(run(1)))
    other = run(6, target_config=model("n-1", sent="n"))
    runs = run(1, "m-1"), run(2, "m-1", environment="prod"), replay, run(4), run(5, "m-2"), other
    store(folder, *runs, run(7, "m-2"), entries=[entry(day(9), made=day(4, 12))])
    facts, text = log_of(folder)
    assert pick(facts["spans"], "side", "answered", "runs", "environments", "unread_on_record") == [
        ("target", "m-1", 2, ["prod", "staging"], 0),
        ("target", None, 1, ["staging"], 0),
        ("target", "m-2", 1, ["staging"], 0),
        ("target", "n-1", 1, ["staging"], 0),
        ("target", "m-2", 1, ["staging"], 0),
        ("judge", None, 7, ["prod", "staging"], 1),
    ]
    assert facts["rolls"] == [
        {"side": "target", "provider": "p", "sent": "m", "before": "m-1", "after": "m-2"}
        | {"asked": "m"}
        | {"last_before": day(2), "first_after": day(5), "silent_between": 1, "unread_on_record": 1}
    ]
    assert pick(facts["replays"], "key", "source") == [(key_of(replay), key_of(run(1)))]
    assert f"Target p m: m-1 until {day(2)}, then m-2 from {day(5)}; 1 run in between" in text


def test_the_spread_is_over_earlier_runs_that_measured_the_same(folder):
    band = {"assertion_id": CHECK_ID, "check": "quality", "low": 0.2, "high": 0.4}
    unlike = {
        "target_config": {"target_config": model("m-2")},
        "rejudged": {"rejudged_from": "earlier"},
        "unjudged": {"results": [case("a", None)]},
        "scale_lost": {"results": [case("a", 0.9, calibration=band)]},
        "config_hash": {"config_hash": "f" * 16},
        "population": {"results": [suspended("a")]},
        "artifacts": {"artifacts": {"prompt.txt": {"sha": "a" * 64, "text": "x"}}},
        "config_unrecorded": {"judge_config": model()},
    }
    newest = run(22, "m-1", aggregate=[verdict(0.95, "accuracy", samples=[0.9, 1.0])])
    store(
        folder,
        run(1, "m-1", 0.1),
        *(run(n, "m-1", 0.1, **fields) for n, fields in enumerate(unlike.values(), 2)),
        run(20, "m-1", 0.8, git_commit="a" * 40, digline_version="0.34.0"),
        run(21, "m-1", 0.6, git_commit="a" * 40),
        newest,
        before=baseline(case("a", 0.9), aggregate=[verdict(0.7, "accuracy")]),
    )
    facts, text = log_of(folder)
    assert facts["spread"] == [
        {"name": "accuracy", "latest": 0.95, "reference": 0.7, "low": 0.6, "high": 0.8, "runs": 2}
        | {"excluded": dict.fromkeys([*unlike, "identity"], 1), "unidentified": 0, "commits": 1}
        | {"versions": ["0.34.0"], "within_run_low": 0.9, "within_run_high": 1.0}
        | {"assertion": "accuracy"}
    ]
    assert "0.700000 in the reference; 0.600000 to 0.800000 over 2 earlier runs" in text


def test_a_run_under_another_judge_is_left_out_of_the_spread(folder):
    store(folder, *(run(n, "m-1", 0.5, judge_config=model(f"j-{n}")) for n in (1, 2)))
    assert log_of(folder)[0]["spread"][0]["excluded"] == {"judge_config": 1}


@pytest.mark.parametrize(
    ("aggregate", "window", "absence"),
    [
        ([], {}, {"declares_none": 0}),
        ([], {"since": "2026-04-01"}, {"no_runs": 0}),
        ([verdict(0.1, "accuracy"), verdict(None, "recall")], {}, {"flipped": 1, "scoreless": 1}),
    ],
)
def test_without_a_spread_it_says_why(folder, aggregate, window, absence):
    before = baseline(case("a", 0.9), aggregate=[verdict(0.7, "accuracy")])
    store(folder, run(5, aggregate=aggregate), before=before)
    facts, _ = log_of(folder, **window)
    assert (facts["spread"], facts["spread_absence"]) == ([], absence)


@pytest.mark.parametrize(
    ("window", "days"),
    [
        ({"since": "2026-03-02"}, [2, 3]),
        ({"until": "2026-03-02"}, [1, 2]),
        ({"since": "2026-03-02T12:00:00+02:00", "until": "2026-03-02T10:00:00Z"}, [2]),
        ({"since": "2026-03-02T10:00:01Z"}, [3]),
    ],
)
def test_the_window_is_inclusive(folder, window, days):
    entries = [entry(day(n)) for n in (1, 2, 3)]
    store(folder, run(1), run(2), run(3), entries=entries)
    facts, _ = log_of(folder, **window)
    assert (facts["runs"], facts["first"], facts["last"]) == (
        len(days),
        day(days[0]),
        day(days[-1]),
    )
    assert facts["register"] == [as_shown(entries[n - 1]) for n in days]


@pytest.mark.parametrize("bound", ["2026-02-30", "2026-03-02T10:00", "0001-01-01T00:00+05:00", "x"])
def test_a_bound_must_be_a_date_or_have_a_zone(folder, bound):
    store(folder, run(1))
    with pytest.raises(UsageError, match=r"--until .* write it as"):
        log_of(folder, until=bound)


def test_what_was_not_read_is_counted(folder):
    named = [entry(day(9), made=day(n)) for n in (5, 1, 3, 5)]
    store(folder, run(1), before=baseline(created_at=day(4)), entries=named)
    folder.write(run_file(run(2)), dumps(run(2, schema_version=99)))
    folder.write(run_file(run(3)), dumps(run(3))[:50])
    folder.write(run_file(run(6)), dumps(run(6, tenant="other")))
    folder.write(run_file(run(7)), dumps(run(7, results=None)))
    folder.write(run_file(run(8)), dumps(run(1)))
    folder.write(run_file(run(9)), dumps(run(9, schema_version=20)))
    facts, text = log_of(folder)
    counts = pick([facts], "runs", "skipped", "unreadable", "refused", "misfiled")
    assert counts == [(2, {"99": 1}, 1, 2, 1)]
    assert facts["on_record_not_read"] == [day(3), day(4), day(5)]
    assert "4 files are unreadable" in text and "3 runs that the baseline or the register" in text


def test_dispositions_are_grouped_by_reference(folder):
    later = entry(day(3), "unsure", "run\x1b2", "ref-2", exit_code=2, unpaired=3)
    later["baseline"]["promoted_at"] = day(2, 12)
    first = entry(day(1), "rejected", exit_code=1, regressed=7, improved=2)
    store(folder, run(1), entries=[later, first, entry(day(2), "accepted"), first])
    assert folder.digline("log").stdout.partition("Dispositions recorded\n")[2].splitlines() == [
        "  Against reference ref-1:",
        "    (promoted: not recorded)",
        f"    {day(1)} · rejected: run-1, exit 1 — 7 worse, 2 better, 0 not judged (superseded)",
        f"    {day(2)} · accepted: run-1, exit 0 — 0 worse, 0 better, 0 not judged",
        "  The reference changed.",
        "  Against reference ref-2:",
        f"    (promoted: {day(2, 12)})",
        f"    {day(3)} · unsure: run\\x1b2, exit 2 — 0 worse, 0 better, 0 not judged, "
        "3 edited checks not compared",
    ]
    assert "respinta: run-1" in folder.digline("log", "--locale", "it").stdout
    assert log_of(folder, until="2026-03-01")[1].endswith("(superseded)")


def test_a_long_register_is_shown_whole_under_one_heading(folder):
    times = [f"2026-03-01T10:00:00.{n:06}+00:00" for n in range(5000)]
    store(folder, run(2), entries=[entry(time, run=time) for time in reversed(times)])
    text = folder.digline("log").stdout
    assert text.count("Against reference") == 1
    assert [line.split()[0] for line in text.splitlines()[-5000:]] == times
    printed = folder.digline("log", "--json").stdout
    assert printed == dumps(json.loads(printed))
    assert json.loads(printed)["on_record_not_read"] == times


@pytest.mark.parametrize(
    ("damage", "shown", "torn", "last_words"),
    [(b'{"base', 1, True, "was left out."), (b'{"base\n{}\n', 0, False, "could not be read.")],
)
def test_a_damaged_register_is_reported_and_exits_0(folder, damage, shown, torn, last_words):
    store(folder, run(1))
    folder.write(REGISTER_FILE, lines(entry(day(1))) + damage)
    done = folder.digline("log", "--json")
    facts = json.loads(done.stdout)
    assert len(facts["register"]) == shown
    assert (facts["register_torn"], facts["register_unreadable"]) == (torn, not torn)
    assert done.stderr == f"note: {facts['note']}\n"
    assert "support.jsonl: line 2 " in done.stderr and "from git" in done.stderr
    assert log_of(folder)[1].endswith(last_words)


def test_an_unreadable_baseline_is_refused(folder):
    store(folder, run(1))
    folder.write(BASELINE_FILE, "{")
    assert "support.json" in folder.refused("log")


def test_an_empty_store_has_a_log_and_stays_empty(folder):
    lay_out(folder, run(1))
    (folder.path / "empty").mkdir()
    text = folder.digline("log", "--root", "empty").stdout
    assert text.startswith("tenant 'acme' · support · no run was read\n")
    assert text.endswith("None yet.\n")
    assert list((folder.path / "empty").iterdir()) == []
