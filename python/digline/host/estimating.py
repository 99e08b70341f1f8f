"""What a run is likely to cost."""

from digline.core.run import Run
from digline.errors import Refusal
from digline.host.project import Project


def estimate_usd(project: Project, target_calls: int) -> float | None:
    """The cost of so many calls and their judging, at the rate of the last run."""
    run = _last_run(project)
    if run is None or run.usage is None or not run.usage.target.calls:
        return None
    spent = run.usage.target.spent_usd + run.usage.judge.spent_usd
    return spent / run.usage.target.calls * target_calls or None


def _last_run(project: Project) -> Run | None:
    """The newest run that called the target. A fresh clone has only its baseline."""
    store, suite = project.store, project.suite
    try:
        runs = map(store.read_run, reversed(store.list_runs(suite.tenant, suite.name)))
        live = next((run for run in runs if run.rejudged_from is None), None)
        return live or store.read_baseline(suite.tenant, suite.name)
    except (Refusal, OSError):
        return None
