"""Projects that are ready for a command. Each scene sets one up and gives the command's words."""

import json
import re

PRIVATE = "Mrs Rossi"
"""In the answers and the reasons of the runs that got worse, and nowhere else."""

SUITE = """
from pathlib import Path

from digline.core import Contains, JudgeReply, LlmRubric
from digline.run import Response, Suite, read_cases, record_judge_call

ANSWER = Path("answer.txt").read_text()


def announce():
    if Path("announce").exists():
        print("PAID")


def target(case):
    announce()
    return Response(ANSWER, cost_usd=0.01, latency_ms=1)


def judge(prompt):
    announce()
    record_judge_call(None, 0.001)
    return JudgeReply(0.75, f"It said: {ANSWER}")


judge.priced = True
checks = [Contains("yes"), LlmRubric("Be kind.", judge, 0.5, 0.1)]
suite = Suite("acme", "test", "support", checks, read_cases("cases.jsonl"), record_responses=True)
"""
PYPROJECT = b'# Mine.\r\n[tool.pytest.ini_options]\r\ntestpaths = ["tests"]'
RUNS = ".digline/acme/runs/support"
BASELINE = ".digline/acme/baselines/support.json"
REGISTER = ".digline/acme/register/support.jsonl"
RECORD = ["register", "--run", "latest", "--disposition", "rejected"]


class Stage:
    def __init__(self, machine, folder):
        self.folder = folder
        self.exits = 0
        """What the scene's command exits with when nothing goes wrong."""
        self.digline = lambda *words, **options: machine(folder, *words, **options).out.strip()

    def answering(self, answer):
        (self.folder / "suite.py").write_text(SUITE)
        (self.folder / "answer.txt").write_text(answer)
        self.with_cases("a", "b")

    def run(self, answer, *flags):
        self.answering(answer)
        return self.digline("run", *flags)

    def with_cases(self, *ids):
        """Other cases, in the file from which the suite reads them."""
        (self.folder / "cases.jsonl").write_text("".join(f'{{"id": "{id}"}}\n' for id in ids))

    def unfinished(self, *words):
        """The key of a run that stopped at its cost cap."""
        self.digline(*words, "--max-cost", "0.015", exits=2)
        return max(self.folder.glob(f"{RUNS}/.pending/*.jsonl")).name.partition(".")[0]

    def adaptive(self):
        """An adaptive baseline, and a target that has broken since."""
        self.digline("promote", "--run", self.run("yes", "--for-baseline"))
        self.answering(f"no, {PRIVATE}")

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
    stage.exits = 1
    return ["report", "--out", "report.html"]


def init_beside_pyproject(stage):
    (stage.folder / "config").mkdir()
    (stage.folder / "config/project.toml").write_bytes(PYPROJECT)
    (stage.folder / "config/project.toml").chmod(0o640)
    (stage.folder / "pyproject.toml").symlink_to("config/project.toml")
    return ["init"]


def try_case(stage):
    stage.regressed()
    stage.exits = 1
    return ["try", "--case", "a"]


def try_for_baseline(stage):
    stage.answering(f"no, {PRIVATE}")
    return ["try", "--case", "a", "--for-baseline"]


def changed_run(stage):
    stage.regressed()
    stage.with_cases("a", "b", "c")
    return ["run", "--changed"]


def run_for_baseline(stage):
    return [*first_run(stage), "--for-baseline"]


def adaptive_run(stage):
    stage.adaptive()
    return ["run"]


def adaptive_resume(stage):
    stage.adaptive()
    stage.digline("run", "--max-cost", "0.055", exits=2)
    [segment] = stage.folder.glob(f"{RUNS}/.pending/*.jsonl")
    assert '"reask"' in segment.read_text()
    return ["run", "--resume"]


def fail_fast(stage):
    stage.adaptive()
    return ["run", "--fail-fast"]


def overtaken_resume(stage):
    """Two runs are resumed after a later one, so that the second replaces the note `.latest`."""
    stage.regressed()
    first, second = stage.unfinished("run"), stage.unfinished("run")
    stage.digline("run")
    stage.digline("run", "--resume", first)
    return ["run", "--resume", second]


def run_after_overtaken(stage):
    """It adds to the note `.latest`."""
    stage.digline(*overtaken_resume(stage))
    return ["run"]


def rejudge_resume(stage):
    words = rejudge(stage)
    stage.digline(*words, "--max-cost", "0.001", exits=2)
    return [*words, "--resume"]


def promote_case(stage):
    good, _ = stage.regressed()
    tried = stage.digline("try", "--case", "a", "--json", exits=1)
    return ["promote", "--run", json.loads(tried)["key"], "--case", "a", "--replacing", good]


def promote_redacted(stage):
    return [*promotion(stage), "--redacted"]


def promote_with_answers(stage):
    return [*promotion(stage), "--with-answers"]


def promote_excluding(stage):
    words = first_promotion(stage)
    stage.with_cases("a")
    return [*words, "--exclude", "b", "--by", "a reviewer"]


def promote_with_merge_rule(stage):
    """The store's .gitattributes has no rule for baselines, so one is put beside them."""
    words = promotion(stage)
    (stage.folder / ".digline/.gitattributes").write_text("*/register/*.jsonl merge=union\n")
    return words


def migrate_to(stage):
    stage.regressed()
    return ["migrate", "--to", "24"]


def migrate_trial_and_stopped(stage):
    stage.digline(*fail_fast(stage))
    stage.digline("try", "--case", "a", exits=None)
    return ["migrate", "--to", "24"]


def delete_trial(stage):
    tried = stage.digline(*try_case(stage), "--json", exits=1)
    stage.exits = 0
    return ["delete", "--run", json.loads(tried)["key"]]


def delete_stopped(stage):
    key = stage.digline(*fail_fast(stage))
    assert (stage.folder / RUNS / f".stopped/{key}.json").exists()
    return ["delete", "--run", key]


SCENES = [init, first_run, resume, rejudge, first_promotion, promotion]
SCENES += [first_entry, entry, migrate, delete, report]
SAMPLED = [init_beside_pyproject, try_case, try_for_baseline, changed_run, run_for_baseline]
SAMPLED += [adaptive_run, adaptive_resume, fail_fast, overtaken_resume, run_after_overtaken]
SAMPLED += [rejudge_resume, promote_case, promote_redacted, promote_with_answers, promote_excluding]
SAMPLED += [promote_with_merge_rule, migrate_to, migrate_trial_and_stopped]
SAMPLED += [delete_trial, delete_stopped]
"""These write through the same code as the others, so a sample of their points will do."""
