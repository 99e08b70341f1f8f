"""A run against its baseline. The Rust core decides; this gives its answers Python names."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from digline import _native
from digline._startup import frozen
from digline.core.records import Lazy, Record
from digline.core.run import Run

if TYPE_CHECKING:
    from digline.core.rows import ArtifactDelta, AssertionDelta, ConfigDelta, Outcome, SuiteDelta

T = TypeVar("T")


class _Fact(Generic[T]):
    """An attribute that is read from the core's summary, along a path of keys."""

    def __init__(self, convert: type[T], *path: str) -> None:
        self._convert: Any = convert
        self._path = path

    def __get__(self, comparison: "Comparison | None", owner: type) -> T:
        if comparison is None:
            raise AttributeError("this is an attribute of a comparison, not of the class")
        value: Any = comparison.summary
        for key in self._path:
            value = value[key]
        return self._convert(value)  # type: ignore[no-any-return]


@frozen
class Comparison:
    """The result of `compare`. Its rows stay in Rust until they are asked for.

    Only *counted* rows can make it worse: not a calibration case's, nor those of an aggregate that
    was measured over another number of cases.
    """

    tenant: str
    suite: str
    config_changed: bool
    environment: str
    baseline_environment: str
    deltas: Sequence["AssertionDelta"]
    artifact_deltas: tuple["ArtifactDelta", ...]
    target_config_deltas: tuple["ConfigDelta", ...]
    judge_config_deltas: tuple["ConfigDelta", ...]
    reference_unreconciled: tuple[tuple[str, str], ...]
    suite_deltas: tuple["SuiteDelta", ...]
    paired: tuple[Mapping[str, Any], ...]
    summary: Record = field(repr=False, compare=False)
    native: _native.Comparison = field(repr=False, compare=False)

    has_regressions = _Fact(bool, "counts", "regressed")
    canary_moved = _Fact(bool, "moved_canaries")
    artifacts_changed = _Fact(bool, "artifacts_changed")
    target_config_changed = _Fact(bool, "target", "changed")
    judge_config_changed = _Fact(bool, "judge", "changed")
    comparability_reduced = judge_config_changed
    pinned_drifted = _Fact(bool, "pins", "changed")
    pinned_lost = _Fact(bool, "pins", "lost")
    pinned_changed = _Fact(tuple[str, ...], "pins", "changed")
    pinned_unchecked = _Fact(tuple[str, ...], "pins", "unchecked")
    pinned_unreferenced = _Fact(tuple[str, ...], "pins", "unreferenced")
    pinned_withdrawn = _Fact(tuple[str, ...], "pins", "withdrawn")
    pinned_gone = _Fact(tuple[str, ...], "pins", "gone")
    pinned_changed_count = property(lambda self: len(self.pinned_changed))
    pinned_unchecked_count = property(lambda self: len(self.pinned_unchecked))
    pinned_unreferenced_count = property(lambda self: len(self.pinned_unreferenced))
    pinned_withdrawn_count = property(lambda self: len(self.pinned_withdrawn))

    @property
    def counts(self) -> dict["Outcome", int]:
        """The counted rows by outcome, without the zeros."""
        return {outcome: count for outcome, count in self.summary["counts"].items() if count}

    def rows(self, indices: Sequence[int]) -> Sequence["AssertionDelta"]:
        """Those of `deltas`."""
        return Lazy(len(indices), partial(_fetch, self.native, self.paired, indices))

    def of(self, *outcomes: "Outcome") -> Sequence["AssertionDelta"]:
        """The counted rows with any of these outcomes."""
        return self.rows(self.native.counted(outcomes))

    @property
    def regressed(self) -> Sequence["AssertionDelta"]:
        return self.of("regressed")

    @property
    def errored(self) -> Sequence["AssertionDelta"]:
        return self.of("errored")

    @property
    def incomparable(self) -> Sequence["AssertionDelta"]:
        return self.rows(self.native.incomparable())

    @property
    def calibration_deltas(self) -> Sequence["AssertionDelta"]:
        return self.rows(self.native.calibration())

    @property
    def moved_canaries(self) -> Sequence["AssertionDelta"]:
        return self.rows(self.native.moved_canaries())

    @property
    def worst_first(self) -> Sequence["AssertionDelta"]:
        """The rows that a person should look at: regressions by size, then the rest by concern."""
        return self.rows(self.native.worst_first())

    @property
    def config_changes(self) -> tuple["ConfigDelta", ...]:
        return tuple(delta for delta in self.target_config_deltas if delta.outcome == "changed")

    @property
    def loosened_rules(self) -> tuple["SuiteDelta", ...]:
        return tuple(delta for delta in self.suite_deltas if delta.loosened)


def compare(run: Run, baseline: Run) -> Comparison:
    """Pair every verdict of `run` with the baseline's, and decide each pair. Reads nothing else.

    Raises `DifferentTenantsError`, or `DifferentRegimesError` if only one side is projected.
    """
    native = _native.compare(run.document, baseline.document)
    tally, changes, paired = json.loads(native.summary())
    return Comparison(
        tenant=run.tenant,
        suite=run.suite,
        config_changed=changes["config_changed"],
        environment=run.environment,
        baseline_environment=baseline.environment,
        deltas=Lazy(len(native), partial(_fetch, native, paired, range(len(native)))),
        artifact_deltas=_changes("ArtifactDelta", changes["artifacts"]),
        target_config_deltas=_changes("ConfigDelta", changes["target"]["deltas"]),
        judge_config_deltas=_changes("ConfigDelta", changes["judge"]["deltas"]),
        reference_unreconciled=tuple(map(tuple, tally["reference_unreconciled"])),
        suite_deltas=_changes("SuiteDelta", changes["rules"]),
        paired=tuple(paired),
        summary=tally | changes,
        native=native,
    )


# A green gate has no row and often no change to show, so it need not define their classes.


def _changes(kind: str, records: list[Record]) -> tuple[Any, ...]:
    if not records:
        return ()
    from digline.core import rows

    return tuple(getattr(rows, kind)(**record) for record in records)


def _fetch(
    native: _native.Comparison,
    paired: Sequence[Any],
    indices: Sequence[int],
    positions: Sequence[int],
) -> list["AssertionDelta"]:
    from digline.core.rows import AssertionDelta

    gates = {check["assertion_id"]: check for check in paired}
    records = json.loads(native.details([indices[position] for position in positions]))
    return [AssertionDelta.from_record(record, gates) for record in records]
