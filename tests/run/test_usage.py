"""Cost, tokens and latency per answer: true, and comparable however a run was made."""

import pytest

from digline._i18n import words_in
from digline.core import LatencyBudget, Usage, usage_summary
from digline.report.figures import usage_rows
from digline.run import Response
from digline.run.engine import evaluate
from support.documents import document, parsed
from support.running import Project, run_of, statuses, suite_of

TARGET = {"cost_usd": 0.01, "cost_partial": False, "input_tokens": 5, "output_tokens": 2}
JUDGE = {"cost_usd": 0.002, "cost_partial": False, "input_tokens": 7, "output_tokens": 1}


def latest(folder):
    return folder.json("list", "--json")["runs"][0]["usage"]


def paid(usage):
    """What the run itself paid, given that its figures per answer are the project's."""
    assert (usage["target"], usage["judge"]) == (TARGET, JUDGE)
    assert usage["latency_ms"]["median"] >= 2
    return usage["calls"], usage["spent_usd"]


def test_the_figures_per_answer_outlast_every_way_to_make_a_run(folder):
    project = Project(folder, delay=0.002)
    key = folder.run_and_promote()
    assert paid(latest(folder)) == (6, 0.072)
    folder.run("--changed")
    assert paid(latest(folder)) == (0, 0)
    folder.digline("rejudge", "--run", key, "--judge-samples", "3")
    assert paid(latest(folder)) == (0, 0.036)
    project.order("interrupt c3")
    folder.digline("run", exits=None)
    project.order("raise c5")
    errored = folder.run("--resume")
    assert paid(latest(folder)) == (5, 0.06)
    project.order()
    folder.run("--retry-errors", errored)
    assert paid(latest(folder)) == (1, 0.012)
    folder.digline("promote", "--run", folder.run("--for-baseline"), "--replacing", key)
    folder.run()
    usage = folder.json("compare", "--json")["usage"]
    assert (paid(usage["baseline"]), paid(usage["run"])) == ((30, 0.36), (6, 0.072))


def test_a_dearer_target_shows_everywhere_and_gates_nothing(folder):
    Project(folder)
    key = folder.run_and_promote()
    folder.edit("suite.py", "cost_usd=0.01", "latency_ms=2500, cost_usd=0.05")
    folder.run()
    assert "Per answer: $0.01 → $0.05 (×5.0), 7 tokens, " in folder.digline("compare").stdout
    markdown = folder.digline("compare", "--markdown").stdout
    assert r"| cost per answer | \$0.01 | \$0.05 | ×5.0 |" in markdown
    lines = [line.split() for line in folder.digline("diff", key, "latest").stdout.splitlines()]
    assert ["spent", "on", "the", "target", "$0.06", "$0.30"] in lines
    assert ["judge's", "cost", "per", "answer", "$0.002", "$0.002", "0%"] in lines
    row = folder.digline("list").stdout.splitlines()[2]
    assert row.split()[-4:] == ["$0.312", "$0.05", "7", "2.50s"]
    assert "Per answer: $0.01 → $0.05" in folder.call("pytest", "--digline-suite=suite.py").stdout


def test_carried_cases_weigh_as_much_as_new_ones(folder):
    folder.write("cases.csv", "id,cost\na,1\nb,1\nc,1\n")
    folder.write(
        "suite.py",
        """
        from digline.core import Contains
        from digline.run import Response, Suite, read_cases

        suite = Suite("acme", "test", "support", [Contains("yes")], read_cases("cases.csv"))

        def target(case):
            return Response("yes", cost_usd=float(case.vars["cost"]))
        """,
    )
    folder.run()
    folder.write("cases.csv", "id,cost\na,1\nb,1\nc,1\nd,5\n")
    folder.run("--changed")
    assert (latest(folder)["target"]["cost_usd"], latest(folder)["spent_usd"]) == (2, 5)


def test_a_function_is_timed_and_no_check_sees_it(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(evaluate, "perf_counter", lambda: now[0])

    def target(case):
        now[0] += int(case.id[1:]) / 100
        return Response("yes")

    run = run_of(suite_of(cases=21, record_responses=True), target)
    assert usage_summary(run)["latency_ms"] == {"median": 100, "p95": 190}
    assert {case.responses[0].latency_ms for case in run.results} == {None}


def test_a_budget_still_needs_a_reported_latency():
    def target(case):
        return Response("yes", latency_ms=40 if case.id == "c0" else None)

    assert statuses(run_of(suite_of(LatencyBudget(100, 0.1), cases=2), target)) == [
        *(["pass"], ["error"])
    ]


@pytest.mark.parametrize(
    ("costs", "shown"),
    [
        ((None, None), None),
        ((0.0, 0.0), "$0.00"),
        ((None, 0.5), "≥$0.25"),
        ((2e-7, 2e-7), "$0.0000002"),
    ],
)
def test_an_unknown_price_is_not_zero(costs, shown):
    def target(case):
        return Response("yes", cost_usd=costs[int(case.id[1:])], usage=Usage(3, 1, 6))

    run = run_of(suite_of(cases=2), target)
    rows = {row.kind: row for row in usage_rows(run, run, words_in("en"))}
    assert (rows["cost"].now if "cost" in rows else None) == shown
    assert rows["tokens"].now == "10"


def test_a_run_without_the_figures_has_them_from_its_bill():
    tokens = {"input_tokens": 30, "output_tokens": 6}
    target = {"calls": 4, "counted": 2, "spent_usd": 0.2, "tokens": tokens}
    bill = {"target": target, "judge": {"calls": 4, "counted": 0, "spent_usd": 0.0}}
    usage = usage_summary(parsed(document(usage=bill)))
    assert usage["target"] == TARGET | {"cost_usd": 0.05, "input_tokens": 15, "output_tokens": 3}
    assert (usage["judge"]["cost_usd"], usage["latency_ms"]) == (None, None)
    assert usage_summary(parsed(document()))["spent_usd"] is None
