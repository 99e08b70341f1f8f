"""`digline report`."""

import os
from pathlib import Path

import click

from digline._i18n import Locale
from digline.cli.console import Console
from digline.cli.options import against_option, locale_option, option, run_option, suite_command
from digline.errors import UsageError
from digline.host.project import Project


@suite_command("report", reads="answers")
@run_option()
@against_option
@locale_option
@option(
    "--out",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Write the page to this file, whole or not at all, instead of stdout.",
)
@click.option(
    "--redacted", is_flag=True, help="Leave out reasons, inputs, answers and undisclosed files."
)
def report_command(
    project: Project,
    console: Console,
    key: str,
    against: str | None,
    locale: Locale,
    out: Path | None,
    redacted: bool,
) -> int:
    """Write one self-contained HTML page on a run.

    Exits as `compare` does. Without a baseline the page shows the run alone.

    \b
    Example:
      digline report --suite suite.py --out report.html
    """
    from digline.host.commands.report import report_on

    reported = report_on(project, key, locale=locale, against=against, redacted=redacted)
    console.notes(reported.notes)
    if out is None:
        console.write(reported.html.encode())
    else:
        _save(reported.html.encode(), out)
        console.notes([f"wrote {out}"])
    return reported.exit_code


def _save(page: bytes, out: Path) -> None:
    from digline.store.atomic import replacing

    try:
        if out.exists() and not out.is_file():  # a pipe or a device is written to, never replaced
            out.write_bytes(page)
        else:
            with replacing(Path(os.path.realpath(out))) as file:
                file.write(page)
    except OSError as error:
        raise UsageError(
            f"--out {out} cannot be written: {error.strerror}. Name a file in a folder that you "
            "can write to, or leave --out out"
        ) from error
