"""A request body declared as data, in which `case.…` strings stand for the case's values."""

from collections.abc import Callable, Mapping

from digline.errors import RefusedError
from digline.run.case import Case

_WHOLE = ("case.id", "case.expected", "case.context")
_KEYED = ("case.vars.", "case.metadata.")


class BodyTemplate:
    """A body whose references, at any depth, are checked now and replaced for each case."""

    def __init__(self, body: Mapping[str, object]) -> None:
        if not isinstance(body, Mapping):
            raise RefusedError(f"body must be a mapping, not a {type(body).__name__}")
        self._body = body
        self._keyed: dict[str, list[str]] = {}
        _substitute(body, self._declare)

    def missing_for(self, case: Case) -> list[str]:
        """The references that the case has no value for."""
        keyed = self._keyed.items()
        return [reference for reference, (field, key) in keyed if key not in getattr(case, field)]

    def fill(self, case: Case) -> object:
        """The body for this case. Values keep their types."""
        if missing := self.missing_for(case):
            raise ValueError(f"case {case.id!r} has no value for {', '.join(missing)}")
        return _substitute(self._body, lambda reference: self._value(reference, case))

    def _declare(self, reference: str) -> None:
        if reference.startswith(_KEYED) and reference not in _KEYED:
            self._keyed[reference] = reference.split(".", 2)[1:]
        elif reference not in _WHOLE:
            known = ", ".join((*_WHOLE, *(f"{prefix}<key>" for prefix in _KEYED)))
            raise RefusedError(f"body refers to {reference!r}, which is none of {known}")

    def _value(self, reference: str, case: Case) -> object:
        if reference in _WHOLE:
            return getattr(case, reference.removeprefix("case."))
        field, key = self._keyed[reference]
        return getattr(case, field)[key]


def _substitute(value: object, replace: Callable[[str], object]) -> object:
    if isinstance(value, str):
        return replace(value) if value.startswith("case.") else value
    if isinstance(value, Mapping):
        return {key: _substitute(item, replace) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_substitute(item, replace) for item in value]
    return value
