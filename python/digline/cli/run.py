from functools import partial
from typing import Any

import click

from digline.cli.console import Console
from digline.cli.options import option, suite_command
from digline.cli.spending import Positive, print_outcome, spending_options
from digline.core.standing import standing
from digline.host.keys import LATEST
from digline.host.progress import progress
from digline.host.project import Project
from digline.host.running import RunOptions, run_suite
from digline.report.codes import EXIT_OK, EXIT_UNJUDGED
from digline.run.limits import Limits, RunStopped


@suite_command("run", creates_root=True)
@option("--target", metavar="SPEC", help="The system under test; by default the suite's `target`.")
@option(
    "--resume",
    is_flag=False,
    flag_value=LATEST,
    metavar="[KEY]",
    help="Finish an interrupted run; without a key, the newest.",
)
@click.option("--keep-errors", is_flag=True, help="With --resume, do not retry errored cases.")
@option(
    "--retry-errors",
    is_flag=False,
    flag_value=LATEST,
    metavar="[KEY]",
    help="Make a new run from a finished one, paying only for its errored cases.",
)
@option("--max-cost", type=Positive(), metavar="USD", help="Start no call once this is spent.")
@option("--scheduler", metavar="ADDRESS", help="Evaluate the cases on this Dask cluster.")
@spending_options
def command(
    project: Project,
    console: Console,
    jobs: int | None,
    timeout: float | None,
    max_cost: float | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Put every case to the target, store the run and print its key.

    Exits 0 even if checks fail: `digline compare` is the gate. Exits 2 if no case could be judged,
    or at the cost cap.

    \b
    Example:
      digline run --suite suite.py --jobs 16 --max-cost 5
    """
    options = RunOptions(limits=Limits(jobs, timeout, max_cost), **flags)
    if options.resume is not None and options.retry_errors is not None:
        raise click.UsageError(
            "--resume is for an unfinished run and --retry-errors for a finished one."
        )
    if options.keep_errors and options.resume is None:
        console.err("warning: --keep-errors does nothing without --resume")
    try:
        measured = run_suite(project, console.err, options, partial(progress, console.err))
    except RunStopped:
        return EXIT_UNJUDGED
    print_outcome(console, measured, as_json=as_json)
    if standing(measured.run, None)["nothing_judged"]:
        console.err("digline: nothing was judged, as every measured case is suspended or errored")
        return EXIT_UNJUDGED
    return EXIT_OK
