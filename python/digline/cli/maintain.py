"""`digline delete` and `digline migrate`."""

import click

from digline.cli.console import Console
from digline.cli.options import option, suite_command
from digline.core.exit_codes import EXIT_OK, EXIT_USAGE
from digline.core.records import NEWEST_SCHEMA, SCHEMA
from digline.host.commands.maintain import delete_run, migrate_store
from digline.host.project import Project
from digline.store.removal import Removed
from digline.text import counted


@suite_command("delete")
@option("--run", "key", metavar="KEY", required=True, help="The run's key; not `latest`.")
def delete_command(project: Project, console: Console, key: str) -> None:
    """Remove a run, its journal, and every replay of its answers. This cannot be undone.

    It exits 0 whether or not anything was there. Everything is checked before anything is removed,
    and after a crash the same command finishes the job. Files that cannot be read are left and
    counted, since they may be replays.

    \b
    Example:
      digline delete --suite suite.py --run "$KEY"
    """
    run, replays, unread = delete_run(project, key)
    if run.document or run.segments:
        console.out(f"removed the run {run.key}: {_what_went(run)}")
    else:
        console.out(f"nothing is filed under {key}")
    for replay in replays:
        console.out(f"removed its replay {replay.key}: {_what_went(replay)}")
    if unread:
        console.out(f"left unread in this tenant, and so perhaps replays of it: {unread}")


def _what_went(run: Removed) -> str:
    document = f"{run.document}{' (misfiled)' if run.misfiled else ''}"
    return (
        f"{document if run.document else 'no document'}, {counted(run.segments, 'journal segment')}"
    )


@suite_command("migrate")
@click.option("--dry-run", is_flag=True, help="Say what would be rewritten, and write nothing.")
@click.option(
    "--to",
    metavar="SCHEMA",
    type=click.IntRange(SCHEMA, NEWEST_SCHEMA),
    help="Raise every older document to this schema. Older releases then cannot read them.",
)
def migrate_command(project: Project, console: Console, dry_run: bool, to: int | None) -> int:
    """Rewrite the suite's runs, trials and baseline that are older than schema 21.

    Exits 64 if a file is refused; the others are migrated all the same.

    Each file is validated, then replaced atomically. It keeps its permissions, its key, its
    writer's version and any keys that digline does not know. From schema 21 on, only the number
    changes. Journals and current files are left alone. A file that is invalid, newer than this
    release or older than schema 4 is refused.

    \b
    Example:
      digline migrate --suite suite.py --dry-run
    """
    files = migrate_store(project, dry_run=dry_run, to=to)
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
