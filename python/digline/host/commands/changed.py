"""`digline run --changed`: the results to carry over from earlier runs or the baseline."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

from digline.core.comparison import compare
from digline.core.health import first_few
from digline.core.records import REDACTED
from digline.core.run import Run
from digline.errors import Refusal
from digline.host.artifacts import changed_artifacts
from digline.host.commands.resume import with_work
from digline.host.context import Prepared
from digline.host.file_tracker import HTTP
from digline.host.project import Project
from digline.host.provenance import Provenance
from digline.host.sources import changed_settings
from digline.run.engine.plan import Carried, cases_lacking_samples
from digline.run.engine.protocols import Observed, seed_observed
from digline.run.suite import Suite
from digline.store.layout import RunRef
from digline.store.reader import StoredAnswers, origin_of, read_many
from digline.text import counted, stored

_RUNS_SEARCHED = 50

Pick: TypeAlias = tuple[int, int]
"""Which of the earlier runs has a case's result, and at what position."""
Picks: TypeAlias = Sequence[Pick | None]


def carrying_over(
    project: Project, prepared: Prepared, target: object, baseline: Run | None
) -> Prepared:
    """`prepared`, less the cases whose earlier results still hold, and with a note of why."""
    suite, provenance, work = project.suite, prepared.provenance, prepared.work
    if provenance is None:
        return prepared
    prepared = prepared._replace(header=prepared.header | {"changed": True})  # for a resume
    runs: list[Run] = []
    reasons: list[str] = []
    for run, reason in _candidates(project, prepared, provenance, baseline):
        reasons += filter(None, [reason])
        runs += [] if reason else [run]
    ids = [stored(case.id) for case in suite.cases]
    measured = prepared.resume.cases.keys() | work.answered.keys() if prepared.resume else set()
    adaptive = prepared.context.adaptive
    reusable: Picks = provenance.digests.reusable(runs)
    if for_baseline := bool(adaptive and adaptive.for_baseline):
        reusable = _with_all_samples(suite, provenance, runs, reusable, baseline)
    found = zip(ids, reusable, strict=True)
    picks = {key: pick for key, pick in found if pick and key not in measured}
    active = sum(case.suspended is None for case in suite.cases)
    if not picks:
        why = reasons[0] if reasons and not runs else "no earlier result can be carried over"
        return prepared._replace(notes=[f"{why}: all {counted(active, 'case')}"])
    used = sorted({which for which, _ in picks.values()})
    first = runs[used[0]]
    is_whole = len(used) == 1 and len(picks) == active and first.case_ids() == ids
    # An adaptive run's aggregates are means over its samples, and another's are not.
    is_alike = not first.stopped_early and (first.adaptive or not adaptive or suite.samples == 1)
    keeps_aggregates = is_whole and is_alike and not provenance.digests.changes(first).edited
    if not keeps_aggregates and any(_lacks_aggregated_text(suite, runs[n]) for n in used):
        why = "an aggregate reads text that was left out of the earlier run"
        return prepared._replace(notes=[f"{why}: all {counted(active, 'case')}"])
    if len(picks) < active and _had_cut_reasoning(
        runs[0], [key for key in ids if key not in picks]
    ):
        why = f"the token limit cut the model's reasoning in {runs[0].key}"
        return prepared._replace(notes=[f"{why}: all {counted(active, 'case')}"])
    for run in (runs[which] for which in used):
        assert run.sources is not None
        provenance.inherit(run.sources)
    if not prepared.resume:
        seed_observed(suite, target, Observed(first.target_config, first.judge_config))
    origins = " and ".join(
        "the baseline" if runs[n] is baseline else f"run {runs[n].key}" for n in used
    )
    note, cases = f"no source changed since {origins}", zip(ids, suite.cases, strict=True)
    if left := len({key for key, case in cases if case.suspended is None} - {*picks, *measured}):
        kinds = "new, edited, errored" + ", short of samples" * for_baseline
        if any(run.sources and run.sources.only_cases is not None for run in runs):
            kinds += ", promoted on other sources"
        kinds += ", not reached" * any(run.stopped_early for run in runs)
        note += f": paying for {counted(left, 'case')} {kinds} or never carried over"
    answers = {
        n: StoredAnswers(
            project.store,
            runs[n],
            is_baseline=runs[n] is baseline,
            from_source_runs=bool(suite.record_responses),
        )
        for n in used
    }
    runs = [answers[n].run if n in answers else run for n, run in enumerate(runs)]
    carried = Carried(runs, picks, first.aggregate if keeps_aggregates else None)
    prepared = with_work(prepared, suite, work._replace(carried=carried), prepared.retrying)
    by_case = {key: answers[which] for key, (which, _) in picks.items()}
    return prepared._replace(notes=[note], carried_answers=by_case)


def _with_all_samples(
    suite: Suite, provenance: Provenance, runs: Sequence[Run], picks: Picks, baseline: Run | None
) -> Picks:
    """The `picks` that have a baseline's samples.

    For one that has fewer, the baseline's own result will do, unless the later run found it worse.
    """
    thin = [set(cases_lacking_samples(suite, run)) for run in runs]
    ids, last = [stored(case.id) for case in suite.cases], len(runs) - 1
    older: Picks = [None] * len(ids)
    worse: dict[int, Container[str]] = {}
    if baseline and runs and runs[last] is baseline:
        older = provenance.digests.reusable([baseline])
        worse = {n: _worse_cases(run, baseline) for n, run in enumerate(runs[:last]) if thin[n]}

    def with_all(key: str, pick: Pick | None, old: Pick | None) -> Pick | None:
        if pick is None or key not in thin[pick[0]]:
            return pick
        return (
            (last, old[1]) if old and key not in thin[last] and key not in worse[pick[0]] else None
        )

    return list(map(with_all, ids, picks, older))


