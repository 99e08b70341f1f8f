"""One failure of a strict check is red, whatever the baseline and however the run was made."""

import pytest

from support.repository import Repository

SUITE = """
    import os

    from digline.core import *
    from digline.run import *

    asked = []


    def target(case):
        asked.append(case.id)
        if (case.id, asked.count(case.id)) != (os.getenv("BAD"), 1):
            return Response("hi", metadata={{"tool_calls": []}})
        return Response("a@example.com", metadata={{"tool_calls": [{{"tool": "refund"}}]}})


    cases = [Case(f"c{{n}}") for n in range(30)]
    suite = Suite("acme", "test", "support", [{check}], cases, record_responses=True, {more})
"""
BAD = {"BAD": "c3"}
GATE = 'gates=[PairedGate(over="it")]'
MARKED = f'strict=["it"], {GATE}'
CONTAINS = 'Contains("hi", name="it")'


@pytest.fixture
def repo(tmp_path):
    return Repository.create(tmp_path / "project")


def declare(repo, check, more=""):
    repo.write("suite.py", SUITE.format(check=check, more=more))
    return repo


@pytest.mark.parametrize("flags", [(), ("--for-baseline",)])
@pytest.mark.parametrize("check", ['PiiAbsent(name="it")', 'Never("refund", name="it")'])
def test_a_gate_does_not_excuse_a_check_that_is_strict_by_nature(repo, check, flags):
    declare(repo, check, GATE).approved(*flags).run(env=BAD)
    assert "c3" in repo.digline("compare", exits=1).stdout


def test_a_mark_that_is_newer_than_the_baseline_holds_for_replays_and_carried_results(repo):
    key = declare(repo, CONTAINS, GATE).approved().run(env=BAD)
    repo.green()
    declare(repo, CONTAINS, MARKED).digline("rejudge", "--run", key)
    repo.digline("compare", exits=1)
    repo.run(env=BAD)
    assert repo.document(repo.run("--changed", env=BAD))["carried_over"] == 30
    repo.digline("compare", exits=1)


@pytest.mark.parametrize("flags", [(), ("--redacted",), ("--case", "c1")])
def test_the_baseline_keeps_a_mark_that_the_suite_drops(repo, flags):
    declare(repo, CONTAINS, MARKED).approved()
    if "--case" in flags:
        declare(repo, CONTAINS, GATE)
    repo.promote("--run", repo.run(), *flags)
    declare(repo, CONTAINS, GATE).run(env=BAD)
    repo.digline("compare", exits=1)


def test_neither_the_mean_nor_the_tolerance_hides_a_failing_sample(repo):
    check = 'Contains("hi", name="it", threshold=0.5, tolerance=0.4)'
    sampled = 'samples=3, min_agreement="2/3"'
    declare(repo, check, sampled).approved().run(env=BAD)
    repo.green()
    declare(repo, check, f'{sampled}, strict=["it"]').run(env=BAD)
    assert "a sample fails (under 0.500)" in repo.digline("compare", exits=1).stdout
    assert "the check is strict" in repo.digline("explain", exits=1).stdout


def answering_again(repo, response):
    """A case in $FLAKY fails `it` at first, and gives this response when it is asked again."""
    flake = f"""    if case.id in os.getenv("FLAKY", "").split():
        return {response} if asked.count(case.id) > 1 else Response("no", metadata=NO_CALLS)
    if (case.id"""
    repo.edit("suite.py", "    if (case.id", flake)
    repo.edit("suite.py", "asked = []", 'asked, NO_CALLS = [], {"tool_calls": []}')
    return repo.approved("--for-baseline")


def test_an_answer_that_a_strict_check_cannot_score_clears_no_other_check(repo):
    declare(repo, f'{CONTAINS}, Never("refund")')
    answering_again(repo, 'Response("hi")').run(env={"FLAKY": "c3"}, exits=None)
    assert "c3" in repo.digline("compare", exits=2).stdout


def test_a_resume_asks_again_for_an_answer_that_a_strict_check_could_not_score(repo):
    stop = """def target(case):
    if os.getenv("STOP") and len(asked) > 30:
        raise KeyboardInterrupt
"""
    declare(repo, f'{CONTAINS}, Never("refund")').edit("suite.py", "def target(case):\n", stop)
    answering_again(repo, 'Response("hi")')
    repo.digline("run", env={"FLAKY": "c3 c4", "STOP": "1"}, exits=130)
    repo.run("--resume", env={"FLAKY": "c3"}, exits=None)
    assert "c3" in repo.digline("compare", exits=2).stdout


def test_a_leak_in_an_answer_that_was_asked_for_another_check_is_red(repo):
    declare(repo, f'{CONTAINS}, PiiAbsent(name="pii")')
    answering_again(repo, 'Response("hi, a@example.com")').run(env={"FLAKY": "c3"})
    tried = repo.digline("try", "--case", "c3", env={"FLAKY": "c3"}, exits=1)
    assert "when the case was asked again" in tried.stdout
    assert "a re-ask fails (under 1.000)" in repo.digline("compare", exits=1).stdout
    repo.run("--changed")
    assert "when the case was asked again" in repo.digline("explain", exits=1).stdout
