"""`digline run`, `try` and `rejudge`, the commands that call models."""

import json
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import click

from digline.cli.console import VERDICT_COLOURS, Console
from digline.cli.options import Body, option, price_option, run_option, suite_command
from digline.core.exit_codes import EXIT_OK, EXIT_UNJUDGED, gate_verdict
from digline.core.health import health
from digline.core.records import visible_json
from digline.host.commands.run import Measured, RunOptions, run_suite
from digline.host.progress import progress
from digline.host.project import LATEST, Project, command_line
from digline.report.bill import bill_lines, judge_reading
from digline.run.engine.billing import RunStopped
from digline.run.engine.concurrency import Limits
from digline.wire.payloads import run_json, trial_payload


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
    option("--max-cost", type=Positive(), metavar="USD", help="Start no call once this is spent."),
    option(
        "--resume",
        is_flag=False,
        flag_value=LATEST,
        metavar="[KEY]",
        help="Finish an interrupted run; without a key, the newest.",
    ),
    click.option("--keep-errors", is_flag=True, help="With --resume, do not retry errored cases."),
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


_target_option = option(
    "--target", metavar="SPEC", help="The system under test; by default the suite's `target`."
)
_for_baseline_option = click.option(
    "--for-baseline",
    is_flag=True,
    help="Take 5 samples a case. Against such a baseline, runs ask again what came out worse.",
)
_scheduler_option = option(
    "--scheduler", metavar="ADDRESS", help="Evaluate the cases on this Dask cluster."
)


def run_options(body: Body) -> Body:
    for add in reversed(_SHARED):
        body = add(body)
    return body


def _options(
    console: Console, jobs: int | None, timeout: float | None, max_cost: float | None, **flags: Any
) -> RunOptions:
    options = RunOptions(limits=Limits(jobs, timeout, max_cost), **flags)
    if options.resume is not None and options.retry_errors is not None:
        raise click.UsageError(
            "--resume is for an unfinished run and --retry-errors for a finished one."
        )
    if options.changed and options.retry_errors is not None:
        raise click.UsageError("--changed retries errored cases too: leave --retry-errors out.")
    if options.keep_errors and options.resume is None:
        console.err("warning: --keep-errors does nothing without --resume")
    return options


def print_outcome(
    console: Console,
    measured: Measured,
    *,
    as_json: bool,
    judge_reading: str | None = None,
    more: Mapping[str, object] | None = None,
) -> None:
    """The key on stdout and the bill on stderr, or both as JSON."""
    run, errored = measured.scores, health(measured.scores, None)["errored_checks"]
    if as_json:
        payload = run_json(
            measured.ref,
            measured.plan,
            resumed=bool(run.resumed_at),
            judge_reading=judge_reading,
            usage=run.usage,
            replayed=run.rejudged_from is not None,
            notes=measured.notes,
            unpriced=measured.unpriced,
            errored_checks=errored,
            schema_version=run.schema_version,
        ) | dict(more or {})
        console.write(visible_json(json.dumps(payload)).encode("ascii") + b"\n")
        return
    for line in filter(None, [judge_reading, *bill_lines(run, errored)]):
        console.err(f"digline: {line}")
    console.out(measured.ref.key)


def _print_next_step(
    project: Project, console: Console, measured: Measured, *, is_sound: bool
) -> None:
    """With no baseline, a run that `is_sound` can become one, and any other needs explaining."""
    store, ref = project.store, measured.ref
    step = ["promote", "--run", ref.key] if is_sound else ["explain"]
    if store.baseline_path(ref.tenant, ref.suite).exists():
        step = ["compare"]
    console.err(f"digline: wrote {store.run_path(ref).relative_to(store.project_root)}")
    console.err(f"digline: next: {command_line(store, project.loaded, *step)}")