def _worse_cases(run: Run, baseline: Run) -> set[str]:
    """The cases that `run` found worse: all of them, if an aggregate or a check's mean fell."""
    comparison = compare(run, baseline)
    rows = [row for row in comparison.worst_first if row.concern in ("regressed", "unconfirmed")]
    gates = (check["gate"] for check in comparison.paired_with_slices.values())
    if any(gate and "shift" in gate["fired"] for gate in gates) or any(
        row.scope == "run" and row.step != "gate" for row in rows
    ):
        return set(run.case_ids())
    return {row.case_id for row in rows}


def _had_cut_reasoning(run: Run, left: Sequence[str]) -> bool:
    from digline.core.output import had_cut_reasoning

    positions = (position for key in left if (position := run.position(key)) is not None)
    return had_cut_reasoning(run.results[position] for position in positions)


def _lacks_aggregated_text(suite: Suite, run: Run) -> bool:
    """Whether the run is `without_answers`, and its aggregates do not follow from what is left."""
    if not (run.aggregate and run.aggregate[0].reason == REDACTED):
        return False
    from digline.run.engine.aggregates import aggregate
    from digline.secrets import Secrets

    again = aggregate(suite, run.results, Secrets(()), per_sample=bool(run.adaptive))
    return [v.score.score for v in again] != [v.score.score for v in run.aggregate]


def _candidates(
    project: Project, prepared: Prepared, provenance: Provenance, baseline: Run | None
) -> Iterator[tuple[Run, str | None]]:
    """Runs, newest first, then the baseline, each with what rules it out.

    A case's newest result on today's sources comes before the baseline's. Else an edit and its
    revert would put an old green in the place of a known red. For that reason too, nothing older
    stands in for the cases that a run which stopped early did not reach, or for runs not searched.
    """
    store, suite = project.store, project.suite
    keys = _runs_since(project, baseline)
    unmeasured = {stored(case.id) for case in suite.cases if case.calls_target}
    latest = None
    for header in _measured_runs(project, keys[:_RUNS_SEARCHED]):
        if latest and (not header.sources or provenance.changed_since(header.sources)):
            continue
        latest = latest or header
        run = store.read_run(RunRef(suite.tenant, suite.name, header.key), answers=False)
        if reason := _why_not_reusable(project, prepared, provenance, run):
            yield run, reason
        elif found := unmeasured.intersection(run.case_ids()) - {
            *provenance.digests.changes(run).edited
        }:
            unmeasured -= found
            yield run, None
        if (baseline and run.key == baseline.key) or (run.stopped_early and not reason):
            return
        if not unmeasured:
            break
    if baseline is None:
        return
    reason = _why_not_reusable(project, prepared, provenance, baseline)
    # A baseline has no digest of a `.env` file. Its own run has, or failing that the latest.
    local = latest
    with suppress(Refusal, OSError):
        local = store.read_without_cases(RunRef(suite.tenant, suite.name, baseline.key))
    if not reason and local and (sources := local.sources):
        changed = provenance.changed_since(sources)
        reason = _changed([key for key in changed if key in sources.ignored])
    if not reason and unmeasured and len(keys) > _RUNS_SEARCHED:
        reason = f"over {_RUNS_SEARCHED} runs were made since the baseline"
    yield baseline, reason


def _runs_since(project: Project, baseline: Run | None) -> list[str]:
    """The key of the latest run, and then those of the others since the baseline's, descending."""
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    if not (keys := store.run_keys(tenant, suite)[0]):
        return []
    latest, since = (
        store.latest(tenant, suite, keys)[0],
        origin_of(baseline).run if baseline else "",
    )
    return [latest, *(key for key in reversed(keys) if key > since and key != latest)]


def _measured_runs(project: Project, keys: Sequence[str]) -> Iterator[Run]:
    """Those of the runs that called the target, without their cases, the last to end first."""
    if not keys:
        return
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    # This one raises if it cannot be read, as an older run never stands in for the latest.
    if not (latest := store.read_without_cases(RunRef(tenant, suite, keys[0]))).rejudged_from:
        yield latest
    readings = read_many(store, tenant, suite, keys[1:], cases=False)
    others = [run for run in readings if isinstance(run, Run) and not run.rejudged_from]
    yield from sorted(others, key=lambda run: max([run.created_at, *run.resumed_at]), reverse=True)


def _why_not_reusable(
    project: Project, prepared: Prepared, provenance: Provenance, run: Run
) -> str | None:
    """Why none of the run's results can be carried over, if so."""
    suite, sources, now = project.suite, run.sources, prepared.context
    if sources is None:
        return f"{run.key} does not record what it depended on"
    unseen = sources.unseen or ("" if suite.sources else provenance.tracker.unseen)
    if HTTP in (unseen, "" if suite.sources else provenance.tracker.unseen) or (
        unseen and not sources.tracked
    ):
        return f"the application's code is out of sight ({unseen}), and the suite has no `sources`"
    if sources.ignored_data:
        return f"{'the baseline' if run.promoted_at else run.key} depended on git-ignored data"
    files = {
        *changed_artifacts(run, project.store.project_root),
        *(run.artifacts.keys() ^ now.artifacts.keys()),
    }
    changed = list(dict.fromkeys([*provenance.changed_since(sources), *sorted(files)]))
    checks = [] if suite.has_the_checks_of(run, now.pricing) else ["the checks or their settings"]
    settings = changed_settings(run, provenance.conditions, suite.environment)
    return _changed(changed or checks + settings)


def _changed(names: list[str]) -> str | None:
    return f"{first_few(names)} changed" if names else None
