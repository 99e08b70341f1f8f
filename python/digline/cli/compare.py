import click

from digline.cli.console import Console
from digline.cli.options import locale_option, option, run_option, suite_command
from digline.host.gating import Gated, gate
from digline.host.project import Project
from digline.report import summary
from digline.wire.codes import EXIT_OK, EXIT_UNJUDGED, EXIT_WORSE
from digline.words import Locale, words_in

_COLOURS = {EXIT_OK: "green", EXIT_WORSE: "red", EXIT_UNJUDGED: "yellow"}


@suite_command("compare")
@run_option()
@locale_option
@option(
    "--json",
    "detail",
    type=click.Choice(["headline", "full"]),
    is_flag=False,
    flag_value="headline",
    help="Print the facts as JSON; `full` adds every row.",
)
def command(
    project: Project, console: Console, key: str, locale: Locale, detail: str | None
) -> int:
    """Say whether a run is worse than the baseline.

    Exits 0 if it was compared and is not, 1 if it is, and 2 if there is no answer.

    \b
    Example:
      digline compare --suite suite.py
    """
    gated = gate(project, key, locale=locale)
    console.notes(gated.notes)
    if detail:
        _print_json(gated, console, full=detail == "full")
    else:
        _print_text(gated, console, locale)
    return gated.exit_code


def _print_json(gated: Gated, console: Console, *, full: bool) -> None:
    from digline.wire.comparison import compare_payload
    from digline.wire.encoding import write_json

    sides = gated.comparison, gated.headline, gated.baseline, gated.run
    write_json(console.write, compare_payload(*sides, full=full, note=gated.note))


def _print_text(gated: Gated, console: Console, locale: Locale) -> None:
    words = words_in(locale)
    console.out(gated.headline.sentence, colour=_COLOURS[gated.exit_code], bold=True)
    console.out(summary.against_line(gated.run, gated.baseline, words, latest=gated.latest))
    console.block(summary.change_lines(gated.comparison, gated.run, words), indent="  ")
    console.block(summary.row_lines(gated.comparison, words))
    console.block(summary.noise_lines(gated.comparison, words))
