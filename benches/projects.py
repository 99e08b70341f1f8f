"""Seeded projects of any size and shape, for the benchmarks.

    python benches/projects.py DIR --cases 25000 --samples 5

The documents are made directly, which is far quicker than running the suite. They hold what
running it would give, so `digline run` works there too, and so does digline 0.34.0.
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from digline.core import CaseResult, Run, run_from_json, run_to_json
from digline.host import load_suite, open_project, record
from digline.run import execute
from digline.store import FileResultStore

SUITE = """\
import json
from pathlib import Path

from digline.core import Contains, CostBudget, JudgeReply, Length, LlmRubric
from digline.run import Case, Response, Suite

SHAPE = json.loads(Path(__file__).with_name("shape.json").read_bytes())
ROWS = json.loads(Path(__file__).with_name("cases.json").read_bytes())
SAMPLES = SHAPE["samples"]


def target(case):
    text = "Sorry." if case.vars["worse"] else "Your refund is on its way."
    grade = case.vars["grade"]
    return Response(f"{text} {grade}".ljust(SHAPE["answer"], "."), cost_usd=grade / 1e4)


def judge(prompt):
    grade = int(prompt.rstrip(".").rpartition(" ")[2])
    reason = "Polite, and names the next step. " + "丁寧で正確です。" * (SHAPE["reason"] // 8)
    return JudgeReply(grade / 100 - 0.4 * ("Sorry" in prompt), reason)


def check(n):
    return [
        Contains("refund", name=f"refund-{n}"),
        LlmRubric("Polite.", judge, threshold=0.7, tolerance=0.05, name=f"tone-{n}"),
        Length(minimum=12, name=f"length-{n}"),
        CostBudget(0.02, 0.05, name=f"cost-{n}"),
    ][n % 4]


checks = [check(n) for n in range(SHAPE["checks"])]
more = {}
if SHAPE["gated"]:
    from digline.core import PairedGate

    more["gates"] = [PairedGate(over=check.name) for check in checks]

suite = Suite(
    tenant="acme",
    environment="staging",
    name="support",
    assertions=checks,
    cases=[Case(id=row["id"], vars=row["vars"]) for row in ROWS],
    samples=SAMPLES,
    min_agreement=1 if SAMPLES > 1 else None,
    record_responses=SHAPE["answer"] > 0,
    **more,
)
"""
START = datetime(2026, 1, 5, 9, 0, 0, 1, tzinfo=UTC)
GRADES = range(75, 96)


@dataclass(frozen=True)
class Shape:
    cases: int = 25_000
    checks: int = 4  # on each case
    samples: int = 1
    worse: float = 0.01  # the share of cases that regress in the newest run
    runs: int = 1
    reason: int = 0  # further characters, not ASCII, in a judge's reason
    answer: int = 0  # characters in a recorded answer; 0 records none
    shuffled: int = 0  # 1 puts the newest run's cases in another order
    gated: int = 0  # 1 declares a paired gate over every check
    register: int = 0  # lines in the register


def make(root: Path, shape: Shape, seed: int = 0) -> str:
    """Lay the project out in `root`; gives the key of the baseline, whose run is the oldest."""
    rng = random.Random(seed)
    before = {f"{rng.getrandbits(24):06x}-case-{n}": rng.choice(GRADES) for n in range(shape.cases)}
    ids = rng.sample(list(before), shape.cases) if shape.shuffled else list(before)
    worse = set(rng.sample(ids, round(shape.worse * shape.cases)))
    now = {i: (min(max(before[i] + rng.randint(-2, 2), 75), 95), i in worse) for i in ids}

    root.mkdir(parents=True, exist_ok=True)
    (root / "suite.py").write_text(SUITE, "utf-8")
    (root / "pytest.ini").write_text("[pytest]\n", "utf-8")
    (root / "shape.json").write_text(json.dumps(asdict(shape)), "utf-8")
    template = _every_kind_of_case(root)
    _write_cases(root, now)

    store = FileResultStore(root)
    old = _with_cases(template, {case_id: (grade, False) for case_id, grade in before.items()})
    times = [(START + timedelta(minutes=n)).isoformat() for n in range(shape.runs + 1)]
    baseline = store.write_run(replace(old, created_at=times[0]))
    store.promote_baseline(
        baseline, old.config_hash, expected_baseline=None, declared=None, promoted_at=times[0]
    )
    for time in times[1:-1]:
        store.write_run(replace(old, created_at=time))
    store.write_run(replace(_with_cases(template, now), created_at=times[-1]))
    if shape.register:
        _write_register(root, shape.register)
    return baseline.key


def _write_register(root: Path, lines: int) -> None:
    """A real entry over and over, each time on another run, a minute apart and up to `START`."""
    project = open_project(str(root / "suite.py"), root)
    run = record(project, "latest", "rejected").run
    path = project.store.register_path(run.tenant, run.suite)
    line = path.read_text("utf-8")
    for held in (json.loads(line)["recorded_at"], run.created_at):
        line = line.replace(held, "TIME")
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for n in range(lines, 0, -1):
            time = (START - timedelta(minutes=n)).isoformat()
            key = f"{re.sub('[:.+]', '-', time)}-{run.config_hash}"
            file.write(line.replace("TIME", time).replace(run.key, key))


def _write_cases(root: Path, cases: dict[str, tuple[int, bool]]) -> None:
    rows = [{"id": i, "vars": {"grade": grade, "worse": bad}} for i, (grade, bad) in cases.items()]
    (root / "cases.json").write_text(json.dumps(rows), "utf-8")


def _every_kind_of_case(root: Path) -> Run:
    """A real run of the suite over each input that a case can have."""
    kinds = [(grade, bad) for grade in GRADES for bad in (False, True)]
    _write_cases(root, {str(kind): kind for kind in kinds})
    suite, loaded = load_suite(str(root / "suite.py"))
    return execute(suite, loaded.module.target, created_at=START.isoformat(), modules_unchecked=())


def _with_cases(template: Run, cases: dict[str, tuple[int, bool]]) -> Run:
    tails = {case.case_id: _without_id(case) for case in template.results}

    def pieces() -> Iterator[bytes]:
        for case_id, kind in cases.items():
            yield f'{{"case_id":"{case_id}",'.encode() + tails[str(kind)]

    head, tail = run_to_json(replace(template, results=())).encode().split(b'"results": []')
    return run_from_json(b"".join([head, b'"results":[', b",".join(pieces()), b"]", tail]))


def _without_id(case: CaseResult) -> bytes:
    record: dict[str, Any] = case.to_record()
    del record["case_id"]
    return json.dumps(record, ensure_ascii=False).encode().removeprefix(b"{")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    for field in fields(Shape):
        parser.add_argument(f"--{field.name}", type=field.type, default=field.default)
    settings = vars(parser.parse_args())
    print(make(settings.pop("root"), Shape(**settings)))
