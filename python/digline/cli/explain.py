"""`digline explain`."""

import click

from digline._i18n import Locale, Words, words_in
from digline.cli.console import VERDICT_COLOURS, Console
from digline.cli.options import against_option, locale_option, run_option, suite_command
from digline.host.commands.explain import explain_run
from digline.host.project import Project
from digline.report.explain import Explanation
from digline.report.summary import against_line, error_hint, latest_run, quotable, with_row_texts


@suite_command("explain", reads="scores")
@run_option()
@against_option
@locale_option
@click.option("--json", "as_json", is_flag=True, help="Print the facts as JSON.")
def explain_command(
    project: Project, console: Console, key: str, against: str | None, locale: Locale, as_json: bool
) -> int:
    """List every fact behind a result: tallies, settings, and each check that moved.

    Exits as `compare` does. With no baseline it reads the run alone, and exits 1 only if
    that contradicts a reviewed answer.

    \b
    Example:
      digline explain --suite suite.py
    """
    explanation = explain_run(project, key, locale=locale, against=against)
    console.notes(explanation.notes)
    if as_json:
        from digline.wire.encoding import write_json
        from digline.wire.payloads import explain_payload

        write_json(console.write, explain_payload(explanation))
    else:
        _print_text(project, explanation, console, words_in(locale))
    return explanation.exit_code


def _print_text(project: Project, explanation: Explanation, console: Console, words: Words) -> None:
    run, baseline = explanation.run, explanation.baseline
    cases = quotable(project.suite.cases, filter(None, (run, baseline)))
    sentence = with_row_texts(explanation.sentence, cases)
    console.out(sentence, colour=VERDICT_COLOURS[explanation.exit_code], bold=True)
    if baseline:
        console.out(against_line(run, baseline, words, latest=explanation.latest))
    elif explanation.latest:
        console.out(latest_run(run, words))
    console.lines(error_hint(explanation.verdict, words))
    for heading, lines in explanation.groups(words, project.suite.cases):
        console.out()
        console.out(heading, bold=True)
        console.lines(f"  {line}" for line in lines)
