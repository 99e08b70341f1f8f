"""What calls consumed: tokens, money and time, in all and per answer."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

from digline._native import Document
from digline._startup import frozen
from digline.core.records import Record, check, given

if TYPE_CHECKING:
    from digline._shapes import Consumed, Spent, UsageSummary


@frozen
class Usage:
    """Token counts, which add with `+`. `thinking_tokens` are among the output; None is unknown."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    thinking_tokens: int | None = None

    def __post_init__(self) -> None:
        check("tokens", self.to_record())

    def __add__(self, other: "Usage") -> "Usage":
        if not isinstance(other, Usage):
            return NotImplemented
        return _sum_of([self, other])

    def to_record(self) -> Record:
        # A count may come as a float or a NumPy integer; one with a fraction is left to be refused.
        return {
            name: count if type(count) is int else float(count) if count % 1 else int(count)
            for name, count in vars(self).items()
            if count is not None
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**record)


NO_USAGE = Usage(0, 0)
"""Zero tokens, for a sum of `Usage` to start from."""


def total_usage(parts: Iterable[Usage | None]) -> Usage | None:
    """The sum, which is unknown if any part is."""
    listed = list(parts)
    known = [part for part in listed if part is not None]
    if not known or len(known) < len(listed):
        return None
    return known[0] if len(known) == 1 else _sum_of(known)


def _sum_of(parts: Sequence[Usage]) -> Usage:
    thinking = [part.thinking_tokens for part in parts if part.thinking_tokens is not None]
    return Usage(
        sum(part.input_tokens for part in parts),
        sum(part.output_tokens for part in parts),
        sum(part.cache_read_tokens for part in parts),
        sum(part.cache_write_tokens for part in parts),
        sum(thinking) if len(thinking) == len(parts) else None,
    )


@frozen
class CallTotals:
    """The calls, tokens and cost of one side, the target or the judges. Totals add with `+`.

    `counted` is how many calls reported tokens. `every_call_seen` is false if a call raised or
    timed out, and `every_cost_known` if one reported no cost. Both are None for a judge that keeps
    no accounts.
    """

    calls: int = 0
    counted: int = 0
    tokens: Usage = NO_USAGE
    spent_usd: float = 0.0
    every_call_seen: bool | None = None
    every_cost_known: bool | None = None

    def __post_init__(self) -> None:
        check("totals", self.to_record())

    @property
    def partial(self) -> bool:
        """Whether some call is missing from the token counts."""
        return self.counted < self.calls

    def __add__(self, other: "CallTotals") -> "CallTotals":
        return CallTotals(
            self.calls + other.calls,
            self.counted + other.counted,
            total_usage(side.tokens for side in (self, other) if side.counted) or NO_USAGE,
            self.spent_usd + other.spent_usd,
            _both(self.every_call_seen, other.every_call_seen),
            _both(self.every_cost_known, other.every_cost_known),
        )

    def to_record(self) -> Record:
        tokens = self.tokens.to_record() if self.counted else None
        return given(**vars(self) | {"tokens": tokens, "spent_usd": float(self.spent_usd)})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        tokens = record.get("tokens")
        fields: Record = record | {"tokens": Usage.from_record(tokens) if tokens else NO_USAGE}
        return cls(**fields)


def _both(a: bool | None, b: bool | None) -> bool | None:
    return False if a is False or b is False else a and b


NO_CALLS = CallTotals(every_call_seen=True, every_cost_known=True)
"""The totals of a side that made no call, and so is known to have cost nothing."""
_NO_ACCOUNTS = CallTotals()


