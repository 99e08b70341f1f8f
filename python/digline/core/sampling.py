"""Combining the verdicts of several samples into one, budgets included."""

import math
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from digline.core.numbers import STORAGE_STEP, at_precision, meets, within
from digline.core.verdict import Score, Verdict, status_of

counting_judgements = ContextVar("counting_judgements", default=False)
"""Whether the run's schema has `judgements` and `in_favour` in the metadata of a fold."""


class Spending(dict[str, object]):
    """A budget's metadata. Its type tells it from a custom check's that has the same keys."""

    __slots__ = ("amount", "cap", "over_cap")

    def __init__(self, metadata: Mapping[str, object], amount: float = 0, cap: float = 0) -> None:
        # The defaults let `dataclasses.asdict` rebuild it like any dict.
        super().__init__(metadata)
        self.amount = amount
        self.cap = cap
        self.over_cap = amount > cap and not within(amount, cap)

    def held_to(self, threshold: float, score: float) -> float:
        """`score`, moved if need be so that it meets `threshold` exactly when the cap is kept."""
        threshold = at_precision(threshold)
        if self.over_cap:
            return min(score, max(0.0, at_precision(threshold - STORAGE_STEP)))
        return max(score, threshold)


def combine_samples(verdicts: Sequence[Verdict], *, min_agreement: float) -> Verdict:
    """Combines one check's verdicts on several samples into one.

    It is an error unless those that pass, or those that fail, are at least the share
    `min_agreement` of all samples, errored ones included. The score is the mean, and the status
    comes from that mean, not from the majority.

    Numbers in the metadata are averaged, and other values are kept if they never differ. `samples`,
    `scores`, `agreement`, `errored_samples` and `spread` are added.
    """
    if not verdicts:
        raise ValueError("there are no verdicts to combine")
    first, count = verdicts[0], len(verdicts)
    if count == 1:
        return first
    scores = [score for verdict in verdicts if (score := verdict.score.score) is not None]
    if not scores:
        return _like(first, Score(first.name), f"all {count} samples errored: {first.reason}")
    passes = sum(verdict.status == "pass" for verdict in verdicts)
    agreeing = max(passes, len(scores) - passes)
    tally = {
        "samples": count,
        "agreement": agreeing / count,
        "errored_samples": count - len(scores),
        "scores": scores,
    }
    if counting_judgements.get():
        tally |= _judgements(verdicts)
    if not meets(agreeing / count, min_agreement):
        reason = (
            f"only {agreeing} of {count} samples agree, and min_agreement is {min_agreement:.6g}"
        )
        reason += _details(verdicts, quote_errors=True)
        return _like(first, Score(first.name, None, tally), reason)
    return _averaged(verdicts, scores, tally)


def _judgements(verdicts: Sequence[Verdict]) -> dict[str, int]:
    """How many judgements there were, and how many passed. A sample that is a fold has its own."""
    total = in_favour = 0
    for verdict in verdicts:
        counts: Any = [verdict.score.metadata.get(key) for key in ("judgements", "in_favour")]
        if any(type(count) is not int for count in counts):
            counts = verdict.status != "error", verdict.passed
        total, in_favour = total + counts[0], in_favour + counts[1]
    return {"judgements": total, "in_favour": in_favour}


def _averaged(
    verdicts: Sequence[Verdict], scores: list[float], tally: Mapping[str, Any]
) -> Verdict:
    first, low, high = verdicts[0], min(scores), max(scores)
    mean, reason = at_precision(_mean(scores)), f"the mean of {len(verdicts)} samples"
    each = [verdict.score.metadata for verdict in verdicts]
    metadata = {**_in_common(each), **tally, "spread": high - low}
    costs: list[Any] = [sample.get("cost_usd") for sample in each]
    if all(map(_is_number, costs)):
        metadata["total_cost_usd"] = float(sum(costs))
    if readings := [sample for sample in each if isinstance(sample, Spending)]:
        # Scores flatten far above a cap, so their mean alone would let 0, 0, 50 pass a cap of 1.
        metadata = Spending(metadata, _mean([r.amount for r in readings]), readings[0].cap)
        if metadata.over_cap:
            mean = metadata.held_to(first.threshold, mean)
        if over := sum(reading.over_cap for reading in readings):
            reason += f", {over} over the cap of {metadata.cap:g}, on average {metadata.amount:g}"
    nested = any(verdict.score.samples for verdict in verdicts)
    score = Score(first.name, mean, metadata, scores, low, high, nested)
    return _like(first, score, reason + _details(verdicts, quote_errors=False))


def _in_common(each: Sequence[Mapping[str, object]]) -> dict[str, object]:
    """The keys that every sample has: a number as the mean, another value if it never differs."""
    common: dict[str, object] = {}
    for key, first in each[0].items():
        values: list[Any] = [sample[key] for sample in each if key in sample]
        if len(values) < len(each):
            continue
        if all(map(_is_number, values)):
            common[key] = _mean(values)
        elif all(value == first for value in values):
            common[key] = first
    return common


def _details(verdicts: Sequence[Verdict], *, quote_errors: bool) -> str:
    """Every score, and the reason of the worst sample, which is the one that needs explaining.

    An error's reason may quote a request, so it stays out of a verdict that can be committed.
    """
    scores = [verdict.score.score for verdict in verdicts]
    listed = ", ".join(["error" if score is None else f"{float(score):g}" for score in scores])
    lowest = min(score for score in scores if score is not None)
    worst = scores.index(None if quote_errors and None in scores else lowest)
    return f" ({listed}); sample {worst + 1}: {verdicts[worst].reason}"


def _like(first: Verdict, score: Score, reason: str) -> Verdict:
    return Verdict(
        score,
        first.threshold,
        status_of(score.score, first.threshold),
        reason,
        first.tolerance,
        first.judged,
        assertion_id=first.assertion_id,
        floor_standard_errors=first.floor_standard_errors,
    )


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def with_judge_range(verdict: Verdict, rounds: Sequence[Sequence[Verdict]]) -> Verdict:
    """The verdict, with the widest range of the judge's scores for one answer in its metadata."""
    scores = [[s for v in each if (s := v.score.score) is not None] for each in rounds]
    spread: dict[str, object] = {
        "judge_samples": len(rounds[0]),
        "judge_errored": sum(map(len, rounds)) - sum(map(len, scores)),
    }
    if ranges := [(min(s), max(s), n) for n, s in enumerate(scores, 1) if len(s) > 1]:
        low, high, position = max(ranges, key=lambda found: round(found[1] - found[0], 6))
        spread |= {"judge_min": low, "judge_max": high, "judge_answer": position}
    metadata = {**(verdict.score.metadata or {}), **spread}
    return replace(verdict, score=replace(verdict.score, metadata=metadata))
