"""How a run is out of date, and the sentences that say so."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from digline._i18n import Words
from digline.core.health import first_few, named

if TYPE_CHECKING:
    from digline._shapes import Listed

_NAMED = 5


class Staleness(NamedTuple):
    """What has changed since a run. It `gates` when the run was taken as `latest`.

    `cases` are those that it did not run. `unfinished` is the key of a newer run that was begun,
    and `command` makes a new one.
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
    command: str = "digline run"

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
        yield words.say("it did not run {cases}", cases=named(staleness.cases, _NAMED))
    if ids := staleness.edited:
        yield words.count(
            "the case {ids} was edited", "the cases {ids} were edited", len(ids), ids=first_few(ids)
        )
    if ids := staleness.undeclared:
        yield words.say("the suite no longer declares {cases}", cases=first_few(ids))
