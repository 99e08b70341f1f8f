"""`digline promote`."""

from collections.abc import Sequence
from typing import Any

import click

from digline.cli.console import Console
from digline.cli.options import option, price_option, suite_command
from digline.core.health import first_few, partly_judged
from digline.host.commands.promote import NO_BASELINE, PromoteOptions, promote_run
from digline.host.project import LATEST, Project, utc_now_iso
from digline.text import counted, from_system


def _needing_a_run(
    context: click.Context, _: click.Parameter, cases: Sequence[str]
) -> Sequence[str]:
    if not cases and context.params.get("key") is None and not context.resilient_parsing:
        raise click.UsageError("Missing option '--run'.")
    return cases


@suite_command("promote")
@option(
    "--run",
    "key",
    metavar="KEY",
    help="A run's or a trial's key, or `latest`, which --case takes by default.",
)
@option(
    "--replacing",
    metavar="KEY|none",
    default=NO_BASELINE,
    help="The key of the baseline that you compared with. Needed once there is one.",
)
@price_option
@click.option(
    "--accepting-pin",
    "accepting_pins",
    metavar="PATH",
    type=from_system,
    multiple=True,
    help="A pinned file whose change you approve. Repeat it for exactly those that changed.",
)
@click.option(
    "--case",
    "cases",
    callback=_needing_a_run,
    metavar="ID",
    multiple=True,
    help="Take only this case, or approve its removal. May be repeated, and be a pattern.",
)
@click.option(
    "--exclude",
    metavar="ID",
    multiple=True,
    help="Leave out this case, which the suite no longer declares. May be repeated.",
)
@click.option("--by", metavar="NAME", help="Who decided on --exclude. The baseline records it.")
@click.option(
    "--accepting-fewer-samples",
    is_flag=True,
    help="Replace a baseline from `run --for-baseline` with results that have fewer samples.",
)
@click.option("--redacted", is_flag=True, help="Commit no reason and no text of a file.")
@click.option(
    "--with-answers",
    is_flag=True,
    help="Commit the recorded inputs and answers, so that any clone's report shows the old answer.",
)
def promote_command(project: Project, console: Console, key: str | None, **flags: Any) -> None:
    """Make a run, or some of its cases, the baseline that later runs are compared with.

    A run that is worse can be promoted. One is refused if its checks or cases are not the suite's,
    if it is a stale `latest`, a replay, a trial without --case, or stopped early, or if it has an
    error, no score at all, a calibration case out of its band, a contradicted reviewed answer, or a
    file from outside the project, .git or .digline.

    The present baseline must be readable, and of a schema that can hold the run. Simultaneous
    promotions wait for each other.

    \b
    Example:
      digline promote --suite suite.py --run latest
    """
    store, suite, options = project.store, project.suite, PromoteOptions(utc_now_iso(), **flags)
    baseline, taken, removed, notes = promote_run(project, LATEST if key is None else key, options)
    console.notes(notes)
    console.out(f"{suite.tenant}/{suite.name}: the baseline is now {baseline.key}")
    for verb, ids in (("took", taken), ("removed", removed)):
        if ids:
            console.out(f"  {verb} {counted(len(ids), 'case')}: {first_few(ids, 20)}")
    for exclusion in baseline.excluded_at_promotion if options.exclude else ():
        console.out(f"  left out {exclusion.case_id}, excluded by {exclusion.by}")
    for (case_id, check), judged, asked in partly_judged(baseline):
        console.out(f"  {case_id} · {check} · {judged} of {asked} samples were judged")
    for path in sorted(set(options.accepting_pins)):
        console.out(f"  accepted the pinned file {path}")
    console.out(f"commit {store.baseline_path(suite.tenant, suite.name)}")
