"""The digests that pair a run with its baseline. Stored documents hold them, so none may move."""

import dataclasses
import json
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex, cast

from digline import _native
from digline.core.numbers import Ratio, as_ratio, at_precision
from digline.core.records import canonical, fields_in_id
from digline.errors import AssertionShapeError, RefusedError

if TYPE_CHECKING:
    from digline.core.run import RecordedGate
    from digline.core.verdict import Check

RATE_NAMES = ("input_per_mtok", "output_per_mtok", "cache_read_per_mtok", "cache_write_per_mtok")


def digest(data: object) -> str:
    """Sixteen hex digits that stand for JSON data. `1` and `1.0` differ."""
    return text_digest(json.dumps(data, sort_keys=True, separators=(",", ":")))


def text_digest(text: str) -> str:
    """The first sixteen hex digits of the text's SHA-256."""
    return _native.short_sha256(text)


def dataclass_identity(obj: object, excluded: Collection[str]) -> str:
    """A check's default id: a digest of its class's name and of its fields, less the `excluded`.

    Checks exclude `threshold`, `tolerance`, `floor_standard_errors`, `by_group` and `judged`.

    - These count: `name`, `accepts`, the order of a list, `800` against `800.0`, the name that a
      `FromCase` reads, the class of a judge object, and every field of a judge that is a dataclass,
      as it is when the suite is built.
    - These do not: decimals after the sixth, the values that a `FromCase` reads, which function is
      the judge, and the value of an object that is not data, such as a path, a date, a plain enum,
      a compiled pattern or a judge's model.
    """
    return digest(identifying_fields(obj, excluded))


def identifying_fields(obj: object, excluded: Collection[str]) -> dict[str, Any]:
    """The data behind `dataclass_identity`."""
    kind = type(obj).__name__
    if not dataclasses.is_dataclass(obj):
        raise AssertionShapeError(
            f"{kind} has no identity: decorate it with @dataclass(frozen=True), "
            "or give it an `identity` string"
        )
    names = [name for name in fields_in_id(obj) if name not in excluded]
    try:
        return {"__type__": kind} | {name: canonical(getattr(obj, name)) for name in names}
    except ValueError as error:
        raise RefusedError(f"{kind} has no identity: in its fields, {error}") from None


class Identified:
    """A dataclass whose id is taken once, so that a judge that keeps count cannot move it."""

    IDENTITY_EXCLUDED: ClassVar[frozenset[str]]
    _shared_fields: ClassVar[Any] = None  # or a wrapper's `__getattr__` would give another check's

    @cached_property
    def identity(self) -> str:
        """What pairs this check's verdicts with the baseline's."""
        return dataclass_identity(self, self.IDENTITY_EXCLUDED)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # A dataclass with slots pickles its fields alone, and would take a new id from them.
        rebuild, arguments, *state = cast("tuple[Any, ...]", super().__reduce_ex__(protocol))
        taken = {key: value for key, value in vars(self).items() if key == "identity"}
        return _rebuilt, (rebuild, arguments, taken), *state


def _rebuilt(
    rebuild: Callable[..., object], arguments: tuple[object, ...], taken: dict[str, str]
) -> object:
    check = rebuild(*arguments)
    vars(check).update(taken)
    return check


def config_hash(
    assertions: "Iterable[Check]",
    *,
    samples: int = 1,
    min_agreement: Ratio | None = None,
    run_assertions: "Iterable[Check]" = (),
    pricing: str = "",
    gates: "Iterable[RecordedGate]" = (),
) -> str:
    """The digest of a suite's rules, which ends each run's key.

    It covers the checks with their thresholds and tolerances, the sampling, the aggregates, the
    gates and a target's declared price. Cases (but for their groups' names), files, models and the
    order of the checks do not enter it.
    """
    checks = list(assertions)
    parts: list[object] = [
        sorted([c.identity, at_precision(c.threshold), at_precision(c.tolerance)] for c in checks),
        samples,
        None if min_agreement is None else as_ratio(min_agreement, "min_agreement"),
        sorted(
            [a.identity, at_precision(float(a.threshold)), at_precision(float(a.tolerance))]
            for a in run_assertions
        ),
    ]
    if pricing:
        parts.append(pricing)
    widths = [
        [check.identity, at_precision(float(width))]
        for check in checks
        if (width := getattr(check, "floor_standard_errors", None)) is not None
    ]
    if widths:
        parts.append({"floor_standard_errors": sorted(widths)})
    if ordered := sorted(gates, key=lambda gate: gate.assertion_id):
        parts.append({"gates": [gate.to_record() for gate in ordered]})
    return digest(parts)


def price_digest(model: str, rates: Mapping[str, float | None]) -> str:
    """The digest of a model's declared price. A rate that `rates` lacks is None."""
    known = {name: at_precision(float(rate)) for name, rate in rates.items() if rate is not None}
    return digest({"model": model} | {name: known.get(name) for name in RATE_NAMES})
