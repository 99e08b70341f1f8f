"""Choosing cases by id, pattern, group, last result or at random."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from digline.core.comparison import compare
from digline.core.health import first_few
from digline.core.rows import AssertionDelta
from digline.errors import UsageError
from digline.host.project import LATEST, Project, resolve_key
from digline.store.layout import RunRef
from digline.store.reader import readable
from digline.text import from_system, stored

_WORSE = ("contradicted", "regressed", "canary_rose", "errored", "unconfirmed", "out_of_band")


class CaseSelection(NamedTuple):
    """Which cases `try_cases` asks.

    It takes those that any of `cases`, `groups` and `worse` names, and then a `sample` of them.
    """

    cases: Sequence[str] = ()
    groups: Sequence[str] = ()
    worse: bool = False
    sample: int | None = None

    def flags(self) -> dict[str, object]:
        names = "--case", "--group", "--worse", "--sample"
        return dict(zip(names, (tuple(self.cases), tuple(self.groups), *self[2:]), strict=True))

    def ids_in(self, project: Project) -> list[str]:
        """In the suite's order, and none that is suspended. Refuses an empty selection."""
        cases, is_named = project.suite.cases, self.cases or self.groups or self.worse
        if not (is_named or self.sample):
            raise UsageError("choose the cases to try with --case, --group, --worse or --sample")
        ids = set(matching("--case", map(from_system, self.cases), [case.id for case in cases]))
        groups = matching("--group", map(from_system, self.groups), project.suite.groups())
        worse = _worse(project) if self.worse else set()
        named = [
            c
            for c in cases
            if not is_named or c.id in ids or c.group in groups or stored(c.id) in worse
        ]
        chosen = [case.id for case in named if case.suspended is None]
        if not named:
            raise UsageError(
                "--worse selects nothing: no case regressed or errored in the latest run"
            )
        if not chosen:
            suspended = first_few([case.id for case in named])
            raise UsageError(f"every selected case is suspended: {suspended}")
        # By a digest, so that adding a case to the suite replaces at most one of the sample.
        drawn = set(
            sorted(chosen, key=lambda id: hashlib.sha256(stored(id).encode()).digest())[
                : self.sample
            ]
        )
        return [case_id for case_id in chosen if case_id in drawn]


def matching(flag: str, patterns: Iterable[str], names: Sequence[str]) -> list[str]:
    """The names that are given, or that match a shell pattern. Each pattern must find one."""
    known, found = set(names), set()
    for pattern in patterns:
        matches = [pattern] if pattern in known else [n for n in names if fnmatchcase(n, pattern)]
        if not matches:
            raise UsageError(f"{flag} {pattern!r} matches nothing{nearest(pattern, names)}")
        found.update(matches)
    return [name for name in names if name in found]


def nearest(name: str, names: Sequence[str]) -> str:
    """A parenthesis with the most similar of `names`, if there are any."""
    close = get_close_matches(name, names, n=3) or get_close_matches(name, names[:1000], 3, 0)
    return f" (the nearest: {', '.join(close)})" if close else ""


def _worse(project: Project) -> set[str]:
    """The cases that regressed or errored in the latest run, stale or not."""
    store, suite = project.store, project.suite
    ref = RunRef(suite.tenant, suite.name, resolve_key(store, suite, LATEST).key)
    run, baseline = store.read_with_baseline(ref, answers=False)
    # Against itself, a run shows its errors, new cases' included.
    sides = [run] if baseline is None else [run, readable(baseline)]
    rows = [
        row
        for side in sides
        for row in compare(run, side).worst_first
        if row.scope == "case"
        and row.concern in _WORSE
        and (row.concern != "errored" or (row.current and row.current.status == "error"))
    ]
    return {row.case_id for row in _without_likely_noise(rows)}


def _without_likely_noise(rows: Sequence[AssertionDelta]) -> Iterator[AssertionDelta]:
    """Once a check has five confirmed cases, its other falls are not asked again.

    Noise lowers a sixth of all cases, so only a fall of at least half a confirmed one is chosen.
    """

    def check(row: AssertionDelta) -> object:
        return row.current and row.current.assertion_id

    least_fall: dict[object, float] = {}
    for row in rows:
        if row.gate_effect == "confirmed":
            least_fall[check(row)] = min(-(row.delta or 0), least_fall.get(check(row), 1))
    for row in rows:
        if row.gate_effect != "suspected" or -2 * (row.delta or 0) >= least_fall.get(check(row), 0):
            yield row
