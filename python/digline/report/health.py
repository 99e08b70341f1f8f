"""One run's state in words: stale, a trial, stopped early, its errors and its reviewed answers."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from digline._i18n import Words
from digline.core.health import NAMED, first_few, named, some
from digline.core.run import Run

if TYPE_CHECKING:
    from digline._shapes import Agreement, ErrorCount, Health, Listed


class Staleness(NamedTuple):
    """What has changed since a run. It `gates` when the run was taken as `latest`.

    `cases` are those that it did not run. `unfinished` is the key of a newer run that was begun.
    `command` brings the gate up to date for the fewest calls.
    """

    config: bool
    cases: "Listed[str]"
    artifacts: "Listed[str]"
    gates: bool
    sources: Sequence[str] = ()
    edited: Sequence[str] = ()
    undeclared: Sequence[str] = ()
    unfinished: str = ""
    is_future: bool = False
    command: str = "digline run --changed"

    def holds(self) -> bool:
        listed = self.cases["count"], self.artifacts["count"], self.sources, self.edited
        return any((self.config, *listed, self.undeclared, self.unfinished, self.is_future))


def stale_clause(staleness: Staleness, words: Words) -> str:
    clauses = []
    if moved := "; ".join(_changes(staleness, words)):
        clauses.append(words.say("This run is older than the suite: {moved}.", moved=moved))
    if staleness.unfinished:
        clauses.append(words.say("A newer run, {key}, is unfinished.", key=staleness.unfinished))
    if staleness.is_future:
        clauses.append(words.say("This run is dated in the future."))
    return " ".join(clauses)


def stale_clauses(staleness: Staleness, words: Words) -> Iterator[str]:
    """What changed, and what to type."""
    yield stale_clause(staleness, words)
    yield words.say("It is stale, so run the suite again: `{command}`.", command=staleness.command)


def _changes(staleness: Staleness, words: Words) -> Iterator[str]:
    if files := [*staleness.artifacts["first"], *staleness.sources]:
        yield words.say("{files} changed since this run", files=first_few(files))
    if staleness.config:
        yield words.say("its checks or their settings have changed")
    if staleness.cases["count"]:
        yield words.say("it did not run {cases}", cases=named(staleness.cases, NAMED))
    if ids := staleness.edited:
        yield words.count(
            "the case {ids} was edited", "the cases {ids} were edited", len(ids), ids=first_few(ids)
        )
    if ids := staleness.undeclared:
        yield words.say("the suite no longer declares {cases}", cases=first_few(ids))


def trial_heading(exit_code: int | None, words: Words) -> str:
    """In words that no verdict of the gate has. With no `exit_code`, nothing was compared."""
    return {
        None: words.say("Trial, not the gate"),
        0: words.say("Trial, not the gate: these cases held"),
        1: words.say("Trial, not the gate: a case got worse"),
        2: words.say("Trial, not the gate: inconclusive"),
    }[exit_code]


def trial_clauses(run: Run, words: Words) -> Iterator[str]:
    if run.trial:
        yield words.count(
            "This was a trial of {n} case, and not the gate.",
            "This was a trial of {n} cases, and not the gate.",
            len(run.results),
        )


def stopped_clauses(run: Run, words: Words) -> Iterator[str]:
    if run.stopped_early:
        yield words.count(
            "The run stopped early, after {n} case.",
            "The run stopped early, after {n} cases.",
            len(run.results),
        )


def carried_clauses(run: Run, words: Words) -> Iterator[str]:
    if run.carried_over:
        yield words.count(
            "{n} case of {total} was carried over, and not asked again.",
            "{n} cases of {total} were carried over, and not asked again.",
            run.carried_over,
            total=len(run.results),
        )


def contradiction_clauses(health: "Health", words: Words) -> Iterator[str]:
    """The reviewed answers on which a check goes against the person, by what the person said."""

    def cases(direction: str, count: int) -> str:
        found = health["contradictions"]["first"]
        ids = dict.fromkeys(one["case_id"] for one in found if one["direction"] == direction)
        return some(islice(ids, NAMED), count).strip()

    if count := health["passed_no"]:
        yield words.count(
            "The judge passed {n} answer that a person rejected: {cases}.",
            "The judge passed {n} answers that a person rejected: {cases}.",
            count,
            cases=cases("passed_no", count),
        )
    if count := health["failed_yes"]:
        yield words.count(
            "A check failed {n} answer that a person approved: {cases}.",
            "A check failed {n} answers that a person approved: {cases}.",
            count,
            cases=cases("failed_yes", count),
        )


def agreement_clauses(
    now: "Agreement | None", before: "Agreement | None", words: Words
) -> Iterator[str]:
    """How often the judge says what the person did, in the run and in the baseline."""

    def figures(side: "Agreement") -> dict[str, object]:
        rate, low, high = map(_percent, (side["rate"], *side["interval"]))
        share = words.say("{rate}, 95% interval {low} to {high}", rate=rate, low=low, high=high)
        return {"agreed": side["agreed"], "share": share}

    if now:
        yield words.count(
            "The judge agrees with {agreed} of {n} reviewed answer ({share}).",
            "The judge agrees with {agreed} of {n} reviewed answers ({share}).",
            now["judged"],
            **figures(now),
        )
    if now and before:
        yield words.say(
            "In the reference it agreed with {agreed} of {n} ({share}).",
            n=before["judged"],
            **figures(before),
        )


def _percent(share: float) -> str:
    """Only all of them reads as 100%."""
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 else f"{share:.0%}"


def exclusion_clauses(baseline: Run, words: Words) -> Iterator[str]:
    for exclusion in baseline.excluded_at_promotion:
        yield words.say(
            "{by} excluded the case {case} from the reference at {at}.",
            by=exclusion.by,
            case=exclusion.case_id,
            at=exclusion.at,
        )


def error_clauses(health: "Health", words: Words) -> Iterator[str]:
    """Why cases could not be judged. No error's message is given: it may quote an answer."""

    def described(error: "ErrorCount") -> str:
        check = error["check"]
        what = {
            "target_raised": words.say("the target raised an error"),
            "target_shape": words.say("the target returned something other than a response"),
            "disagreement": words.say("too few samples of {check} agree", check=check),
            "check": words.say("{check} gave no score", check=check),
        }[error["kind"]]
        return words.count("{what} ({n} case)", "{what} ({n} cases)", error["cases"], what=what)

    if errors := health["errors"]:
        yield words.say("Why: {errors}.", errors=some(map(described, errors[:NAMED]), len(errors)))
