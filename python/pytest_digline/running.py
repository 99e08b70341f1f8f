"""`--digline-run`: the act of `digline run`, ahead of the gate."""

import sys
from functools import partial

from digline.core.standing import standing
from digline.host import running
from digline.host.gating import no_baseline
from digline.host.progress import progress
from digline.host.project import Project
from digline.report.bill import bill_lines
from digline.text import visible


def run_suite(project: Project) -> str:
    """Run the suite and give the run's key. Pays for nothing that could not be compared."""
    suite = project.suite
    if project.store.read_baseline(suite.tenant, suite.name) is None:
        raise no_baseline(project)
    _say(f"digline: running all of {suite.name!r}: selecting rows does not reduce the calls")
    run = running.run_suite(project, _say, watch=partial(progress, _say)).run
    for line in bill_lines(run, standing(run, None)["errored_checks"]):
        _say(f"digline: {line}")
    _say(f"digline: stored the run {run.key}")
    return run.key


def _say(line: str) -> None:
    print(visible(line), file=sys.stderr, flush=True)
