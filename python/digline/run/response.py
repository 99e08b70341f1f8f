"""What a target answers, and how an answer becomes the inputs of a check."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import field
from typing import TYPE_CHECKING, TypeAlias

from digline._startup import frozen
from digline.core.inputs import EvaluatorInputs, Output
from digline.run.case import Case

if TYPE_CHECKING:
    from digline.core.usage import Usage


@frozen
class Response:
    """One answer. `input` is the prompt as judges are shown it; None stands for not reported.

    Tool checks read `tools` and `tool_calls` in `metadata`.
    """

    output: Output
    input: str | None = None
    cost_usd: float | None = None
    latency_ms: float | None = None
    usage: "Usage | None" = None
    metadata: Mapping[str, object] = field(default_factory=dict)


Target: TypeAlias = Callable[[Case], Response | Awaitable[Response]]
"""The system under test: a function, an `async def` or a callable object."""

Mapper: TypeAlias = Callable[[Response, Case], EvaluatorInputs]


def default_mapper(response: Response, case: Case) -> EvaluatorInputs:
    """The response's answer and measurements, with the case's expectation and context."""
    return EvaluatorInputs(
        response.output,
        response.input,
        case.expected,
        case.context,
        response.cost_usd,
        response.latency_ms,
        {"case": dict(case.metadata), "response": dict(response.metadata)},
    )
