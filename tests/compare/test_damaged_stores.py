"""A store that holds a regression is damaged at random, and is never falsely green."""

import json
import random
from collections import Counter

import pytest

from digline._i18n import words_in
from digline.errors import Refusal
from digline.host.commands.compare import gate
from digline.host.commands.run import run_suite
from digline.host.loader.imports import forget_files
from digline.host.project import open_project
from digline.report import summary
from support.documents import BASELINE_FILE, BEFORE, NOW, dumps, run_file
from support.gate_oracle import assert_may_be_green
from support.store_damage import damage

SUITE = """
from itertools import cycle
from digline.core import *
from digline.run import Case, Response, Suite

WORSE = {worse}
noise = cycle([-0.02, 0.0, 0.02])

def target(case):
    return Response("score %s." % ({score}))

def judge(prompt):
    score = next(score for score in (0.9, 0.87, 0.7, 0.2) if f"score {{score}}." in prompt)
    return JudgeReply(score + (next(noise) if suite.samples > 1 else 0), "graded")

def rubric(**more):
    return LlmRubric("Polite.", judge, **{{"threshold": 0.5, "tolerance": 0.05}} | more)

cases = [Case("a"), Case("b")]
suite = Suite("acme", "staging", "support", {suite})
"""

ONE_DROPS = "0.7 if WORSE and case.id == 'b' else 0.9"
# The score of an answer, the rest of the suite, and the exit code of the undamaged store.
REGRESSIONS = {
    "flip": (ONE_DROPS, "[Contains('0.9'), Contains('score', name='says')], cases", 1),
    "drop": (ONE_DROPS, "[rubric()], cases", 1),
    "floor": (
        ONE_DROPS,
        "[rubric(tolerance=0.0, floor_standard_errors=2)], cases, samples=3, min_agreement='2/3'",
        1,
    ),
    "aggregate": (
        "0.2 if case.id == 'c' else 0.9",
        "[rubric()], [Case(id, label='positive') for id in ('abc' if WORSE else 'ab')], "
        "run_assertions=[Accuracy('llm_rubric', 0.5, 0.1)]",
        1,
    ),
    "canary": (
        "0.9 if WORSE else 0.7 if case.canary else 0.9",
        "[rubric()], [*cases, Case('c', canary=True)], samples=3, min_agreement='2/3'",
        1,
    ),
    "paired": (
        "0.87 if WORSE else 0.9",
        "[rubric()], [Case(id) for id in 'abcdefgh'], gates=[PairedGate('llm_rubric')]",
        1,
    ),
    "pin": ("0.9", "[rubric()], cases, artifacts=['prompt.txt'], pinned=['prompt.txt']", 2),
}


class Store:
    """A baseline, its own run, a later good run, and the newest, which regressed."""

    def __init__(self, folder, kind):
        self.folder, self.kind = folder, kind
        good, bad = self._run(worse=False), self._run(worse=True)
        runs = [good | {"created_at": time} for time in (BEFORE, BEFORE.replace("-02T", "-05T"))]
        runs.append(bad | {"created_at": NOW})
        self.whole = {run_file(run): dumps(run).encode() for run in runs}
        self.whole[BASELINE_FILE] = dumps(runs[0] | {"promoted_at": BEFORE}).encode()
        self.documents = [run_file(runs[-1]), BASELINE_FILE]
        self.files = {}
        self._lay_out(self.whole)

    def _run(self, worse):
        score, suite, _ = REGRESSIONS[self.kind]
        self.folder.write("suite.py", SUITE.format(worse=worse, score=score, suite=suite))
        self.folder.write("prompt.txt", "Be rude." if worse else "Be kind.")
        self.project = open_project(str(self.folder.path / "suite.py"), self.folder.path)
        path = self.project.store.run_path(run_suite(self.project, str).ref)
        document = json.loads(path.read_bytes())
        path.unlink()
        return document | {"git_commit": None}

    def _lay_out(self, files):
        for name in self.files.keys() - files.keys():
            (self.folder.path / name).unlink()
        for name, data in files.items() - self.files.items():
            self.folder.write(name, data)
        self.files = files

    def damage(self, seed):
        """The whole store, damaged in one to three ways; says how."""
        rng, files = random.Random(f"{self.kind} {seed}"), dict(self.whole)
        done = [damage(rng, files, self.documents) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
        self._lay_out(files)
        return done

    def mend(self):
        """The suite as it was, and the store without the run that regressed."""
        self._lay_out(
            {name: data for name, data in self.whole.items() if name != self.documents[0]}
        )
        self._run(worse=False)

    def exit_code(self):
        """Any other exception would be 70, and fails the test."""
        try:
            gated = gate(self.project)
        except Refusal:
            return 64
        summary.change_lines(gated.comparison, gated.run, words_in("en"))
        summary.worst_cases(gated.comparison, words_in("en"), 20)
        list(summary.note_lines(gated.comparison, words_in("en")))
        return gated.exit_code


@pytest.fixture(params=REGRESSIONS)
def store(request, folder):
    store = Store(folder, request.param)
    assert store.exit_code() == REGRESSIONS[request.param][2]
    yield store
    forget_files()


def test_damage_is_green_only_if_it_leaves_valid_documents_with_no_regression(store):
    with pytest.raises(AssertionError):
        assert_may_be_green(store.folder.path)
    codes = Counter()
    for seed in range(200):
        done = store.damage(seed)
        try:
            codes[code := store.exit_code()] += 1
            if code == 0:
                assert_may_be_green(store.folder.path)
        except Exception as error:
            error.add_note(f"seed {seed}: {done}")
            raise
    assert codes.keys() <= {0, 1, 2, 64}
    assert codes[64] and codes[REGRESSIONS[store.kind][2]]


@pytest.mark.parametrize("store", ["drop"], indirect=True)
def test_the_command_and_pytest_agree_on_each_outcome(store):
    left = {1: 1, 2: 1, 64: 4}  # digline's exit code, and pytest's
    for seed in range(1000):
        store.damage(seed)
        if (code := store.exit_code()) in left:
            store.folder.digline("compare", "--json", "full", exits=code)
            store.folder.call("pytest", "--digline-suite", "suite.py", exits=left.pop(code))
        if not left:
            break
    assert not left
    store.mend()
    store.folder.digline("compare", "--json", "full")
    store.folder.call("pytest", "--digline-suite", "suite.py")
