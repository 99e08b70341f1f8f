"""What a check is, and the base class that gives one its id and makes its verdicts."""

import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeAlias

from digline import _native
from digline.core.identity import Identified
from digline.core.identity import dataclass_identity as dataclass_identity
from digline.core.inputs import EvaluatorInputs, OutputKind, output_kind
from digline.core.numbers import at_precision
from digline.core.verdict import Check, Verdict, verdict_of
from digline.errors import AssertionShapeError, RefusedError

if TYPE_CHECKING:
    from digline.core.from_case import HasVariables

CheckKind: TypeAlias = Literal["deterministic", "judged", "budget", "aggregate", "wrapper"]
"""The values of a check's class variable `KIND`. A check that asks a model is `"judged"`."""
Need: TypeAlias = Literal[
    "expected", "context", "input", "tool_calls", "arguments", "steps", "cost_usd", "latency_ms"
]
"""What a check reads besides the output. It lists these in its class variable `NEEDS`."""


class Assertion(Check, Protocol):
    """What a suite needs of a check. `AssertionBase` is the easy way to provide it.

    Any callable with `name`, `identity`, `threshold` and `tolerance` will do, if its `Verdict`
    carries that name and that identity. An optional `preflight()` is called before a run's first
    call, and may raise `RefusedError`.
    """

    def __call__(self, inputs: EvaluatorInputs, /) -> Verdict | Awaitable[Verdict]: ...


class AssertionBase(Identified):
    """The base class of checks, and of your own.

    A subclass is a frozen dataclass, with or without slots. It sets `KIND` to `"deterministic"` or
    `"judged"`, and declares the first four of these fields, which every built-in check has:

    - `name` is what reports, aggregates and gates call it.
    - `threshold` is the lowest passing score, to six decimals. At 0 the check cannot fail.
    - `tolerance` is how far a score may fall from the baseline's without being a regression.
    - `accepts` is the kinds of output that it reads, such as `TEXT_ONLY` or `ALL_KINDS`.
    - `floor_standard_errors` is for a sampled, graded check. A move within this many standard
      errors, as the baseline's samples give them, is noise. A fall from pass to fail never is.

    Any other field may be a `FromCase`, which is converted by the field's annotation.
    `__post_init__` and `preflight` then run on each case's copy, and what they raise refuses the
    cell.

    `__call__(inputs)`, which may be `async def`, returns the verdict that one of these makes:

    - `_accept(output)`: an error if the output is of no kind in `accepts`, else None.
    - `_binary(ok, reason)`: a score of 1 or 0.
    - `_graded(value, reason, metadata=None)`: that score. It raises `ValueError` outside 0 to 1.
    - `_error(reason)`: an error.

    The class variable `NEEDS` lists what the check cannot do without, so that a run is refused
    before it pays for verdicts that could only be errors:

    - `"expected"`: some case must have one, unless the run has a mapper of its own.
    - `"context"`: some case must have one, or the target must report it. A function's run stops if
      its first ten answers have none.
    - `"cost_usd"`, `"tool_calls"`, `"arguments"`, `"steps"`: the target must not say that it never
      reports them. For the last three, `rejudge` needs them recorded.
    - `"latency_ms"`: cases run one at a time unless `--jobs` is given.
    - `"input"`: the check gets the question as judges do, and a calibration case must give one.

    The check's id is its `dataclass_identity`. To keep a field out of it, add the field's name to
    `IDENTITY_EXCLUDED`. You may also define `identity` as any string.
    """

    IDENTITY_EXCLUDED = frozenset({"threshold", "tolerance", "floor_standard_errors"})
    _is_template = False

    if TYPE_CHECKING:
        KIND: ClassVar[CheckKind]
        NEEDS: ClassVar[tuple[Need, ...]]
        STRICT: ClassVar[bool]
        name: str
        threshold: float
        tolerance: float
        accepts: frozenset[OutputKind]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if post_init := vars(cls).get("__post_init__"):
            cls.__post_init__ = _once_filled_in(post_init)  # type: ignore[attr-defined]

    def _init_template(self) -> None:
        """Runs in place of `__post_init__` while an argument is still a `FromCase`."""

    def _accept(self, output: object) -> Verdict | None:
        """An error if `output` is of no kind in `accepts`, else None."""
        kind = output_kind(output)
        if kind is None:
            return self._error(
                f"the output is of type {type(output).__name__}, not text, a mapping or a list of "
                'Message(role, content); wrap other values in a mapping, as in {"items": [...]}'
            )
        if kind not in self.accepts:
            accepted = " or ".join(sorted(self.accepts))
            return self._error(f"{self.name} takes {accepted} output, and this one is {kind}")
        return None

    def _error(self, reason: str) -> Verdict:
        """The verdict that nothing could be measured."""
        return verdict_of(self, None, reason, {})

    def _binary(self, ok: bool, reason: str) -> Verdict:
        """A score of 1 or 0."""
        return verdict_of(self, 1.0 if ok else 0.0, reason, {})

    def _graded(
        self, value: float, reason: str, metadata: Mapping[str, object] | None = None
    ) -> Verdict:
        """A score of `value`. Raises `ValueError` unless it is from 0 to 1, to six decimals."""
        return verdict_of(self, at_precision(value), reason, dict(metadata) if metadata else {})


