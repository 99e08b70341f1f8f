"""`digline compare`."""

import click

from digline._i18n import Locale, words_in
from digline._startup import keep_until_exit
from digline.cli.console import VERDICT_COLOURS, Console
from digline.cli.options import against_option, locale_option, option, run_option, suite_command
from digline.core.exit_codes import EXIT_OK
from digline.host.commands.compare import Gated, gate, published_cases
from digline.host.project import Project, command_line
from digline.report import summary, terminal


@suite_command("compare", reads="scores")
@run_option()
@against_option
@locale_option
@option(
    "--json",
    "detail",
    type=click.Choice(["headline", "full"]),
    is_flag=False,
    flag_value="headline",
    help="Print the facts as JSON; `full` adds every row.",
)
@click.option("--markdown", is_flag=True, help="Print a pull-request comment or job summary.")
def compare_command(
    project: Project,
    console: Console,
    key: str,
    against: str | None,
    locale: Locale,
    detail: str | None,
    markdown: bool,
) -> int:
    """Say whether a run is worse than the baseline.

    Exits 0 if it was compared and is not, 1 if it is, and 2 if there is no answer.

    It lists up to 50 checks, 10 groups and about 20 lines of cases, the most serious first. The
    means leave out canaries and calibration cases. Where a paired gate finds that a mean fell,
    Worse and Better count every case that moved. `explain` lists everything.

    \b
    Example:
      digline compare --suite suite.py
    """
    if detail and markdown:
        raise click.UsageError("--json and --markdown exclude each other.")
    gated = gate(project, key, locale=locale, against=against, answers=False)
    keep_until_exit(gated)
    console.notes(gated.notes)
    if detail:
        _print_json(gated, console, full=detail == "full")
    elif markdown:
        _print_markdown(gated, project, console)
    else:
        flags = [] if gated.latest else ["--run", key]
        _print_text(gated, project, console, [*flags, "--against", against] if against else flags)
    return gated.exit_code


def _print_json(gated: Gated, console: Console, *, full: bool) -> None:
    from digline.wire.comparison import compare_payload
    from digline.wire.encoding import write_json

    sides = gated.comparison, gated.headline, gated.baseline, gated.run
    write_json(console.write, compare_payload(*sides, full=full, note=gated.note))


def _print_markdown(gated: Gated, project: Project, console: Console) -> None:
    from digline.report.markdown import render_markdown, render_stale

    sides, words = (gated.run, gated.baseline), words_in(gated.locale)
    verdict = gated.headline.sentence, gated.exit_code
    if gated.refresh_command:
        text = render_stale(*sides, *verdict, words, gated.refresh_command)
    else:
        cases = published_cases(project, gated)
        text = render_markdown(*sides, gated.comparison, *verdict, words, cases)
    console.write(text.encode())


def _print_text(gated: Gated, project: Project, console: Console, flags: list[str]) -> None:
    """`flags` name the same two sides to another command."""
    words, comparison = words_in(gated.locale), gated.comparison
    quotable = summary.quotable(project.suite.cases, (gated.run, gated.baseline))
    sentence = summary.with_row_texts(gated.headline.sentence, quotable)
    console.out(sentence, colour=VERDICT_COLOURS[gated.exit_code], bold=True)
    console.out(summary.against_line(gated.run, gated.baseline, words, latest=gated.latest))
    if gated.refresh_command:  # The tables would be about code or cases that are gone.
        old = command_line(*project, "compare", "--run", gated.run.key, *flags)
        console.block(summary.stale_steps(old, gated.refresh_command, words))
        return
    cases = summary.worst_cases(comparison, words, terminal.ROWS_SHOWN, quotable)
    parts = comparison, (gated.baseline, gated.run), cases, words, quotable
    if gated.exit_code == EXIT_OK:
        console.lines(terminal.green_lines(*parts))
        return
    for block in terminal.compare_blocks(*parts):
        console.block(block)
    if cases or comparison.overview["run_rows"]:
        explain = command_line(*project, "explain", *flags)
        report = command_line(*project, "report", *flags, "--out", "report.html")
        console.block(summary.next_steps(gated.verdict, explain, report, words))
