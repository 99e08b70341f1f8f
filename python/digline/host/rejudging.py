"""The act behind `digline rejudge`: a stored run's answers, judged by the suite as it is now."""

from collections.abc import Mapping

from digline.host.clock import utc_now_iso
from digline.host.git import git_commit
from digline.host.keys import resolve_key
from digline.host.loading import price_for
from digline.host.measuring import (
    Echo,
    Measured,
    Watch,
    refuse_unreadable_baseline,
    refuse_unready,
    unwatched,
)
from digline.host.project import Project
from digline.host.running import echo_closing_notes
from digline.run.limits import NO_LIMITS, Limits
from digline.run.notes import suite_notes
from digline.run.plan import planned_calls
from digline.run.replay import Replay, check_judge_samples, rejudge
from digline.store.layout import RunRef


def rejudge_run(
    project: Project,
    key: str,
    echo: Echo,
    *,
    target: str | None = None,
    judge_samples: int = 0,
    metadata: Mapping[str, str] | None = None,
    accepting_baseline_schema: int | None = None,
    limits: Limits = NO_LIMITS,
    watch: Watch = unwatched,
) -> Measured:
    """Judge the run at `key` again, and store the replay. `target` only gives a price."""
    check_judge_samples(judge_samples)
    store, suite, now = project.store, project.suite, utc_now_iso()
    key, passed_over = resolve_key(store, suite, key)
    if passed_over:
        echo(f"note: {passed_over}")
    replay = Replay(suite, store.read_run(RunRef(suite.tenant, suite.name, key)))
    refuse_unreadable_baseline(store, suite, accepting_schema=accepting_baseline_schema)
    pricing = price_for(project.loaded, target)
    plan, notes = planned_calls(suite, judge_samples=judge_samples), suite_notes(suite)
    for line in (plan.sentence(replayed=True), *notes):
        echo(f"digline: {line}")
    refuse_unready(suite, replay)
    store.ensure_suite_dir(suite.tenant, suite.name)
    with watch(len(suite.cases)) as tell:
        run = rejudge(
            suite,
            replay,
            key=key,
            created_at=now,
            git_commit=git_commit(store.project_root),
            run_metadata=metadata,
            pricing=pricing,
            judge_samples=judge_samples,
            limits=limits,
            on_case=tell,
        )
    ref = store.write_run(run)
    if replay.unrecorded:
        notes += (
            f"a check looked for {', '.join(sorted(replay.unrecorded))} in the responses' "
            "metadata, which is not recorded: its scores may differ from those of a live run",
        )
        echo(f"digline: {notes[-1]}")
    echo_closing_notes(project, accepting_baseline_schema, echo)
    return Measured(ref, run, plan, notes)
