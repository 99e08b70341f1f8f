import click

from digline._i18n import Locale, words_in
from digline.cli.console import Console
from digline.cli.options import locale_option, option, suite_command
from digline.host.commands.log import read_log
from digline.host.project import Project
from digline.report.log import log_lines


@suite_command("log")
@option("--since", metavar="WHEN", help="From this date, or this instant with a zone.")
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
