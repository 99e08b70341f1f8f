"""`digline-mcp`: its flags, and its exit codes."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import click

from digline import __version__
from digline._startup import collect_seldom
from digline.core.exit_codes import EXIT_OK, EXIT_USAGE
from digline.errors import Refusal, missing_extra, only_in_1x
from digline.text import visible
from digline_mcp.scope import Scope

_EXIT_INTERRUPTED = 130


def _check_names(_: click.Context, flag: click.Parameter, value: str | None) -> None:
    instead = "pass `--names clear`, or neither flag"
    if flag.name == "name_table" and value is not None:
        raise only_in_1x("`--name-table`", instead)
    if flag.name == "names" and value == "project":
        raise only_in_1x("`--names project`", instead)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="digline-mcp %(version)s")
@click.option(
    "--root",
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder that holds .digline/. No suite outside it is loaded.",
)
@click.option("--tenant", metavar="NAME", help="Refuse a suite of another tenant.")
@click.option("--env", metavar="NAME", help="Refuse a suite of another environment.")
@click.option(
    "--suite",
    "suites",
    multiple=True,
    metavar="SPEC",
    help="Load no suite but this one, given from the root. May be repeated.",
)
@click.option(
    "--max-calls",
    type=click.IntRange(min=0),
    metavar="N",
    help="The calls to targets and judges that all of this server's runs and trials may plan.",
)
@click.option(
    "--names",
    type=click.Choice(["clear", "project"]),
    metavar="clear",
    expose_value=False,
    callback=_check_names,
    help="Serve the names of cases and checks as they are, which is the default.",
)
@click.option("--name-table", hidden=True, expose_value=False, callback=_check_names)
def _serve(
    root: Path, tenant: str | None, env: str | None, suites: Sequence[str], max_calls: int | None
) -> None:
    """Serve a project's results to an agent, over MCP on stdin and stdout.

    \b
    Example:
      digline-mcp --root . --suite suite.py --max-calls 2000
    """
    scope = Scope(root, suites)
    if not all(map(find_spec, ("mcp", "msgspec"))):
        raise missing_extra("the server", "mcp")
    from digline_mcp.dispatch import Dispatcher
    from digline_mcp.tools import make_server

    collect_seldom()  # the SDK copies each result twice
    make_server(Dispatcher(scope, tenant, env, max_calls)).run("stdio")


def main() -> int:
    try:
        _serve.main(prog_name="digline-mcp", standalone_mode=False)
    except click.UsageError as error:
        error.show()
        return EXIT_USAGE
    except Refusal as refusal:
        print(f"digline-mcp: {visible(str(refusal))}", file=sys.stderr)
        return EXIT_USAGE
    except click.Abort:
        return _EXIT_INTERRUPTED
    return EXIT_OK
