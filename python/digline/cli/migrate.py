import click

from digline.cli.console import Console
from digline.cli.options import suite_command
from digline.host.maintaining import migrate_store
from digline.host.project import Project
from digline.report.codes import EXIT_OK, EXIT_USAGE


@suite_command("migrate")
@click.option("--dry-run", is_flag=True, help="Say what would be rewritten, and write nothing.")
def command(project: Project, console: Console, dry_run: bool) -> int:
    """Rewrite the suite's older runs and baseline in the present schema.

    Exits 64 if a file is refused; the others are migrated all the same.

    \b
    Example:
      digline migrate --suite suite.py --dry-run
    """
    files = migrate_store(project, dry_run=dry_run)
    if not files:
        console.out(f"nothing is stored for {project.suite.tenant}/{project.suite.name}")
        return EXIT_OK
    done = "would be migrated" if dry_run else "migrated"
    migrated = [file for file in files if file.schema is not None]
    refused = [file for file in files if file.refusal]
    for file in migrated:
        console.out(f"{file.path}: {done} from schema {file.schema}")
    for file in refused:
        console.err(f"digline: {file.refusal}")
    current = len(files) - len(migrated) - len(refused)
    console.out(f"{len(migrated)} {done}, {current} already current, {len(refused)} refused")
    return EXIT_USAGE if refused else EXIT_OK
