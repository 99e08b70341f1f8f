"""A project with a suite and stored runs, and the pytest sessions that are started in it."""

import json
import re
from xml.etree import ElementTree

from digline.host.commands.promote import promote
from digline.host.commands.run import run_suite
from digline.host.loader.imports import forget_files
from digline.host.project import open_project, utc_now_iso

SUITE = """\
import json, re, sys
from pathlib import Path

from digline.core import *
from digline.run import Calibration, Case, Response, Suite

HERE = Path(__file__).parent


def log(event):
    with open(HERE / "events.log", "a", encoding="utf-8") as file:
        print(event, file=file)


def target(case):
    log("call")
    answers = json.loads((HERE / "answers.json").read_text("utf-8"))
    answer = answers.get(case.id, answers.get("others", 0.9))
    if answer == "exit":
        sys.exit(0)
    if answer == "interrupt":
        raise KeyboardInterrupt
    if answer is None:
        raise RuntimeError("the model is down")
    return Response(output=answer if isinstance(answer, str) else f"hello score={{answer}}")


def judge(prompt):
    log("judge")
    score = re.search(r"score=([0-9.]+)", prompt)[1]
    if (HERE / "bias").exists():
        score = (HERE / "bias").read_text("utf-8")
    return JudgeReply(score=float(score), reason=f"worth {{score}}")


log("load")
hello = Contains("hello")
rubric = LlmRubric(rubric="Is polite.", judge=judge, threshold=0.5, tolerance=0.05)
cases = [case if isinstance(case, Case) else Case(case) for case in {cases}]
suite = Suite("acme", "staging", {name!r}, {checks}, cases, {more})
"""

# With this conftest.py, rows take pytest's ordinary protocol.
LISTENER = "def pytest_runtest_logreport(report): pass"


class Evals:
    """A suite file. The target's answer to a case is a score for the judge, a text, or None."""

    def __init__(self, pytester, file="eval/suite.py", name="support"):
        self.root, self.path, self.name = pytester.path, pytester.path / file, name
        self.path.parent.mkdir(exist_ok=True)
        self.answer()

    def declare(self, cases='["alpha", "beta"]', checks="[hello, rubric]", more=""):
        text = SUITE.format(cases=cases, checks=checks, more=more, name=self.name)
        self.path.write_text(text, encoding="utf-8")
        return self

    def append(self, code):
        self.path.write_text(f"{self.path.read_text('utf-8')}{code}\n", encoding="utf-8")

    def write(self, name, text):
        self.path.with_name(name).write_text(text, encoding="utf-8")

    def answer(self, **answers):
        self.write("answers.json", json.dumps(answers))

    def run(self, attribute="", **answers):
        """Store a run, and give its key."""
        self.answer(**answers)
        return self._act(attribute, lambda project: run_suite(project, str).ref.key)

    def approve(self, attribute="", **answers):
        """Store a first run and promote it."""
        key = self.run(attribute, **answers)
        terms = {"target": None, "replacing": "none", "promoted_at": utc_now_iso()}
        self._act(attribute, lambda project: promote(*project, key, **terms))
        return self

    def _act(self, attribute, act):
        try:
            return act(open_project(f"{self.path}{attribute}", self.root))
        finally:
            forget_files()
            self.write("events.log", "")

    def events(self, kind):
        """How often a session did this: load, call or judge."""
        return self.path.with_name("events.log").read_text("utf-8").split().count(kind)

    def runs(self):
        return sorted((self.root / ".digline/acme/runs" / self.name).glob("*.json"))

    @property
    def baseline(self):
        return self.root / f".digline/acme/baselines/{self.name}.json"


class Ended:
    """A finished session. `rows` are the outcomes that `-v` printed, by node id, in order."""

    def __init__(self, result):
        self.code, self.out, self.err = result.ret, result.stdout.str(), result.stderr.str()
        self.lines, self.counts = result.outlines, result.parseoutcomes
        states = "PASSED|FAILED|ERROR|SKIPPED|XFAIL"
        plain = re.findall(rf"^(?!\[gw)(.+::.+?) +({states})\b.*%\]$", self.out, re.MULTILINE)
        shared = re.findall(rf"^\[gw\d+\] \[ *\d+%\] ({states}) (.+?) *$", self.out, re.MULTILINE)
        self.rows = dict(plain) | {nodeid: state for state, nodeid in shared}

    def names(self, state=None):
        """The ids without their file."""
        return [
            key.partition("::")[2] for key, value in self.rows.items() if state in (None, value)
        ]

    def section(self, title):
        """The lines under a heading."""
        found = re.search(rf"^[=_]+ {re.escape(title)} +[=_]+\n(.*?)^[=_!-]", self.out, re.M | re.S)
        return found[1].splitlines() if found else []


def junit_cases(path):
    """(classname, name) → (the tag of its outcome or None, that element's text)."""
    cases = ElementTree.parse(path).findall(".//testcase")
    found = {}
    for case in cases:
        outcome = next((child for child in case if child.tag != "properties"), None)
        told = (None, None) if outcome is None else (outcome.tag, outcome.text)
        found[case.get("classname"), case.get("name")] = told
    assert len(found) == len(cases)
    return found
