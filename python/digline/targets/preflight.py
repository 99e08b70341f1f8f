"""Refusing, before the first call, cases that a target could not be asked."""

from collections.abc import Callable, Iterable

from digline.errors import RefusedError
from digline.run.case import Case

_CASES_NAMED = 10


def lacking(cases: Iterable[Case], missing: Callable[[Case], Iterable[str]]) -> list[str]:
    """A sentence for each name that is `missing` from some case that will reach the target."""
    ids_by_name: dict[str, list[str]] = {}
    for case in cases:
        if case.calls_target:
            for name in missing(case):
                ids_by_name.setdefault(name, []).append(case.id)
    return [f"no value for {name} in {_cases(ids)}" for name, ids in sorted(ids_by_name.items())]


def refuse(subject: str, problems: list[str]) -> None:
    """Raise one refusal that lists all the problems, if there are any."""
    if problems:
        raise RefusedError(f"{subject} cannot run: {'; '.join(problems)}")


def _cases(ids: list[str]) -> str:
    named = ", ".join(map(repr, ids[:_CASES_NAMED]))
    more = f" and {len(ids) - _CASES_NAMED} more" if len(ids) > _CASES_NAMED else ""
    return f"case{'s' * (len(ids) > 1)} {named}{more}"
