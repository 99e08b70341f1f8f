"""Ordinary situations in which something did get worse, or nothing was compared."""

import json

import pytest

from support.documents import BASELINE_FILE

SUITE = """
from pathlib import Path
from digline.core import Contains, JudgeReply, LlmRubric
from digline.run import Case, Response, Suite

QUALITY = 0.95

def judge(prompt):
    return JudgeReply(QUALITY, "graded")

def target(case):
    return Response(Path(__file__).with_name("prompt.txt").read_text("utf-8"))

suite = Suite(
    "acme", "staging", "support",
    [Contains("refund"), LlmRubric("Polite.", judge, threshold=0.7, tolerance=0.05)],
    [Case("a"), Case("b")],
    artifacts=["prompt.txt"],
)
"""


@pytest.fixture
def green(folder):
    """A promoted baseline, and a later run that is as good."""
    folder.write("suite.py", SUITE)
    folder.write("prompt.txt", "Offer a refund.\n")
    folder.run_and_promote()
    folder.key = folder.run()
    return folder


def causes(folder, *flags, exits=2):
    return folder.json("compare", "--json", *flags, exits=exits)["unjudged_causes"]


def test_an_untouched_suite_is_green_and_names_the_run(green):
    green.write("prompt.txt", b"Offer a refund.\r\n")  # as git checks it out on Windows
    first, second, *_ = green.digline("compare", "--run", "latest").stdout.splitlines()
    assert first.endswith("No file under test changed.") and "suite is unchanged" in first
    assert "against baseline" in second and "latest run made 20" in second


def test_a_truncated_newest_run_is_not_passed_over(green):
    green.edit("suite.py", "0.95", "0.2")
    name = f".digline/acme/runs/support/{green.run()}.json"
    green.write(name, (green.path / name).read_bytes()[:700])
    output = green.refused("compare", "--run", "latest")
    assert name.rpartition("/")[2] in output and "cut short" in output and "line " in output


def test_a_check_edited_and_not_rerun(green):
    green.edit("suite.py", '"refund"', '"apology"')
    assert causes(green) == ["stale"]
    by_key = green.digline("compare", "--run", green.key, "--json")
    assert json.loads(by_key.stdout)["stale"] and "older than the suite" in by_key.stderr


def test_a_prompt_edited_and_not_rerun(green):
    green.write("prompt.txt", "Refuse everything.\n")
    output = green.digline("compare", exits=2).stdout
    assert "prompt.txt changed" in output and "run the suite again: `digline run" in output
    (green.path / "prompt.txt").unlink()
    assert causes(green) == ["stale"]


def test_a_case_added_and_not_run(green):
    green.edit("suite.py", 'Case("b")', 'Case("b"), Case("c"), Case("d", suspended="later")')
    assert "it did not run c." in green.digline("compare", exits=2).stdout


def test_a_check_edited_and_rerun(green):
    green.edit("suite.py", '"refund"', '"apology"')
    green.run()
    answer = green.json("compare", "--json", exits=2)
    assert (answer["unjudged_causes"], answer["unpaired"]) == (["unpaired"], 2)
    assert "mean 1.000000 before, 0.000000 now" in answer["sentence"]


@pytest.mark.parametrize(
    ("quality", "limits"),
    [("0.71", "threshold=0.7, tolerance=0.25"), ("0.2", "threshold=0.1, tolerance=0.8")],
)
def test_a_threshold_loosened_in_the_change_that_drops_the_score(green, quality, limits):
    green.edit("suite.py", "0.95", quality)
    green.edit("suite.py", "threshold=0.7, tolerance=0.05", limits)
    green.run()
    output = green.digline("compare", exits=1).stdout
    assert output.startswith("2 checks got worse") and "baseline's threshold" in output


def test_every_case_renamed(green):
    green.edit("suite.py", '[Case("a"), Case("b")]', '[Case("x"), Case("y")]')
    green.run()
    assert causes(green) == ["nothing_compared", "dropped"]


