"""False alarms, catches and calls of the adaptive gate, through the real runner and `compare()`.

    python benches/adaptive_gate.py [--trials N] [--tables unchanged changed] [--scores FILE]

`--scores` resamples a real model's answers, which `real_noise.py` collects. Seeded: the same
arguments give the same tables.
"""

import argparse
import json
import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from digline.core import AssertionBase, EvaluatorInputs, Run, Verdict, compare
from digline.core.exit_codes import gate_verdict
from digline.run import Case, Limits, Response, Suite, execute

SD = 0.05
SIZES = (20, 200, 2000)
BLOCK = 20
"""Trials to a task. A baseline costs four runs, so at 2,000 cases a block shares one."""

rng = random.Random()


def _normal(truth: float) -> float:
    return truth + rng.gauss(0, SD)


def _flaky(truth: float, rate: float = 0.01) -> float:
    return float(truth > 0 and rng.random() > rate)


# Each turns a case's number and its true score into a score as a judge would give it.
MODELS: dict[str, Callable[[int, float], float]] = {
    "Normal": lambda n, truth: _normal(truth),
    "Skewed": lambda n, truth: truth + SD - rng.expovariate(1 / SD),
    "Five steps": lambda n, truth: round(_normal(truth) * 4) / 4,
    "A wild 0 on 1%": lambda n, truth: _normal(truth) * (rng.random() > 0.01),
    "Pass/fail, 1% flaky": lambda n, truth: _flaky(truth),
    "The same, 2% coin flips": lambda n, truth: _flaky(truth, 0.5 if n % 50 == 7 else 0.01),
}


class Cell(NamedTuple):
    """`drop` lowers the first of `groups` groups, and `broken` cases score 0."""

    model: str
    cases: int
    checks: int = 1
    drop: float = 0.0
    groups: int = 1
    broken: int = 0
    fail_fast: bool = False
    scores: Path | None = None


class Trial(NamedTuple):
    exit_code: int
    calls: int


@dataclass(frozen=True)
class Given(AssertionBase):
    """Gives the score that the target drew for it."""

    KIND = "deterministic"

    name: str
    threshold: float = 0.5
    tolerance: float = 0.0

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        return _verdict(self.name, inputs.output[self.name])


@cache
def _verdict(name: str, score: float) -> Verdict:
    return Given(name)._graded(score, "drawn")


@cache
def _real_scores(path: Path) -> dict[str, list[list[float]]]:
    return json.loads(path.read_bytes())


class Application:
    """A target whose answer is its scores, and which counts its calls."""

    def __init__(self, cell: Cell) -> None:
        self.cell, self.calls, self.is_changed = cell, 0, False
        self.truths = [rng.uniform(0.75, 0.90) for _ in range(cell.cases)]
        self.broken = set(rng.sample(range(cell.cases), cell.broken))
        self.names = cell.model.split(" + ") if cell.scores else [*"abcde"[: cell.checks]]

    def __call__(self, case: Case) -> Response:
        self.calls += 1
        cell, n = self.cell, int(case.id)
        is_broken = self.is_changed and n in self.broken
        if cell.scores:
            real = _real_scores(cell.scores)
            sample = rng.randrange(len(real[self.names[0]][n]))
            return Response({k: 0.0 if is_broken else real[k][n][sample] for k in self.names})
        drop = cell.drop if self.is_changed and n % cell.groups == 0 else 0
        truth = 0 if is_broken else self.truths[n] - drop
        scores = ((name, MODELS[cell.model](n, truth)) for name in self.names)
        return Response({name: round(min(max(score, 0.0), 1.0), 4) for name, score in scores})


def block_of_trials(cell: Cell, block: int) -> list[Trial]:
    rng.seed(f"{cell._replace(scores=None)} {block}")
    cases = [
        Case(str(n), group=f"g{n % cell.groups}" if cell.groups > 1 else None)
        for n in range(cell.cases)
    ]
    trials = []
    for n in range(BLOCK):
        if n % max(1, cell.cases // 100) == 0:
            target = Application(cell)
            suite = Suite("t", "e", "s", [*map(Given, target.names)], cases)
            run: Callable[..., Run] = partial(execute, suite, target, limits=Limits(jobs=1))
            baseline = run(
                created_at=f"2026-01-01T00:{block % 60:02}:{n:02}+00:00", for_baseline=True
            )
            target.is_changed = True
        target.calls = 0
        new = run(
            created_at="2026-02-01T00:00:00+00:00", baseline=baseline, fail_fast=cell.fail_fast
        )
        trials.append(Trial(gate_verdict(new, compare(new, baseline)).exit_code, target.calls))
    return trials


def tables(names: Sequence[str], scores: Path | None) -> Iterator[tuple[str, Cell]]:
    if scores:
        checks = list(_real_scores(scores))
        for model in (*checks, " + ".join(checks)):
            cell = Cell(model, len(_real_scores(scores)[checks[0]]), scores=scores)
            yield "Nothing changed", cell
            yield "One case broken", cell._replace(broken=1)
    if "changed" in names:
        yield "All drop 0.05, fail fast", Cell("Normal", 2000, drop=0.05, fail_fast=True)
        yield "One group of 20 drops 0.05", Cell("Normal", 2000, drop=0.05, groups=20)
        yield from (("One case broken", Cell(model, 2000, broken=1)) for model in MODELS)
    if "unchanged" in names:
        for cases in SIZES:
            for checks_ in (1, 5):
                yield from (("Nothing changed", Cell(model, cases, checks_)) for model in MODELS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--tables", nargs="*", default=["unchanged", "changed"])
    parser.add_argument("--scores", type=Path)
    args = parser.parse_args()
    print(
        "| Change | Model | Cases | Checks | Red | No answer | Calls a case | Calls: mean, most |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for change, cell in tables(args.tables, args.scores):
            blocks = pool.map(partial(block_of_trials, cell), range(-(-args.trials // BLOCK)))
            codes, calls = zip(*(trial for block in blocks for trial in block), strict=True)
            mean = fmean(calls)
            red, other = (codes.count(code) / len(codes) for code in (1, 2))
            print(
                f"| {change} | {cell.model} | {cell.cases} | {cell.checks} | {red:.1%} "
                f"| {other:.1%} | {mean / cell.cases:.2f} | {mean:.0f}, {max(calls)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
