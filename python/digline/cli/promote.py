import click

from digline.cli.console import Console
from digline.cli.options import option, price_option, run_option, suite_command
from digline.core.health import partly_judged
from digline.host.commands.promote import NO_BASELINE, promote, promotion_notes
from digline.host.project import Project, resolve_key, utc_now_iso
from digline.text import from_system


@suite_command("promote")
@run_option(required=True)
@option(
    "--replacing",
    metavar="KEY|none",
    default=NO_BASELINE,
    help="The key of the baseline that you compared with. Needed once there is one.",
)
@price_option
@click.option(
    "--accepting-pin",
    "pins",
    metavar="PATH",
    type=from_system,
    multiple=True,
    help="A pinned file whose change you approve. Repeat it for each.",
)
def promote_command(
    project: Project,
    console: Console,
    key: str,
    replacing: str,
    target: str | None,
    pins: tuple[str, ...],
) -> None:
    """Make a run the baseline that later runs are compared with.

    \b
    Example:
      digline promote --suite suite.py --run latest
    """
    store, suite = project.store, project.suite
    resolved = resolve_key(store, suite, key)
    console.notes([resolved.note])
    baseline = promote(
        *project,
        resolved.key,
        target=target,
        replacing=replacing,
        promoted_at=utc_now_iso(),
        accepting_pins=pins,
    )
    console.notes(promotion_notes(baseline, suite))
    console.out(f"{suite.tenant}/{suite.name}: the baseline is now {baseline.key}")
    for (case_id, check), judged, asked in partly_judged(baseline):
        console.out(f"  {case_id} · {check} · {judged} of {asked} samples were judged")
    for path in sorted(set(pins)):
        console.out(f"  accepted the pinned file {path}")
    console.out(f"commit {store.baseline_path(suite.tenant, suite.name)}")