@frozen
class RunUsage:
    """A run's bill: the calls, tokens and cost of its target and of its judges."""

    target: CallTotals = _NO_ACCOUNTS
    judge: CallTotals = _NO_ACCOUNTS

    def __add__(self, other: "RunUsage") -> "RunUsage":
        return RunUsage(self.target + other.target, self.judge + other.judge)

    def to_record(self) -> Record:
        return {"target": self.target.to_record(), "judge": self.judge.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(*(CallTotals.from_record(record[side]) for side in ("target", "judge")))


NO_BILL = RunUsage(NO_CALLS, NO_CALLS)

_MEASURES = ("cost_usd", "input_tokens", "output_tokens")


class _Stored(Protocol):
    @property
    def document(self) -> Document: ...


def usage_summary(run: _Stored) -> "UsageSummary":
    """A run's cost, tokens and latency: the `usage` in the JSON of `compare`, `diff` and `list`.

    - `target` and `judge` have the means per answer: `cost_usd`, `input_tokens` and
      `output_tokens`. Cached tokens count, and re-asks do not. `cost_partial` says that calls with
      no price are left out.
    - `latency_ms` has the `median` and the `p95` of the answers. A target that reports no latency
      is timed while it runs, though no check sees that time.
    - `spent_usd` is what that very run paid, over all of its resumes, and `spent_partial` says that
      it leaves calls out. `spent_on` has both for each side, and `calls` counts the target's.

    `--changed` and `--retry-errors` average the figures per answer with those of the runs that they
    reuse, and take the latency of the run that gave the most cases. `rejudge` keeps the target's.
    What is unknown is null, such as the latency of a run by digline 0.34.0.
    """
    bill, figures = json.loads(run.document.usage())[0], per_answer_of(run)
    sides = {side: [bill[side]] if bill else [] for side in ("target", "judge")}
    return {
        "target": _with_unknowns(figures.get("target", {})),
        "judge": _with_unknowns(figures.get("judge", {})),
        "latency_ms": figures.get("latency_ms"),
        **_spent(sides["target"] + sides["judge"]),
        "spent_on": {side: _spent(totals) for side, totals in sides.items()},
        "calls": bill["target"]["calls"] if bill else 0,
    }


def _spent(sides: Sequence[Record]) -> "Spent":
    spent = round(sum(totals["spent_usd"] for totals in sides), 6)
    is_known = bool(sides) and all(map(_is_priced, sides))
    return {
        "spent_usd": spent if spent or is_known else None,
        "spent_partial": spent > 0 and not is_known,
    }


def per_answer_of(run: _Stored) -> Record:
    """The stored figures. A run that has none made one call to the target for each answer."""
    bill, figures = json.loads(run.document.usage())
    if figures is None and bill and bill["target"]["calls"]:
        return per_answer(bill, bill["target"]["calls"])
    return figures or {}


def per_answer(bill: Record, answers: int, latencies: Sequence[float] = ()) -> Record:
    """The figures that a run stores, from the record of a `RunUsage` for so many answers."""
    figures = {side: _consumed(totals, answers) for side, totals in bill.items()}
    if ordered := sorted(latencies):
        median = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
        p95 = ordered[-1 - len(ordered) // 20]
        figures["latency_ms"] = {"median": round(median), "p95": round(p95)}
    return figures


def weighted(parts: Sequence[tuple[Record, int]]) -> Record:
    """The figures of a run that is made of others, each with its number of cases.

    A percentile cannot be averaged, so the latency is that of the largest part.
    """
    cases = sum(count for _, count in parts)
    figures = given(latency_ms=max(parts, key=lambda part: part[1])[0].get("latency_ms"))
    for side in ("target", "judge"):
        shares = [(part.get(side, {}), count / cases) for part, count in parts]
        figures[side] = {
            name: _significant(sum(one[name] * share for one, share in shares))
            for name in _MEASURES
            if all(name in one for one, _ in shares)
        }
        figures[side]["cost_partial"] = any(one.get("cost_partial") for one, _ in shares)
    return figures


def _consumed(totals: Record, answers: int) -> Record:
    figures, is_priced = {}, _is_priced(totals)
    if totals["spent_usd"] or (is_priced and totals["calls"]):
        figures = {"cost_usd": _significant(totals["spent_usd"] / answers)}
        figures["cost_partial"] = not is_priced
    if (tokens := totals.get("tokens")) and totals["counted"]:
        # The calls that reported no tokens are taken to be like those that did.
        share = totals["calls"] / totals["counted"] / answers
        read = ("input_tokens", "cache_read_tokens", "cache_write_tokens")
        figures["input_tokens"] = _significant(share * sum(tokens.get(name, 0) for name in read))
        figures["output_tokens"] = _significant(share * tokens["output_tokens"])
    return figures


def _is_priced(totals: Record) -> bool:
    """Where nobody kept accounts, a bill of 0 may only mean that no price was known."""
    known: bool | None = totals.get("every_cost_known")
    return bool(totals["spent_usd"]) if known is None else known


def _significant(number: float) -> float:
    return float(f"{number:.4g}")


def _with_unknowns(side: Mapping[str, Any]) -> "Consumed":
    return cast("Consumed", {**dict.fromkeys(_MEASURES), "cost_partial": False, **side})
