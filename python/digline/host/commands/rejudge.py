"""`digline rejudge`: a stored run's recorded answers, judged again and stored as a replay."""

from digline.host.commands.resume import to_resume
from digline.host.commands.run import Measured, RunOptions, carry_out, new_or_resumed
from digline.host.context import readable_baseline
from digline.host.git import git_commit
from digline.host.loader.python import price_for
from digline.host.progress import Echo, Watch, unwatched
from digline.host.project import Project, refuse_trial, resolve_key, utc_now_iso
from digline.host.provenance import Provenance
from digline.run.engine.evaluate import Evaluator
from digline.run.engine.plan import RunContext
from digline.run.engine.replay import Replay
from digline.store.layout import RunRef


def rejudge_run(
    project: Project,
    key: str,
    echo: Echo,
    options: RunOptions | None = None,
    watch: Watch = unwatched,
) -> Measured:
    """Judge the run at `key` again, and store the replay. `options.target` only gives a price."""
    options, store, suite = options or RunOptions(), project.store, project.suite
    key, passed_over = resolve_key(store, suite, key)
    if passed_over:
        echo(f"note: {passed_over}")
    replay = Replay(suite, store.read_run(RunRef(suite.tenant, suite.name, key)))
    refuse_trial(replay.source)
    pricing = price_for(project.loaded, options.target)
    own = RunContext(utc_now_iso(), pricing, git_commit(store.project_root))
    context = replay.context(own, key, options.judge_samples)
    schema = store.schema_of(suite.tenant, suite.name)
    evaluator = Evaluator(
        suite, replay, replay.mapper, options.limits, options.judge_samples, replay.adaptive, schema
    )
    provenance = Provenance(project.loaded, suite, replayed=replay.source)
    journal = to_resume(project, options.resume, options.to_repeat(key), echo)
    prepared = new_or_resumed(evaluator, context, provenance, options, journal)
    readable_baseline(store, suite, options.accepting_baseline_schema)
    measured = carry_out(project, prepared, evaluator, options, echo, watch)
    if not replay.unrecorded:
        return measured
    note = (
        f"a check looked for {', '.join(sorted(replay.unrecorded))} in the responses' "
        "metadata, which is not recorded: its scores may differ from those of a live run"
    )
    echo(f"digline: {note}")
    return measured._replace(notes=(*measured.notes, note))
