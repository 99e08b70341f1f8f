from digline.host import suite_runs
from digline.store import FileResultStore
from support.documents import (
    BASELINE_FILE,
    BEFORE,
    CHECK_ID,
    NOW,
    baseline,
    case,
    document,
    dumps,
    key_of,
    lay_out,
    run_file,
    verdict,
)

FIRST = document(case("a", 1.0), created_at=BEFORE, git_commit="0123456789abcdef-dirty")
REPLAY = document(
    *(case("a", 1.0), case("b", 0.0)),
    rejudged_from=key_of(FIRST),
    aggregate=[verdict(0.5, "recall")],
)


def two_runs(folder):
    lay_out(folder, REPLAY, baseline(case("a", 1.0)))
    folder.write(run_file(FIRST), dumps(FIRST))


def test_the_table(folder):
    two_runs(folder)
    heads = "      SPENT  USD/ANSWER  TOK/ANSWER  LATENCY"
    unknown = "              -           -           -        -"
    assert folder.digline("list").stdout.splitlines()[:4] == [
        "tenant 'acme' · support",
        f"  {'KEY':51}{'CREATED':35}ENV           COMMIT          CASES{heads}",
        f"~ {key_of(REPLAY)}  {NOW}   staging       -               2{unknown}",
        f"* {key_of(FIRST)}  {BEFORE}   staging       0123456-dirty   1{unknown}",
    ]


def test_json(folder):
    two_runs(folder)
    payload = folder.json("list", "--json")
    assert (payload["baseline_key"], payload["note"], payload["advice"]) == (key_of(FIRST), "", [])
    assert [(run["key"], run["cases"]) for run in payload["runs"]] == [
        *((key_of(REPLAY), 2), (key_of(FIRST), 1))
    ]
    assert payload["runs"][0]["aggregate"] == [
        {"name": "recall", "assertion": "recall", "assertion_id": CHECK_ID, "status": "pass"}
        | {"score": 0.5, "threshold": 0.5, "tolerance": 0.0}
    ]
    assert payload["rows"] == payload["runs"]


def test_every_file_is_accounted_for(folder):
    two_runs(folder)
    changes = [{"schema_version": 20}, {"schema_version": 25}, {"results": "a private answer"}]
    for day, change in enumerate(changes, 1):
        other = FIRST | {"created_at": f"2026-01-0{day}T00:00:00+00:00"} | change
        folder.write(run_file(other), dumps(other))
    folder.write(".digline/acme/runs/support/copy.json", dumps(FIRST))
    folder.write(".digline/acme/runs/support/torn.json", "{")
    folder.write(BASELINE_FILE, "<<<<<<< HEAD")
    payload = folder.json("list", "--json")
    assert (len(payload["runs"]), payload["skipped"]) == (3, {"25": 1})
    assert [payload[key] for key in ("unreadable", "refused", "misfiled")] == [1, 1, 1]
    assert (payload["baseline_key"], payload["baseline_unreadable"]) == (None, True)
    assert "private" not in str(payload)
    text = folder.digline("list").stdout
    for expected in (
        "torn.json",
        "copy.json",
        "baseline cannot be read",
        "digline migrate",
        "upgrade",
    ):
        assert expected in text


def test_no_runs(folder):
    lay_out(folder, REPLAY, baseline(case("a", 1.0)))
    (folder.path / run_file(REPLAY)).unlink()
    assert folder.digline("list").stdout.splitlines() == [
        "the suite 'support' of the tenant 'acme' has no runs",
        "",
        f"the baseline's run, {key_of(FIRST)}, is not among these",
    ]


def test_a_script_gets_whole_runs_oldest_first(folder):
    two_runs(folder)
    store, tokens = FileResultStore(folder.path), {}
    runs = suite_runs(store, "acme", "support").runs
    assert [(key, run.results[-1].case_id) for key, run in runs] == [
        *((key_of(FIRST), "a"), (key_of(REPLAY), "b"))
    ]

    def mint(*name):
        return tokens.setdefault(name, f"{len(tokens):022}")

    _, projected = suite_runs(store, "acme", "support", mint=mint).runs[0]
    assert projected.results[0].case_id == tokens["case_id", "a"]
