import click

from digline.cli.console import Console
from digline.cli.options import suite_command
from digline.host.commands.list import suite_runs
from digline.host.project import Project
from digline.report.listing import advice, left_out, table_lines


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
    console.block([*left_out(listed, causes=True), *advice(listed)])
