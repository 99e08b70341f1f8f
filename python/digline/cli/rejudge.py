from functools import partial
from typing import Any

import click

from digline.cli.console import Console
from digline.cli.options import option, price_option, run_option, suite_command
from digline.cli.spending import print_outcome, spending_options
from digline.host.progress import progress
from digline.host.project import Project
from digline.host.rejudging import rejudge_run
from digline.report.bill import judge_reading
from digline.run.limits import Limits


@suite_command("rejudge")
@run_option(required=True)
@option(
    "--judge-samples",
    type=click.INT,
    default=0,
    metavar="M",
    help="Ask each judge M times about each answer, to measure its noise.",
)
@price_option
@spending_options
def command(
    project: Project,
    console: Console,
    key: str,
    jobs: int | None,
    timeout: float | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Judge a run's recorded answers with the suite as it is now, and print the new run's key.

    The target is not called. The run must have been made with record_responses=True.

    \b
    Example:
      digline rejudge --suite suite.py --run latest --judge-samples 5
    """
    limits, watch = Limits(jobs, timeout), partial(progress, console.err)
    measured = rejudge_run(project, key, console.err, limits=limits, watch=watch, **flags)
    reading = judge_reading(measured.run) if measured.run.judge_samples else None
    print_outcome(console, measured, as_json=as_json, judge_reading=reading)
