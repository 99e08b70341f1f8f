"""`digline list`, `log` and `diff`, which read the stored runs and gate nothing."""

import click

from digline._i18n import Locale, Words, words_in
from digline.cli.console import Console
from digline.cli.options import locale_option, option, suite_command
from digline.host.commands.history import Diffed, diff_runs, read_log, suite_runs
from digline.host.project import Project
from digline.report import difference
from digline.report.listing import left_out_lines, table_lines
from digline.report.log import log_lines
from digline.report.summary import quotable


@suite_command("list")
@click.option("--json", "as_json", is_flag=True, help="Print the runs as JSON.")
def list_command(project: Project, console: Console, as_json: bool) -> None:
    """List the suite's stored runs, newest first.

    \b
    Example:
      digline list --suite suite.py
    """
    listed = suite_runs(project.store, project.suite.tenant, project.suite.name)
    if as_json:
        from digline.wire.encoding import write_json
        from digline.wire.payloads import runs_payload

        write_json(console.write, runs_payload(listed))
        return
    console.lines(table_lines(listed))
    console.block([*left_out_lines(listed, causes=True), *listed.advice()])


@suite_command("log")
@option("--since", metavar="WHEN", help="From this UTC date, or this instant with a zone.")
@option("--until", metavar="WHEN", help="Up to and including this date or instant.")
@locale_option
@click.option("--json", "as_json", is_flag=True, help="Print the facts as JSON.")
def log_command(
    project: Project,
    console: Console,
    since: str | None,
    until: str | None,
    locale: Locale,
    as_json: bool,
) -> None:
    """Show which model answered over time, and what people decided.

    Reads every stored run, the baseline and the register. It is no gate: it exits 0.

    \b
    Example:
      digline log --suite suite.py --since 2026-03-01
    """
    log = read_log(project, since=since, until=until)
    console.notes([log.note])
    if as_json:
        from digline.wire.encoding import write_json
        from digline.wire.payloads import log_payload

        write_json(console.write, log_payload(log))
    else:
        console.lines(log_lines(log, words_in(locale)))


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
    """Say which of two runs scores higher, and at what cost. Each RUN is a key, or `latest`.

    A diff needs no baseline and is no verdict: it exits 0 whatever differs.

    The sides are named by the first thing that differs: the model, another setting, a prompt file,
    a --meta value, the --target, the environment, the commit, a source file, or else the time. It
    lists 20 single checks: flips first, then the widest gaps. Aggregates have no interval, and a
    projected run can be held only against another.

    \b
    Example:
      digline diff --suite suite.py "$KEY" latest
    """
    diffed = diff_runs(project, *runs, locale=locale, any_metadata=not detail, answers=False)
    console.notes(diffed.notes)
    if detail:
        from digline.wire.encoding import write_json
        from digline.wire.payloads import diff_payload

        write_json(console.write, diff_payload(*diffed, full=detail == "full"))
    else:
        _print_text(diffed, project, console, words_in(locale))


def _print_text(diffed: Diffed, project: Project, console: Console, words: Words) -> None:
    runs, found = (diffed.left, diffed.right), diffed.difference
    heads = difference.column_heads(diffed.labels)
    console.lines(difference.side_lines(runs, diffed.labels))
    console.block(difference.setting_lines(found, words), indent="  ")
    console.out()
    console.out(diffed.sentence, bold=True)
    console.block(difference.mean_lines(found.means, heads, words))
    console.block(difference.usage_lines(runs, heads, words))
    console.block(difference.check_lines(found, heads, words, quotable(project.suite.cases, runs)))