def _once_filled_in(post_init: Callable[..., None]) -> Callable[..., None]:
    @wraps(post_init)
    def guarded(check: AssertionBase, *arguments: object) -> None:
        if (module := _from_case()) and "_is_template" not in vars(check):
            vars(check)["_is_template"] = module.holds_from_case(check)
        if check._is_template:
            check._init_template()
        else:
            post_init(check, *arguments)

    return guarded


def _from_case() -> Any:
    """The module of `FromCase`, or None. Until a suite has imported it, no check can hold one."""
    return sys.modules.get("digline.core.from_case")


def case_fields(check: object) -> tuple[str, ...]:
    """The names that the check's `FromCase` arguments read, those of an inner check included."""
    return module.names_read(check) if (module := _from_case()) else ()


def applies(check: object, case: "HasVariables") -> bool:
    """False if the case leaves the check's `FromCase` empty, and so gets no verdict from it."""
    module = _from_case()
    return not (module and module.references(check)) or module.is_filled(check, case)


def expectations(checks: Iterable[object], case: "HasVariables") -> dict[str, object]:
    """The variables of the case that the checks read with `FromCase`, but for empty ones."""
    names = [name for check in checks for name in case_fields(check) if name != "expected"]
    return {name: value for name in names if (value := _from_case().cell(case, name)) is not None}


class Repeating(AssertionBase):
    """`Repeated`, as far as others must recognise it without importing it."""

    if TYPE_CHECKING:
        inner: Assertion
        samples: int


def innermost(check: Assertion) -> Assertion:
    """The check under any number of `Repeated`."""
    while isinstance(check, Repeating):
        check = check.inner
    return check


def needs(check: Assertion, need: Need) -> bool:
    """Whether the check, or the one that it repeats, declares this need."""
    return need in getattr(innermost(check), "NEEDS", ())


def is_strict(check: Assertion) -> bool:
    """Whether its class says that one failure is already the finding, and never a flake."""
    return getattr(innermost(check), "STRICT", False) is True


def is_judged(check: Assertion) -> bool:
    """Whether the check's scores come from a model, and so may differ for the same answer."""
    inner = innermost(check)
    kind = getattr(type(inner), "KIND", None)
    return kind == "judged" or (kind == "wrapper" and getattr(inner, "judged", None) is True)


def refuse_unless_check(check: object, where: str, members: Iterable[str]) -> None:
    """Refuse what is given `where` as a check, unless it can be called and has these members."""
    if isinstance(check, type):
        name = check.__name__
        raise AssertionShapeError(f"{where} is the class {name}: write {name}(...)")
    missing = [member for member in members if not hasattr(check, member)]
    if missing := missing + ["__call__"] * (not callable(check)):
        kind = type(check)
        raise AssertionShapeError(
            f"{where}, a {kind.__name__} from {kind.__module__}, is not a check: "
            f"it lacks {', '.join(missing)}"
        )


def refuse_bad_threshold(check: Any) -> None:
    """Refuse a threshold, tolerance or `floor_standard_errors` that no verdict could hold."""
    width = getattr(check, "floor_standard_errors", None)
    try:
        for field in ("threshold", "tolerance"):
            if not isinstance(value := getattr(check, field), int | float):
                raise ValueError(f"{field} must be a number, not {value!r}")
        if isinstance(width, bool) or not isinstance(width, int | float | None):
            raise ValueError(f"floor_standard_errors must be a number or None, not {width!r}")
        _native.check_threshold(check.threshold, check.tolerance, width)
    except (ValueError, OverflowError) as error:
        raise RefusedError(f"{type(check).__name__} {check.name!r}: {error}") from None
