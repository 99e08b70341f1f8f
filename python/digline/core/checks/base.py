"""What the built-in checks share."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, wraps
from inspect import iscoroutinefunction
from typing import Any, ClassVar, NoReturn

from digline.core.assertions import AssertionBase, CheckKind, refuse_bad_threshold
from digline.core.checks.matching import PatternTimeoutError
from digline.core.inputs import ALL_KINDS, EvaluatorInputs
from digline.core.verdict import Verdict, shared_fields
from digline.errors import AssertionShapeError, RefusedError


def _filling_in(call: Callable[..., Verdict]) -> Callable[..., Verdict]:
    """A run fills a `FromCase` in beforehand. Called by hand, a check does so from its inputs."""

    @wraps(call)
    def filled(check: Any, inputs: EvaluatorInputs) -> Verdict:
        if check._is_template:
            from digline.core.from_case import called_with

            return called_with(check, inputs)
        return call(check, inputs)

    return filled


class BuiltIn(AssertionBase):
    """A check that refuses bad arguments as it is declared, before anything is paid for.

    Its fields are stored as given and are exactly those of its id, so helpers are not fields.
    """

    KIND: ClassVar[CheckKind] = "deterministic"
    CELL_TYPES: ClassVar[Mapping[str, object]] = {}
    """What a `FromCase` is converted to, where an argument's annotation does not say."""
    _is_for_a_case = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if (call := vars(cls).get("__call__")) and not iscoroutinefunction(call):
            cls.__call__ = _filling_in(call)  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        self._init_template()

    _shared_fields = cached_property(shared_fields)  # for `verdict_of`

    def _init_template(self) -> None:
        self._require_text("name")
        refuse_bad_threshold(self)
        kinds: object = self.accepts
        if not isinstance(kinds, Collection) or not all(kind in list(ALL_KINDS) for kind in kinds):
            self._refuse(f"accepts must be a set of output kinds, such as TEXT_ONLY, not {kinds!r}")

    def _refuse(self, problem: str) -> NoReturn:
        raise RefusedError(f"{type(self).__name__} {self.name!r}: {problem}") from None

    def _require_text(self, field: str) -> None:
        if not isinstance(value := getattr(self, field), str) or not value:
            self._refuse(f"{field} must be a string that is not empty, not {value!r}")

    def _require_callable(self, field: str) -> None:
        if not callable(value := getattr(self, field)):
            raise AssertionShapeError(
                f"{type(self).__name__} {self.name!r}: {field} must be a function or another "
                f"callable, not {type(value).__name__}"
            )

    def _require_one_of(self, field: str, *choices: object) -> None:
        if (value := getattr(self, field)) not in choices:
            self._refuse(f"{field} must be {' or '.join(map(repr, choices))}, not {value!r}")


class TextCheck(BuiltIn):
    """A check that reads nothing but text, whatever else its `accepts` lets in."""

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        output = inputs.output
        if isinstance(output, str) and "text" in self.accepts:
            try:
                return self._check(output, inputs)
            except PatternTimeoutError as error:
                return self._error(str(error))
        return self._accept(output) or self._error(f"{self.name} can only read text")

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        raise NotImplementedError


def compiled(pattern: str, owner: str) -> re.Pattern[str]:
    """`pattern` as a regular expression over text. A refusal names its `owner`."""
    try:
        expression = re.compile(pattern)
        expression.match("")  # A pattern of bytes compiles, and then matches no text.
    except (re.error, TypeError, OverflowError) as error:
        raise RefusedError(f"{owner}: {pattern!r} is no regular expression: {error}") from None
    return expression
