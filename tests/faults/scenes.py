"""Projects that are ready for a command. Each scene sets one up and gives the command's words."""

import re

PRIVATE = "Mrs Rossi"
"""In the answers and the reasons of the runs that got worse, and nowhere else."""

SUITE = """
from pathlib import Path

from digline.core import Contains, JudgeReply, LlmRubric
from digline.run import Case, Response, Suite

ANSWER = Path("answer.txt").read_text()


def announce():
    if Path("announce").exists():
        print("PAID")


def target(case):
    announce()
    return Response(ANSWER, cost_usd=0.01)


def judge(prompt):
    announce()
    return JudgeReply(0.75, f"It said: {ANSWER}")


judge.priced = True
checks = [Contains("yes"), LlmRubric("Be kind.", judge, 0.5, 0.1)]
suite = Suite("acme", "test", "support", checks, [Case("a"), Case("b")], record_responses=True)
"""
RUNS = ".digline/acme/runs/support"
BASELINE = ".digline/acme/baselines/support.json"
REGISTER = ".digline/acme/register/support.jsonl"
RECORD = ["register", "--run", "latest", "--disposition", "rejected"]


class Stage:
    def __init__(self, machine, folder):
        self.folder = folder
        self.digline = lambda *words, **options: machine(folder, *words, **options).out.strip()

    def answering(self, answer):
        (self.folder / "suite.py").write_text(SUITE)
        (self.folder / "answer.txt").write_text(answer)

    def run(self, answer):
        self.answering(answer)
        return self.digline("run")

    def regressed(self):
        """The keys of the baseline's run, and of a later and worse one."""
        good = self.run("yes")
        self.digline("promote", "--run", good)
        return good, self.run(f"no, {PRIVATE}")

    def age(self):
        """Take every document back to the schema before."""
        for path in [*(self.folder / RUNS).glob("*.json"), self.folder / BASELINE]:
            text = re.sub(rb'"schema_version": \d+', b'"schema_version": 20', path.read_bytes())
            path.write_bytes(text)


def init(stage):
    return ["init"]


def first_run(stage):
    stage.answering(f"no, {PRIVATE}")
    return ["run"]


def resume(stage):
    stage.regressed()
    stage.digline("run", "--max-cost", "0.015", exits=2)
    return ["run", "--resume"]


def rejudge(stage):
    return ["rejudge", "--run", stage.regressed()[1]]


def first_promotion(stage):
    return ["promote", "--run", stage.run(f"no, {PRIVATE}")]


def promotion(stage):
    good, bad = stage.regressed()
    return ["promote", "--run", bad, "--replacing", good]


def first_entry(stage):
    stage.regressed()
    return RECORD


def entry(stage):
    stage.digline(*first_entry(stage))
    return RECORD


def migrate(stage):
    stage.digline(*rejudge(stage))
    stage.age()
    return ["migrate"]


def delete(stage):
    _, bad = stage.regressed()
    stage.digline("rejudge", "--run", stage.digline("rejudge", "--run", bad))
    (stage.folder / RUNS / ".pending").mkdir()
    for segment in (1, 2):
        (stage.folder / RUNS / f".pending/{bad}.{segment}.jsonl").write_text(PRIVATE)
    return ["delete", "--run", bad]


def report(stage):
    good, _ = stage.regressed()
    (stage.folder / ".gitignore").write_text("report.html\n")
    stage.digline("report", "--run", good, "--out", "report.html")
    return ["report", "--out", "report.html"]


SCENES = [init, first_run, resume, rejudge, first_promotion, promotion]
SCENES += [first_entry, entry, migrate, delete, report]
