"""`digline view`."""

from importlib.util import find_spec

import click

from digline.cli.console import Console
from digline.cli.options import option, price_option, suite_command
from digline.errors import missing_extra, only_in_1x
from digline.host.project import Project


def _refuse_recording(_: click.Context, __: click.Parameter, is_given: bool) -> None:
    if is_given:
        raise only_in_1x("`view --allow-record`", "leave the flag out")


@suite_command("view", runs=True)  # what loading read tells when to load the suite again
@option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@option(
    "--port",
    type=click.IntRange(0, 65535),
    default=7373,
    show_default=True,
    help="The port to listen on; 0 picks a free one.",
)
@price_option
@click.option(
    "--allow-promote", is_flag=True, help="Let the browser that opens the printed address promote."
)
@click.option(
    "--allow-record",
    is_flag=True,
    hidden=True,
    is_eager=True,
    expose_value=False,
    callback=_refuse_recording,
)
def view_command(
    project: Project,
    console: Console,
    host: str,
    port: int,
    target: str | None,
    allow_promote: bool,
) -> None:
    """Browse the suite's runs, comparisons and cases, until Ctrl-C.

    The list of runs takes the query `find`, for a part of a key, date, environment or commit. A
    comparison takes `text`, `case`, `check`, `group` and `section`, and /suspend takes `reason`.
    `start` skips so many runs or cards. An address needs a run's key and not `latest`, so that a
    link always leads to the same run.

    \b
    Example:
      digline view --suite suite.py
    """
    if not all(map(find_spec, ("starlette", "uvicorn"))):
        raise missing_extra("the viewer", "view")
    from digline.viewer.app import serve

    def announce(url: str) -> None:
        mode = "promotion allowed; the address works once" if allow_promote else "read-only"
        console.out(f"digline view on {url} ({mode}). Ctrl-C stops it.")
        console.flush()

    serve(project, host, port, target=target, allow_promote=allow_promote, announce=announce)