@suite_command("run", creates_root=True, runs=True, reads="baseline")
@_target_option
@click.option(
    "--changed", is_flag=True, help="Pay only for the cases whose earlier results no longer hold."
)
@_for_baseline_option
@click.option(
    "--fail-fast",
    is_flag=True,
    help="Stop once the gate is red. Needs a baseline that was made with --for-baseline.",
)
@option(
    "--retry-errors",
    is_flag=False,
    flag_value=LATEST,
    metavar="[KEY]",
    help="Make a new run from a finished one, paying only for its errored cases.",
)
@_scheduler_option
@run_options
def run_command(project: Project, console: Console, as_json: bool, **flags: Any) -> int:
    """Put every case to the target, store the run and print its key.

    Exits 0 even if checks fail: `digline compare` is the gate. Exits 2 if no case could be judged,
    or at the cost cap.

    \b
    Example:
      digline run --suite suite.py --jobs 16 --max-cost 5
    """
    options = _options(console, **flags)
    try:
        measured = run_suite(project, console.err, options, partial(progress, console.err))
    except RunStopped:
        return EXIT_UNJUDGED
    causes = gate_verdict(measured.scores).causes
    print_outcome(console, measured, as_json=as_json)
    if not as_json:
        _print_next_step(project, console, measured, is_sound=not causes)
    if "nothing_judged" in causes:
        console.err("digline: nothing was judged, as every measured case is suspended or errored")
        return EXIT_UNJUDGED
    return EXIT_OK


@suite_command("try", creates_root=True, runs=True)
@click.option("--case", "cases", multiple=True, metavar="ID", help="A case's id, or a pattern.")
@click.option("--group", "groups", multiple=True, metavar="NAME", help="A group, or a pattern.")
@click.option(
    "--worse", is_flag=True, help="The cases that regressed or errored in the latest run."
)
@option(
    "--sample", type=click.IntRange(min=1), metavar="N", help="N at random, the same each time."
)
@_target_option
@_for_baseline_option
@_scheduler_option
@run_options
def try_command(project: Project, console: Console, as_json: bool, **flags: Any) -> int:
    """Ask some cases, and show their answers and scores. This is not the gate.

    Exits 1 if one got worse than the baseline, 2 if one could not be judged, and otherwise 0.

    \b
    Example:
      digline try --suite suite.py --worse
    """
    from digline.host.commands.trial import try_cases
    from digline.host.selection import CaseSelection
    from digline.report.cases import trial_lines

    selection = CaseSelection(*map(flags.pop, CaseSelection._fields))
    options, watch = _options(console, **flags), partial(progress, console.err)
    try:
        tried = try_cases(project, selection, console.err, options, watch)
    except RunStopped:
        return EXIT_UNJUDGED
    measured, comparison, verdict = tried
    if as_json:
        print_outcome(
            console,
            measured,
            as_json=True,
            more=trial_payload(measured.scores, comparison, verdict.exit_code),
        )
        return verdict.exit_code
    console.lines(trial_lines(measured.run, comparison, project.suite.cases))
    print_outcome(console, measured, as_json=False)
    console.out(tried.sentence(), colour=VERDICT_COLOURS[verdict.exit_code], bold=True)
    return verdict.exit_code


@suite_command("rejudge", runs=True)
@run_option(required=True)
@option(
    "--judge-samples",
    type=click.INT,
    default=0,
    metavar="M",
    help="Ask each judge M times about each answer, to measure its noise.",
)
@price_option
@run_options
def rejudge_command(
    project: Project, console: Console, key: str, as_json: bool, **flags: Any
) -> int:
    """Judge a run's recorded answers with the suite as it is now, and print the new run's key.

    The target is not called. The run must have been made with record_responses=True.

    \b
    Example:
      digline rejudge --suite suite.py --run latest --judge-samples 5
    """
    from digline.host.commands.rejudge import rejudge_run

    options, watch = _options(console, **flags), partial(progress, console.err)
    try:
        measured = rejudge_run(project, key, console.err, options, watch)
    except RunStopped:
        return EXIT_UNJUDGED
    reading = judge_reading(measured.scores) if measured.scores.judge_samples else None
    print_outcome(console, measured, as_json=as_json, judge_reading=reading)
    return EXIT_OK
