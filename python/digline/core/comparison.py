"""A run against its baseline. The Rust core decides; this gives its answers Python names."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

from digline import _native
from digline._startup import frozen
from digline.core.records import Lazy, Sink
from digline.core.run import Run

if TYPE_CHECKING:
    from digline._shapes import Change, Detail, Overview, Paired, Shape, Summary
    from digline.core.rows import ArtifactDelta, AssertionDelta, ConfigDelta, Outcome, SuiteDelta


@frozen
class Comparison:
    """The result of `compare`: a row for each check on each case, and what else changed.

    - `deltas` is every row, by case id and check id, and then the aggregates and gates.
    - `counts`, `has_regressions`, `regressed`, `errored` and `of` are about the *counted* rows, the
      only ones that can make a run worse. Those of a calibration case or a reviewed answer are not
      counted, nor is an aggregate that was measured over another number of cases.
    - `worst_first`, `incomparable`, `calibration_deltas` and `moved_canaries` are other selections.
    - `artifact_deltas`, `target_config_deltas`, `judge_config_deltas`, `suite_deltas` and
      `loosened_rules` say what else changed, and `paired` has each check's mean change.

    Rows stay in Rust until they are asked for, as `Run.results` do. They index, slice and compare
    like tuples, but call `tuple(...)` on them before `dataclasses.asdict`.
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
    paired: tuple["Paired", ...]
    summary: "Summary" = field(repr=False, compare=False)
    native: _native.Comparison = field(repr=False, compare=False)

    @property
    def has_regressions(self) -> bool:
        return self.summary["counts"]["regressed"] > 0

    @property
    def canary_moved(self) -> bool:
        return self.summary["moved_canaries"] > 0

    @property
    def artifacts_changed(self) -> bool:
        return self.summary["artifacts_changed"]

    @property
    def target_config_changed(self) -> bool:
        return self.summary["target"]["changed"]

    @property
    def judge_config_changed(self) -> bool:
        return self.summary["judge"]["changed"]

    @property
    def pinned_drifted(self) -> bool:
        return bool(self.pinned_changed)

    @property
    def pinned_lost(self) -> bool:
        return self.summary["pins"]["lost"]

    @property
    def pinned_changed(self) -> tuple[str, ...]:
        return tuple(self.summary["pins"]["changed"])

    @property
    def pinned_unchecked(self) -> tuple[str, ...]:
        return tuple(self.summary["pins"]["unchecked"])

    @property
    def pinned_unreferenced(self) -> tuple[str, ...]:
        return tuple(self.summary["pins"]["unreferenced"])

    @property
    def pinned_withdrawn(self) -> tuple[str, ...]:
        return tuple(self.summary["pins"]["withdrawn"])

    @property
    def pinned_gone(self) -> tuple[str, ...]:
        return tuple(self.summary["pins"]["gone"])

    comparability_reduced = judge_config_changed
    pinned_changed_count = property(lambda self: len(self.pinned_changed))
    pinned_unchecked_count = property(lambda self: len(self.pinned_unchecked))
    pinned_unreferenced_count = property(lambda self: len(self.pinned_unreferenced))
    pinned_withdrawn_count = property(lambda self: len(self.pinned_withdrawn))

    @property
    def counts(self) -> dict["Outcome", int]:
        """The counted rows by outcome, without the zeros."""
        return {outcome: count for outcome, count in self.summary["counts"].items() if count}

    @cached_property
    def overview(self) -> "Overview":
        """A line for each check, the groups that moved, and the worst cases with their rows."""
        return cast("Overview", json.loads(self.native.overview()))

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

    @property
    def paired_with_slices(self) -> dict[str, "Paired"]:
        """The checks and their slices, by the assertion id that their gate's row has."""
        return _with_slices(self.paired)

    def notable(self) -> list[int]:
        """The indices of `worst_first`, then of every counted row that is not `unchanged`."""
        moved = ("regressed", "errored", "missing", "new", "improved")
        return self.native.worst_first() + self.native.counted(moved)

    def concerns(self) -> list[tuple[str | None, str, str]]:
        """(case id, check, concern) for every row; None is the id of an aggregate or a gate."""
        return self.native.concerns()

    def provenance(self) -> tuple[dict[str, "Change"], list[str]]:
        """All the sources that differ, each with how, and all the cases that were edited."""
        sources, cases = json.loads(self.native.provenance())
        return dict(sources), cases

    def cases_changed(self) -> tuple[list[str], list[str]]:
        """The ids that only the run has, and those that only the baseline has, sorted."""
        return self.native.cases_changed()

    def shape(self) -> "list[Shape]":
        """For each judged check, how many of its scores sit at 0 or 1."""
        return cast("list[Shape]", json.loads(self.native.shape()))

    def write_deltas(self, sink: Sink, indices: Sequence[int] | None = None) -> None:
        """Write the `deltas` array of `compare --json full`, or only those rows of it."""
        self.native.write_deltas(sink, indices)


def compare(run: Run, baseline: Run) -> Comparison:
    """Pair every verdict of `run` with the baseline's, and decide each pair. Reads nothing else.

    Raises `DifferentTenantsError`, or `DifferentRegimesError` if only one side is projected.
    """
    native = _native.compare(run.document, baseline.document)
    summary: Summary = json.loads(native.summary())
    paired = tuple(summary["paired"])
    return Comparison(
        tenant=run.tenant,
        suite=run.suite,
        config_changed=summary["config_changed"],
        environment=run.environment,
        baseline_environment=baseline.environment,
        deltas=Lazy(len(native), partial(_fetch, native, paired, range(len(native)))),
        artifact_deltas=_changes("ArtifactDelta", summary["artifacts"]),
        target_config_deltas=_changes("ConfigDelta", summary["target"]["deltas"]),
        judge_config_deltas=_changes("ConfigDelta", summary["judge"]["deltas"]),
        reference_unreconciled=tuple((a, b) for a, b in summary["reference_unreconciled"]),
        suite_deltas=_changes("SuiteDelta", summary["rules"]),
        paired=paired,
        summary=summary,
        native=native,
    )


def _with_slices(paired: Sequence["Paired"]) -> dict[str, "Paired"]:
    return {one["assertion_id"]: one for check in paired for one in [check, *check["slices"]]}


# A green gate has no row and often no change to show, so it need not define their classes.


def _changes(kind: str, records: Sequence[Mapping[str, object]]) -> tuple[Any, ...]:
    if not records:
        return ()
    from digline.core import rows

    return tuple(getattr(rows, kind)(**record) for record in records)


def _fetch(
    native: _native.Comparison,
    paired: Sequence["Paired"],
    indices: Sequence[int],
    positions: Sequence[int],
) -> list["AssertionDelta"]:
    from digline.core.rows import AssertionDelta

    gates = _with_slices(paired)
    records: list[Detail] = json.loads(
        native.details([indices[position] for position in positions])
    )
    return [AssertionDelta.from_record(record, gates) for record in records]
