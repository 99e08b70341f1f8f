"""How often the paired gate is red, simulated through the real `compare()`.

    python benches/paired_gate.py [--trials N] [--plot docs/paired-gate.svg]

Needs NumPy, and Matplotlib for the plot. Seeded: the same arguments give the same table.
"""

import argparse
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from digline.core import Run, compare, run_from_json

SD = 0.05
THRESHOLD = 0.5
SIZES = [(200, 1), (200, 3), (2000, 1), (2000, 3)]  # cases, samples

# Each judge turns an array of true scores into scores as it would give them.
JUDGES: dict[str, Callable[[Generator, np.ndarray], np.ndarray]] = {
    "normal noise": lambda rng, x: x + rng.normal(0, SD, x.shape),
    "skewed noise": lambda rng, x: x + SD - rng.exponential(SD, x.shape),
    "five steps": lambda rng, x: np.round((x + rng.normal(0, SD, x.shape)) * 4) / 4,
    "a wild 0 on 1%": lambda rng, x: (
        (x + rng.normal(0, SD, x.shape)) * (rng.random(x.shape) > 0.01)
    ),
    "pass/fail, 1% flaky": lambda rng, x: 1.0 * (x > 0) * (rng.random(x.shape) > 0.01),
}
HEADER = (
    '{"schema_version":21,"tenant":"t","environment":"e","suite":"s","config_hash":"h",'
    '"created_at":"now","redacted":true,"projected":false,"target_config":{},"judge_config":{},'
)
GATE = '"gates":[{"assertion_id":"q","alpha":0.01,"min_drop":0.01,"max_case_drop":null}],'


class Cell(NamedTuple):
    judge: str
    cases: int
    samples: int
    drop: float = 0.0
    broken: int = 0
    gated: bool = True


def as_run(draws: np.ndarray, gated: bool) -> Run:
    """`draws` has a row of samples for each case."""
    draws = draws.clip(0, 1).round(6)
    means = draws.mean(axis=1).round(6).tolist()
    cases = []
    for n, (score, samples) in enumerate(zip(means, draws.tolist(), strict=True)):
        status = "pass" if score >= THRESHOLD else "fail"
        sampled = f',"samples":{samples},"sample_min":{min(samples)},"sample_max":{max(samples)}'
        cases.append(
            f'{{"case_id":"{n}","suspended":false,"verdicts":[{{"assertion":"q",'
            f'"assertion_id":"q","score":{score},"status":"{status}","threshold":{THRESHOLD},'
            f'"tolerance":0{sampled if len(samples) > 1 else ""}}}]}}'
        )
    return run_from_json(f'{HEADER}{GATE if gated else ""}"results":[{",".join(cases)}]}}')


def share_red(cell: Cell, trials: int) -> float:
    rng = np.random.default_rng(zlib.crc32(repr(cell).encode()))
    judge, red = JUDGES[cell.judge], 0
    for _ in range(trials):
        before = rng.uniform(0.75, 0.90, (cell.cases, 1)).repeat(cell.samples, axis=1)
        now = before - cell.drop
        now[: cell.broken] = 0
        sides = (as_run(judge(rng, truth), cell.gated) for truth in (now, before))
        red += compare(*sides).has_regressions
    return red / trials


def table(measure: Callable[[list[Cell]], list[float]]) -> None:
    print("| Judge | Change |", " | ".join(f"{n:,} × {k}" for n, k in SIZES), "|")
    print("|---|---|" + "--:|" * len(SIZES))
    changes = {"none": {}, "drop of 0.02": {"drop": 0.02}, "3 cases broken": {"broken": 3}}
    for judge in JUDGES:
        for label, change in changes.items():
            if "drop" in change and judge.startswith("pass/fail"):
                continue
            shares = measure([Cell(judge, *size, **change) for size in SIZES])
            print(f"| {judge} | {label} |", " | ".join(f"{x:.1%}" for x in shares), "|", flush=True)
    (ungated,) = measure([Cell("normal noise", 20, 1, gated=False)])
    print(f"\nWithout a gate, 20 cases, no tolerance, nothing changed: {ungated:.1%} red.")


def plot(measure: Callable[[list[Cell]], list[float]], path: str) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "digline"})
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots(
        subplot_kw={"xlabel": "Drop in every true score", "ylabel": "Red runs, %"}
    )
    drops = [0, 0.005, 0.0075, 0.01, 0.0125, 0.015, 0.02, 0.025, 0.03, 0.04, 0.05, 0.06]
    for (cases, samples), style in zip(
        [(20, 3), *SIZES[:3]], ["o:", "s--", "^-.", "d-"], strict=True
    ):
        shares = measure([Cell("normal noise", cases, samples, drop) for drop in drops])
        label = f"{cases:,} × {samples}"
        axes.plot(drops, [100 * x for x in shares], style, markersize=4, label=label)
    axes.grid(alpha=0.3)
    axes.legend(title="Cases × samples", loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--plot", metavar="FILE", help="draw the plot instead of the table")
    args = parser.parse_args()
    with ProcessPoolExecutor() as pool:

        def measure(cells: list[Cell]) -> list[float]:
            return list(pool.map(partial(share_red, trials=args.trials), cells))

        if args.plot:
            plot(measure, args.plot)
        else:
            table(measure)


if __name__ == "__main__":
    main()
