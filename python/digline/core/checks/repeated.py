"""`Repeated`: one check asked several times about the same answer."""

import dataclasses
from dataclasses import field
from functools import cached_property
from typing import Any

from digline._startup import frozen
from digline.core.assertions import Assertion, Repeating, refuse_unless_check
from digline.core.awaiting import awaited
from digline.core.identity import digest, identifying_fields
from digline.core.inputs import ALL_KINDS, EvaluatorInputs, OutputKind
from digline.core.numbers import Ratio, checked_agreement
from digline.core.sampling import combine_samples
from digline.core.verdict import Verdict
from digline.errors import RefusedError


@frozen
class Repeated(Repeating):
    """Asks the check `inner` `samples` times about the same answer, which steadies a noisy judge.

    The verdicts become one as in `combine_samples`. Write `min_agreement` as a fraction that can
    occur, such as `"2/3"`. The threshold, the tolerance and by default the name are `inner`'s.
    Unlike elsewhere, `inner`'s threshold and tolerance are part of the id, and its class is not.
    """

    KIND = "wrapper"

    inner: Assertion
    samples: int
    min_agreement: Ratio
    name: str = ""
    threshold: float = field(init=False)
    tolerance: float = field(init=False)
    floor_standard_errors: float | None = field(init=False, default=None)
    accepts: frozenset[OutputKind] = field(init=False)

    def __post_init__(self) -> None:
        inner, samples = self.inner, self.samples
        refuse_unless_check(inner, "Repeated's inner", ("name", "threshold", "tolerance"))
        name = self.name or inner.name
        if not isinstance(samples, int) or samples < 2:
            raise RefusedError(f"Repeated {name!r}: samples must be 2 or more, not {samples!r}")
        try:
            agreement = checked_agreement(self.min_agreement, samples)
        except RefusedError as error:
            raise RefusedError(f"Repeated {name!r}: {error}") from None
        for key, value in {
            "name": name,
            "min_agreement": agreement,
            "threshold": inner.threshold,
            "tolerance": inner.tolerance,
            "floor_standard_errors": getattr(inner, "floor_standard_errors", None),
            "accepts": getattr(inner, "accepts", ALL_KINDS),
        }.items():
            object.__setattr__(self, key, value)

    _init_template = __post_init__  # Its own arguments are the same for every case.

    @cached_property
    def identity(self) -> str:
        """As for any check, but `floor_standard_errors` under `inner` does not count."""
        data = identifying_fields(self, self.IDENTITY_EXCLUDED)
        _drop_floors(self.inner, data.get("inner"))
        return digest(data)

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        verdicts = [awaited(self.inner(inputs)) for _ in range(self.samples)]
        folded = combine_samples(verdicts, min_agreement=float(self.min_agreement))
        score = dataclasses.replace(folded.score, name=self.name)
        return dataclasses.replace(folded, score=score, assertion_id=self.identity)


def _drop_floors(value: object, data: Any) -> None:
    """Take `floor_standard_errors` out of `data`, the canonical form of `value`, at any depth."""
    if dataclasses.is_dataclass(value) and isinstance(data, dict):
        data.pop("floor_standard_errors", None)
        for declared in dataclasses.fields(value):
            _drop_floors(getattr(value, declared.name), data.get(declared.name))
