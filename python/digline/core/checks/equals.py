from collections.abc import Mapping, Sequence
from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.base import BuiltIn
from digline.core.inputs import ALL_KINDS, EvaluatorInputs, OutputKind, output_kind
from digline.core.verdict import Verdict


@frozen
class Equals(BuiltIn):
    """The output equals the case's `expected`. A list equals a tuple; nothing is trimmed."""

    name: str = "equals"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = ALL_KINDS

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        output, expected = inputs.output, inputs.expected
        if refusal := self._accept(output):
            return refusal
        if expected is None:
            return self._error("the case has no expected value")
        kind, expected_kind = output_kind(output), output_kind(expected)
        if kind != expected_kind:
            other = expected_kind or f"of type {type(expected).__name__}"
            return self._error(f"the output is {kind}, but the expected value is {other}")
        if _plain(output) == _plain(expected):
            return self._binary(True, "the output equals the expected value")
        return self._binary(False, "the output differs from the expected value")


def _plain(value: object) -> object:
    if isinstance(value, str | bytes | bytearray):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, Sequence) else value