@pytest.mark.parametrize(
    ("old", "new", "count", "named"),
    [
        (', Case("b")', "", 2, "(the case b)"),
        ('Case("b")', 'Case("c")', 2, "(the case b)"),
        ('Contains("refund"), ', "", 2, "(the check contains)"),
    ],
)
def test_what_the_baseline_gates_cannot_just_go(green, old, new, count, named):
    green.edit("suite.py", old, new)
    key = green.run()
    answer = green.json("compare", "--json", exits=2)
    assert (answer["unjudged_causes"], answer["dropped"]) == (["dropped"], count)
    assert f"{named}; promoting approves the removal." in answer["sentence"]
    assert green.json("explain", "--json", exits=2)["unjudged_causes"] == ["dropped"]
    assert "Removed, so not compared" in green.digline("report", exits=2).stdout
    green.digline("register", "--run", key, "--disposition", "accepted")
    assert f"0 not judged, {count} checks dropped" in green.digline("log").stdout
    green.digline("promote", "--run", key, "--replacing", answer["baseline_key"])
    assert causes(green, exits=0) == []


def test_a_file_unpinned_in_the_change_that_edits_it(folder):
    folder.write("suite.py", SUITE.replace("artifacts=", 'pinned=["prompt.txt"], artifacts='))
    folder.write("prompt.txt", "Offer a refund.\n")
    folder.run_and_promote()
    folder.write("suite.py", SUITE)
    folder.write("prompt.txt", "Offer a refund, or not.\n")
    folder.run()
    assert causes(folder) == ["dropped"]
    for command in ("compare", "explain"):
        assert "file: prompt.txt · no longer pinned" in folder.digline(command, exits=2).stdout


def test_a_baseline_without_results(green):
    green.edit(BASELINE_FILE, '"results"', '"result"')
    output = green.refused("compare")
    assert "support.json" in output and "`results`" in output


def test_a_baseline_emptied_of_its_cases(green):
    emptied = json.loads((green.path / BASELINE_FILE).read_bytes()) | {"results": []}
    green.write(BASELINE_FILE, json.dumps(emptied))
    assert "support.json: no case has a score" in green.refused("compare")


def test_a_case_that_lost_its_verdicts(green):
    name = f".digline/acme/runs/support/{green.key}.json"
    run = json.loads((green.path / name).read_bytes())
    run["results"][1]["verdicts"] = []
    green.write(name, json.dumps(run))
    assert "it did not run b." in green.digline("compare", exits=2).stdout


def test_a_newer_run_that_was_interrupted_is_named(green):
    stop = "def target(case):\n    if case.id == 'b': raise KeyboardInterrupt\n"
    green.edit("suite.py", "def target(case):\n", stop)
    output = green.digline("run", exits=130).stderr
    key = output.partition("--resume ")[2].partition("`")[0]
    answer = green.json("compare", "--json", exits=2)
    assert answer["run_key"] == green.key
    assert f"A newer run, {key}, is unfinished." in answer["sentence"]


def test_a_repeated_case_id(green):
    green.edit(f".digline/acme/runs/support/{green.key}.json", '"case_id": "b"', '"case_id": "a"')
    assert 'the case_id "a" is repeated' in green.refused("compare")


PASS_RATE = """
import os
from dataclasses import dataclass
from digline.core import Contains, RunAssertionBase, build_matrix
from digline.run import Case, Response, Suite

@dataclass(frozen=True)
class PassRate(RunAssertionBase):
    KIND = "aggregate"
    requires_label = False
    over: str = "contains"
    name: str = "pass_rate"
    threshold: float = 0.6
    tolerance: float = 0.0

    def __call__(self, outcomes):
        passed = [outcome.verdict.passed for outcome in outcomes if outcome.verdict]
        rate = sum(passed) / len(passed) if passed else 1.0
        return self._graded(rate, "the share that pass", build_matrix(outcomes))

def target(case):
    return Response(case.id)

off = os.environ.get("SUSPEND", "").split()
cases = [Case(name, suspended="later" if name in off else None) for name in ("good", "bad")]
suite = Suite("acme", "staging", "support", [Contains("good")], cases, run_assertions=[PassRate()])
"""


def test_a_custom_aggregate_does_not_improve_by_suspending_its_failures(folder):
    folder.write("suite.py", PASS_RATE)
    folder.run_and_promote()

    def suspending(names, exits):
        env = {"SUSPEND": names}
        folder.digline("run", env=env, exits=0 if exits < 2 else 2)
        answer = folder.json("compare", "--json", "full", env=env, exits=exits)
        assert answer["counts"]["improved"] == 0
        return answer["deltas"][-1]

    assert suspending("bad", exits=0)["denominator_moved"]
    assert "over 1 cases, against 2" in folder.digline("explain", env={"SUSPEND": "bad"}).stdout
    assert suspending("good", exits=1)["outcome"] == "regressed"
    assert suspending("good bad", exits=2)["after"] is None
