"""`main`: the group of commands, each imported on demand, and the exit code of an exception."""

import atexit
import gc
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

import click

from digline import __version__
from digline._startup import collect_seldom, on_large_stack
from digline.cli.console import Console
from digline.core.exit_codes import EXIT_INTERNAL, EXIT_USAGE, NOT_A_VERDICT, refusal_text
from digline.errors import Refusal, only_in_1x

# In the order of `--help`, each with the module of this package that holds its `<name>_command`.
_COMMANDS = {
    "init": "init",
    "run": "run",
    "try": "run",
    "compare": "compare",
    "promote": "promote",
    "register": "register",
    "log": "history",
    "explain": "explain",
    "diff": "history",
    "list": "history",
    "report": "report",
    "view": "view",
    "rejudge": "run",
    "delete": "maintain",
    "migrate": "maintain",
}
_ONLY_IN_1X = {
    "where": "`digline list` and `digline explain` say how a suite stands",
    "suggest": "`digline init` writes a suite to start from",
    "record": "it records no production traffic. Write reviewed answers into a case file",
}
_EXIT_INTERRUPTED = 130


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _ONLY_IN_1X and not ctx.resilient_parsing:
            name = "record proxy" if args[:2] == ["record", "proxy"] else args[0]
            raise only_in_1x(f"`digline {name}`", _ONLY_IN_1X[args[0]])
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"digline.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command


@click.group(cls=_Group, no_args_is_help=False)
@click.version_option(__version__, message="digline %(version)s")
def digline() -> None:
    """The regression gate for LLM applications: run a suite, promote a run, compare with it.

    \b
    Exit codes:
       0  done; for a gate, compared and not worse
       1  something got worse
       2  no answer: the run could not be judged or compared
      64  refused, with the reason on stderr
      70  digline itself failed
    """


def main(argv: Sequence[str] | None = None) -> int:
    """Carry out a command line and return its exit code. Without `argv`, the process is ours."""
    console, codes = Console(), list[int]()
    if argv is None:
        atexit.register(_exit_if_interrupted, codes)  # first, so that it runs last
        collect_seldom()  # a run keeps every result, and each collection walks them
    try:
        codes.append(on_large_stack(lambda: _outcome(argv, console)))
        return codes[0]
    finally:
        if argv is None:
            gc.freeze()  # or the interpreter's last collection walks every case of the suite
        else:
            console.give_back()


def _exit_if_interrupted(codes: list[int]) -> None:
    """Skip Python's teardown, which frees what threads that were left in C code are still using."""
    if codes == [_EXIT_INTERRUPTED] and threading.active_count() > 1:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(_EXIT_INTERRUPTED)


def _outcome(argv: Sequence[str] | None, console: Console) -> int:
    try:
        code = digline.main(
            argv,
            "digline",
            standalone_mode=False,
            windows_expand_args=False,
            obj=console,
            help_option_names=["-h", "--help"],
        )
        console.flush()
        return int(code or 0)
    except click.UsageError as error:
        context = error.ctx or click.Context(digline, info_name="digline")
        for line in context.get_usage().splitlines():
            console.err(line)
        path = context.command_path
        console.err(f"{path}: error: {error.format_message()} See `{path} --help`.")
    except (Refusal, OSError) as error:
        console.err(f"digline: {refusal_text(error)}")
    except (click.Abort, KeyboardInterrupt):
        return _EXIT_INTERRUPTED
    except SystemExit as stop:
        if not isinstance(stop.__context__, BrokenPipeError):
            raise  # shell completion: a command turns a user's exit into a refusal
        console.err(f"digline: {refusal_text(stop.__context__)}")  # click's 1 would be a verdict
    except MemoryError:
        console.err("digline: out of memory. It is not a verdict on the suite")
        return EXIT_INTERNAL
    except BaseException:  # a panic in Rust is no Exception, and Python's own 1 would be a verdict
        import traceback

        for line in traceback.format_exc().splitlines():
            console.err(line)
        console.err(f"digline: {NOT_A_VERDICT}")
        return EXIT_INTERNAL
    return EXIT_USAGE
