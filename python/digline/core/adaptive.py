"""What an adaptive run asks again, and when it stops. The rules are those of `compare`, in Rust."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from digline import _native
from digline.core.run import Run

BASELINE_SAMPLES = 5
_EARLY_LOOKS = 5


class Reask(NamedTuple):
    """One more answer to a case, for the sake of these checks."""

    case_id: str
    assertion_ids: tuple[str, ...]


class Reasker:
    """Follows the cases that came out worse until each is cleared or confirmed."""

    def __init__(self, baseline: Run, *, fail_fast: bool = False) -> None:
        self._native = _native.Reasker(baseline.document, fail_fast)

    def add(self, *cases: Run, last: bool = True) -> None:
        """Take the first samples of further cases, in runs that have the real header.

        Unless they are the `last`, this is an early look. It compares all the cases so far, so it
        is for a batch, with no re-ask in flight.
        """
        self._native.add([run.document for run in cases], last)

    def take(self, limit: int) -> list[Reask]:
        """Up to `limit` re-asks, the largest fall first. They are in flight until recorded.

        A case that has been worse many times running may come several times.
        """
        return [Reask(case, tuple(ids)) for case, ids in json.loads(self._native.take(limit))]

    def record(self, case_id: str, scores: Mapping[str, float | None]) -> None:
        """One re-ask's scores by assertion id. None is an error, which leaves a suspect open."""
        for assertion_id, score in scores.items():
            self._native.record(case_id, assertion_id, score)

    @property
    def should_stop(self) -> bool:
        """Whether a `fail_fast` run is already red."""
        return self._native.should_stop

    @property
    def open(self) -> int:
        """How many cases are still to be asked again."""
        return self._native.open

    def estimate(self) -> "ReaskEstimate":
        """The re-asks of the cases that are still `open`."""
        return _estimate(self._native.estimate())

    def recorded_in(self, run: Run, *, stopped_early: bool = False) -> Run:
        """`run` with the recorded scores in the `reasks` of its verdicts."""
        return Run.of(self._native.recorded_in(run.document, stopped_early))


def fail_fast_batches(baseline: Run, case_ids: Iterable[str]) -> list[list[str]]:
    """The stored ids in an order that no author chose, in batches that double in size."""
    prefix = baseline.key.encode()
    order = sorted(case_ids, key=lambda case_id: hashlib.sha256(prefix + case_id.encode()).digest())
    ends = [0, *(len(order) >> halvings for halvings in range(_EARLY_LOOKS, -1, -1))]
    return [order[start:end] for start, end in pairwise(ends) if start < end]


class Calls(NamedTuple):
    """Those `expected` if nothing changed, and the `most` that there can be."""

    expected: float
    most: int


class ReaskEstimate(NamedTuple):
    """Further calls to the target and to each check, by id, and those that confirm one case."""

    target: Calls
    checks: Mapping[str, Calls]
    to_confirm: int


def estimate_reasks(
    empty: Run, baseline: Run, case_ids: Sequence[str], samples: int
) -> ReaskEstimate:
    """For a run with the header of `empty`, from the noise in the baseline's samples."""
    return _estimate(_native.estimate_reasks(empty.document, baseline.document, case_ids, samples))


def _estimate(text: str) -> ReaskEstimate:
    found = json.loads(text)
    checks = {assertion_id: Calls(**calls) for assertion_id, calls in found["checks"].items()}
    return ReaskEstimate(Calls(**found["target"]), checks, found["to_confirm"])


def thin_cases(run: Run) -> list[str]:
    """The ids of the scored cases that were asked fewer times than a baseline needs."""
    return run.document.thin_cases(BASELINE_SAMPLES)
