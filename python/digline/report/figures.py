"""Scores, money, tokens and durations as tables show them, in the terminal and in pages."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from digline._i18n import Words, figure
from digline.core.run import Run
from digline.core.usage import usage_summary

if TYPE_CHECKING:
    from digline._shapes import CheckLine, Consumed, Spent, UsageSummary

UNKNOWN = "—"
AT_LEAST = "≥"

_STORED_DECIMALS = 6


def decimals(*changes: float | None) -> int:
    """Three, or as many as it takes for none of these changes to read as zero."""
    least = min((abs(change) for change in changes if change), default=1.0)
    return next((n for n in range(3, _STORED_DECIMALS) if least >= 10**-n), _STORED_DECIMALS)


def score(value: float | None, digits: int = 3) -> str:
    return figure(value, digits)


def signed(change: float | None, digits: int = 3) -> str:
    """With its sign, unless it reads as zero."""
    if change is None:
        return UNKNOWN
    return f"{change:+.{digits}f}" if round(change, digits) else score(0.0, digits)


def check_cells(line: "CheckLine", words: Words) -> list[str]:
    """Before, now, change, cases worse and cases better."""
    status, change = line["status"], line["change"]
    digits = decimals(change) if status in ("worse", "better") else 3
    if change is None or status == "incomparable":
        moved = {
            "edited": words.say("edited"),
            "removed": words.say("removed"),
            "new": words.say("added"),
            "errored": words.say("errored"),
            "incomparable": words.say("other cases"),
        }.get(status, UNKNOWN)
    else:
        moved = signed(change, digits)
    if line["scope"] == "run":
        counts = [words.say("yes") if status == side else "" for side in ("worse", "better")]
    else:
        counts = [f"{line['worse']}", f"{line['better']}"] if line["cases"] else ["", ""]
    return [score(line["before"]), score(line["after"]), moved, *counts]


def money(usd: float | None, partial: bool = False) -> str:
    """Cents, or three significant digits. A `partial` amount leaves out calls with no price."""
    if usd is None:
        return UNKNOWN
    digits = next((n for n in range(2, 9) if not 0 < usd < 10 ** (2 - n)), 9)
    whole, fraction = f"{usd:,.{digits}f}".split(".")
    return f"{AT_LEAST * partial}${whole}.{fraction.rstrip('0'):0<2}"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 1000:
        return f"{ms:.0f} ms" if ms >= 1 else "<1 ms"
    return f"{ms / 1000:.{2 if ms < 10_000 else 1}f} s"


def amount(number: float | None) -> str:
    """A count, or a mean of counts."""
    return UNKNOWN if number is None else f"{number:.{1 if number < 10 and number % 1 else 0}f}"


def spent(usage: "Spent") -> str:
    """What the run itself paid."""
    return money(usage["spent_usd"], usage["spent_partial"])


def ratio(before: float | None, now: float | None) -> str:
    """`+12%`, or from twice as much `×2.0`. Empty unless both are known, and the first is not 0."""
    if not before or now is None:
        return ""
    if now >= 2 * before:
        return f"×{now / before:.{1 if now < 100 * before else 0}f}"
    percent = round(100 * (now / before - 1))
    return f"{max(percent, -99 if now else -100):+d}%" if percent else "0%"


class UsageRow(NamedTuple):
    """One figure of two runs, as text. All but the totals are per answer."""

    kind: Literal["cost", "tokens", "latency", "p95", "judge_cost", "judge_tokens", "total"]
    label: str
    before: str
    now: str
    change: str


def usage_rows(before: Run, now: Run, words: Words) -> list[UsageRow]:
    """Cost, tokens and latency: the figures that either run knows."""
    rows = list(_usage_rows([usage_summary(before), usage_summary(now)], words))
    if any(run.trial or run.stopped_early for run in (before, now)):
        rows = [row._replace(change="") for row in rows]  # A few cases do not stand for all.
    return [row for row in rows if (row.before, row.now) != (UNKNOWN, UNKNOWN)]


def _usage_rows(sides: "list[UsageSummary]", words: Words) -> Iterator[UsageRow]:
    targets, judges = [side["target"] for side in sides], [side["judge"] for side in sides]
    yield UsageRow("cost", words.say("cost per answer"), *_costs(targets))
    yield UsageRow("tokens", words.say("tokens per answer"), *_tokens(targets))
    latencies = [side["latency_ms"] for side in sides]
    medians = [latency and latency["median"] for latency in latencies]
    yield UsageRow("latency", words.say("latency, median"), *_cells(medians, duration))
    if any(medians):
        tails = [latency and latency["p95"] for latency in latencies]
        yield UsageRow("p95", words.say("latency, p95"), *_cells(tails, duration))
    yield UsageRow("judge_cost", words.say("judge's cost per answer"), *_costs(judges))
    yield UsageRow("judge_tokens", words.say("judge's tokens per answer"), *_tokens(judges))
    # The runs may have made other numbers of calls, so their totals get no ratio.
    labels = {"target": words.say("spent on the target"), "judge": words.say("spent on judges")}
    for whom, label in labels.items():
        before, now = (side["spent_on"][whom] for side in sides)
        if before["spent_usd"] or now["spent_usd"]:
            yield UsageRow("total", label, spent(before), spent(now), "")
    if any(side["spent_usd"] for side in sides):
        calls = str(sides[0]["calls"]), str(sides[1]["calls"])
        yield UsageRow("total", words.say("calls to the target"), *calls, "")


def _costs(sides: "list[Consumed]") -> tuple[str, str, str]:
    before, now = (money(side["cost_usd"], side["cost_partial"]) for side in sides)
    return before, now, ratio(*(None if s["cost_partial"] else s["cost_usd"] for s in sides))


def _tokens(sides: "list[Consumed]") -> tuple[str, str, str]:
    return _cells(list(map(tokens_of, sides)), amount)


def tokens_of(side: "Consumed") -> float | None:
    """In and out together."""
    read, written = side["input_tokens"], side["output_tokens"]
    return None if read is None or written is None else read + written


def _cells(
    values: Sequence[float | None], shown: Callable[[float | None], str]
) -> tuple[str, str, str]:
    before, now = values
    return shown(before), shown(now), ratio(before, now) if now else ""
