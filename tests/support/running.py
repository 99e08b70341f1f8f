"""Small suites to run, in memory and as a project on disk."""

import json
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from digline.core import AssertionBase, Contains, JudgeReply, LlmRubric
from digline.run import Case, Limits, Response, Suite, execute

NOW = "2026-03-02T09:14:22.104553+00:00"


def suite_of(*checks, cases=1, **fields):
    if isinstance(cases, int):
        cases = [Case(f"c{n}") for n in range(cases)]
    return Suite("acme", "test", "support", checks or [Contains("yes")], cases, **fields)


def yes(case):
    return Response("yes")


def run_of(suite, target=yes, *, jobs=None, timeout=None, max_cost=None, **options):
    return execute(suite, target, created_at=NOW, limits=Limits(jobs, timeout, max_cost), **options)


def rubric(judge=lambda prompt: JudgeReply(0.75, "fair"), **fields):
    return LlmRubric("Be kind.", judge, 0.5, 0.1, **fields)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def statuses(run):
    return [[verdict.status for verdict in case.verdicts] for case in run.results]


@dataclass(frozen=True)
class Custom(AssertionBase):
    """A check that answers whatever `answer(check, inputs)` does."""

    KIND = "deterministic"

    answer: Any
    name: str = "custom"
    threshold: float = 0.5
    tolerance: float = 0.0

    def __call__(self, inputs):
        return self.answer(self, inputs)


# Each call is logged to calls.log. A file outside the project, and so no source of its runs, names
# what goes wrong, as `ACTION CASE` lines.
PROJECT = """
    import os, sys, time
    from pathlib import Path

    from digline.core import Accuracy, Contains, JudgeReply, LlmRubric, Usage
    from digline.run import Case, Response, Suite, record_judge_call

    HERE = Path(__file__).parent
    CASES, DELAY = {cases}, {delay}


    def ordered(action, case):
        orders = HERE.with_suffix(".orders").read_text("utf-8")
        return f"{{action}} {{case.id}}" in orders.splitlines()


    def target(case):
        with open(HERE / "calls.log", "a", encoding="utf-8") as log:
            log.write(case.id + "\\n")
        while ordered("wait", case):
            time.sleep(0.01)
        if ordered("raise", case):
            raise ConnectionError("no route")
        if ordered("interrupt", case):
            raise KeyboardInterrupt
        if ordered("exit", case):
            sys.exit(3)
        time.sleep(60 if ordered("hang", case) else DELAY)
        n = case.vars["n"]
        return Response(f"{{'yes' if n % 3 else 'no'}} {{n}}", cost_usd=0.01, usage=Usage(5, 2))


    def judge(prompt):
        record_judge_call(Usage(7, 1), 0.002)
        return JudgeReply(int(prompt.split()[-1]) % 10 / 10, "fair")


    judge.priced = True
    suite = Suite(
        "acme",
        "test",
        "support",
        [Contains("yes"), LlmRubric("Be kind.", judge, 0.5, 0.1)],
        [Case(f"c{{n}}", {{"n": n}}, label="positive") for n in range(CASES)],
        run_assertions=[Accuracy("contains", 0.5, 0.1)],
        record_responses=True,
    )
"""


class Project:
    """`PROJECT` in a folder, and what running it leaves there."""

    def __init__(self, folder, cases=6, delay=0):
        self.folder = folder
        self.runs = folder.path / ".digline/acme/runs/support"
        self.pending = self.runs / ".pending"
        folder.write("suite.py", PROJECT.format(cases=cases, delay=delay))
        self.order()

    def order(self, *lines):
        self.folder.path.with_suffix(".orders").write_text("\n".join(lines), "utf-8")

    def calls(self):
        log = self.folder.path / "calls.log"
        return Counter(log.read_text("utf-8").split() if log.exists() else ())

    def document(self, key):
        return json.loads((self.runs / f"{key}.json").read_bytes())

    def segments(self):
        return sorted(self.pending.glob("*.jsonl"))
