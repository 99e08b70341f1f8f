import click

from digline._i18n import Locale, Words, words_in
from digline.cli.console import Console
from digline.cli.options import locale_option, option, suite_command
from digline.host.commands.diff import Diffed, diff_runs
from digline.host.project import Project
from digline.report.difference import check_lines, setting_lines
from digline.report.summary import mean_lines


@suite_command("diff")
@click.argument("runs", nargs=2, metavar="RUN RUN")
@locale_option
@option(
    "--json",
    "detail",
    type=click.Choice(["counts", "full"]),
    help="Print the counts as JSON; `full` adds every check.",
)
def diff_command(
    project: Project, console: Console, runs: tuple[str, str], locale: Locale, detail: str | None
) -> None:
    """Put two runs side by side. Each RUN is a key, or `latest`.

    A diff needs no baseline and is no verdict: it exits 0 whatever differs.

    \b
    Example:
      digline diff --suite suite.py "$KEY" latest
    """
    diffed = diff_runs(project, *runs, locale=locale)
    console.notes(diffed.notes)
    if detail:
        from digline.wire.encoding import write_json
        from digline.wire.payloads import diff_payload

        write_json(console.write, diff_payload(*diffed, full=detail == "full"))
    else:
        _print_text(diffed, console, words_in(locale))


def _print_text(diffed: Diffed, console: Console, words: Words) -> None:
    for label, run in zip(diffed.labels, (diffed.left, diffed.right), strict=True):
        console.out(f"{label}  {run.key}  {run.environment}")
    console.block(setting_lines(diffed.difference, words), indent="  ")
    console.out()
    console.out(diffed.sentence, bold=True)
    console.block(mean_lines(diffed.difference.comparison, words))
    console.block(check_lines(diffed.difference, diffed.labels, words))
