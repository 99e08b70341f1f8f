"""What `run` and `rejudge`, the two commands that make calls, have in common."""

import json
import math
from typing import Any

import click

from digline.cli.console import Console
from digline.cli.options import Body, option
from digline.core.standing import standing
from digline.host.measuring import Measured
from digline.report.bill import bill_lines
from digline.wire.run import run_json


class Positive(click.ParamType):  # type: ignore[type-arg]
    """A finite number above 0. `click.FloatRange` lets `nan` and `inf` through."""

    name = "number"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number: float = click.FLOAT.convert(value, param, ctx)
        if not 0 < number < math.inf:
            self.fail(f"{value} is not a number above 0.", param, ctx)
        return number


def _pairs(_: click.Context, __: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    parts = [entry.partition("=") for entry in entries]
    for key, equals, value in parts:
        if not key or not equals:
            raise click.BadParameter(f"{key + equals + value!r} is not KEY=VALUE.")
    return {key: value for key, _, value in parts}


_SHARED = (
    option(
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help="Cases in flight. By default 8 for HTTP, provider and async code, else 1.",
    ),
    option("--timeout", type=Positive(), metavar="SECONDS", help="The longest wait for one call."),
    click.option(
        "--meta",
        "metadata",
        multiple=True,
        callback=_pairs,
        metavar="KEY=VALUE",
        help="Store this with the run. May be repeated.",
    ),
    option(
        "--accepting-baseline-schema",
        type=int,
        metavar="N",
        help="Go ahead although the baseline is at schema N, which cannot be read.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the facts as one line of JSON."),
)


def spending_options(body: Body) -> Body:
    for add in reversed(_SHARED):
        body = add(body)
    return body


def print_outcome(
    console: Console, measured: Measured, *, as_json: bool, judge_reading: str | None = None
) -> None:
    """The key on stdout and the bill on stderr, or both as JSON."""
    run, errored = measured.run, standing(measured.run, None)["errored_checks"]
    if as_json:
        payload = run_json(
            measured.ref,
            measured.plan,
            resumed=bool(run.resumed_at),
            judge_reading=judge_reading,
            usage=run.usage,
            replayed=run.rejudged_from is not None,
            notes=measured.notes,
            errored_checks=errored,
        )
        console.write(json.dumps(payload).encode("ascii") + b"\n")
        return
    for line in filter(None, [judge_reading, *bill_lines(run, errored)]):
        console.err(f"digline: {line}")
    console.out(measured.ref.key)
