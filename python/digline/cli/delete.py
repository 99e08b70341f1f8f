from digline.cli.console import Console
from digline.cli.options import option, suite_command
from digline.host.maintaining import delete_run
from digline.host.project import Project
from digline.store.removal import Removed
from digline.text import counted


@suite_command("delete")
@option("--run", "key", metavar="KEY", required=True, help="The run's key; not `latest`.")
def command(project: Project, console: Console, key: str) -> None:
    """Remove a run, its journal, and every replay of its answers. This cannot be undone.

    \b
    Example:
      digline delete --suite suite.py --run "$KEY"
    """
    run, replays, unread = delete_run(project, key)
    if run.document or run.legs:
        console.out(f"removed the run {key}: {_what_went(run)}")
    else:
        console.out(f"nothing is filed under {key}")
    for replay in replays:
        console.out(f"removed its replay {replay.key}: {_what_went(replay)}")
    if unread:
        console.out(f"left unread in this tenant, and so perhaps replays of it: {unread}")


def _what_went(run: Removed) -> str:
    document = f"{run.document}{' (misfiled)' if run.misfiled else ''}"
    return f"{document if run.document else 'no document'}, {counted(run.legs, 'journal leg')}"
