"""`digline register`."""

import click

from digline.cli.console import Console
from digline.cli.options import option, run_option, suite_command
from digline.host.commands.register import record
from digline.host.project import Project
from digline.store.register import DISPOSITIONS, Disposition


@suite_command("register")
@run_option(required=True)
@option(
    "--disposition",
    type=click.Choice(DISPOSITIONS),
    required=True,
    help="What you decided about the run's comparison with the baseline.",
)
def register_command(
    project: Project, console: Console, key: str, disposition: Disposition
) -> None:
    """Record what you decided about a comparison.

    Appends one line to the suite's register, for you to commit. Exits 0 if it did, whatever the
    comparison says. It promotes nothing, and no gate reads the register.

    \b
    Example:
      digline register --suite suite.py --run latest --disposition rejected
    """
    store, suite = project.store, project.suite
    gated = record(project, key, disposition)
    path = store.register_path(suite.tenant, suite.name).relative_to(store.project_root)
    console.notes(gated.notes)
    console.out(
        f"{suite.name}: recorded {disposition} for {gated.run.key} "
        f"against the reference {gated.baseline.key}"
    )
    console.out(f"commit {path.as_posix()} — the reason belongs in that commit's message")
