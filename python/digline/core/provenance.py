"""Digests of cases and files, by which a run tells whether it is still up to date."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence, Set
from enum import Enum
from os import PathLike
from typing import Any, NamedTuple

from digline import _native
from digline.core.assertions import Assertion, is_judged
from digline.core.records import canonical, is_empty
from digline.core.run import Run, Sources
from digline.errors import RefusedError
from digline.text import stored

MISSING = "missing"
"""In place of the digest of a file that does not exist, or cannot be read."""


def file_digests(paths: Sequence[str]) -> list[str]:
    """A digest for each file, the same whether its lines end in CRLF or in LF."""
    return [digest or MISSING for digest in _native.file_digests(paths)]


def value_digest(value: object, folder: str) -> str:
    """The digest of a case's variable. A path into `folder` counts as relative to it."""
    return _native.value_digest(value, folder, _simplified)


class VariablesRead(Mapping[str, object]):
    """A case's variables, with a digest of each one that a check reads, which is an expectation."""

    def __init__(self, variables: Mapping[str, object], folder: str) -> None:
        self._variables, self._folder = variables, folder
        self.digests: dict[str, str] = {}

    def __getitem__(self, name: str) -> object:
        value = None
        try:
            return (value := self._variables[name])
        finally:
            self.note(name, value)

    def __iter__(self) -> Iterator[str]:
        # A check that goes through the names would otherwise lose a removed column unseen.
        self.note("*", sorted(str(k) for k, v in self._variables.items() if not is_empty(v)))
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __repr__(self) -> str:
        return repr(dict(self))

    def note(self, name: str, value: object) -> None:
        if (key := stored(str(name))) not in self.digests:
            self.digests[key] = value_digest(None if is_empty(value) else value, self._folder)


class CaseChanges(NamedTuple):
    """The ids of a run's cases that the suite now declares otherwise, or no longer."""

    edited: Sequence[str]
    undeclared: Sequence[str]


class CaseDigests:
    """The digests of cases as they are now. A path into `folder` counts as relative to it."""

    def __init__(self, cases: Sequence[object], checks: Sequence[Assertion], folder: str) -> None:
        # A judge holds the answer against `context`, so an edit to that can loosen the gate.
        context_is_expected = any(map(is_judged, checks))
        try:
            self._native = _native.DeclaredCases(cases, folder, context_is_expected, _simplified)
        except ValueError as error:
            raise RefusedError(str(error)) from None

    def digest(self) -> str:
        """One digest of all the cases, in their order."""
        return self._native.digest()

    def inputs_differing_from(self, other: "CaseDigests") -> list[str]:
        """The ids of the cases that `other` declares otherwise, their expectations aside."""
        return self._native.inputs_differing_from(other._native)

    def changes(self, run: Run) -> CaseChanges:
        return CaseChanges(**json.loads(self._native.changes(run.document)))

    def reusable(self, runs: Sequence[Run]) -> list[tuple[int, int] | None]:
        """For each case, the run and the position of a result that can stand for a fresh one."""
        return self._native.reusable([run.document for run in runs])

    def recorded_in(self, run: Run, sources: Sources, replayed: Run | None = None) -> Run:
        """`run` with `sources` and these digests. A replay's inputs are those of `replayed`."""
        run = Run.of(
            self._native.recorded_in(run.document, replayed.document if replayed else None)
        )
        return dataclasses.replace(run, sources=sources)


def _simplified(value: Any) -> object:
    """A plainer value that is the same in every process, so without addresses or a set's order."""
    if isinstance(value, Enum):
        return value.name, value.value
    if isinstance(value, str | PathLike):
        return str(value).replace("\\", "/") if isinstance(value, PathLike) else str.__str__(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return frozenset(value)
    if isinstance(value, Sequence):
        return list(value)
    if hasattr(value, "__qualname__"):  # a function or a class, whose code is in a source
        return str(value.__qualname__)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # The reprs of NumPy's arrays and pandas' tables leave out their middle.
    for method in ("model_dump", "to_dict", "tolist"):
        if callable(convert := getattr(value, method, None)):
            return convert()
    if " at 0x" not in (text := repr(value)):
        return text
    state = object.__getstate__(value)
    parts = filter(None, state if isinstance(state, tuple) else [state])  # `__dict__`, and slots
    return type(value).__qualname__, [*map(canonical, parts)]
