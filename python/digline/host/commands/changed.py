"""`digline run --changed`: the results to carry over from earlier runs or the baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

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
from digline.store.documents import RUNS_IN_ORDER
from digline.store.layout import RunRef
from digline.store.reader import StoredAnswers, origin_of, read_many
from digline.text import counted, stored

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
    runs, reasons, withheld = _earlier_runs(project, prepared, provenance, baseline)
    ids = [stored(case.id) for case in suite.cases]
    measured = prepared.resume.cases.keys() | work.answered.keys() if prepared.resume else set()
    adaptive = prepared.context.adaptive
    reusable: Picks = provenance.digests.reusable(runs)
    approved: Picks = [None] * len(ids)
    if runs and runs[-1] is baseline:
        approved = provenance.digests.reusable(runs[-1:])
    newest = _newest(ids, runs, reusable, approved) if any(approved) else reusable
    reusable, is_disputed = newest, newest.count(None) > reusable.count(None)
    if for_baseline := bool(adaptive and adaptive.for_baseline):
        reusable = _with_all_samples(suite, runs, reusable, approved)
    found, unfit = zip(ids, reusable, strict=True), measured | withheld
    picks = {key: pick for key, pick in found if pick and key not in unfit}
    active = sum(case.suspended is None for case in suite.cases)
    if not picks:
        why = reasons[0] if reasons and not runs else "no earlier result can be carried over"
        why = "a run before the baseline was worse" if is_disputed else why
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
    promoted = baseline and baseline.key
    names = ("the baseline" if runs[n].key == promoted else f"run {runs[n].key}" for n in used)
    origins = " and ".join(dict.fromkeys(names))
    note, cases = f"no source changed since {origins}", zip(ids, suite.cases, strict=True)
    if left := len({key for key, case in cases if case.suspended is None} - {*picks, *measured}):
        kinds = "new, edited, errored" + ", short of samples" * for_baseline
        if any(run.sources and run.sources.only_cases is not None for run in runs):
            kinds += ", promoted on other sources"
        kinds += ", not reached" * any(run.stopped_early for run in runs)
        kinds += ", worse in a run before the baseline" * is_disputed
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


def _newest(ids: Sequence[str], runs: Sequence[Run], picks: Picks, approved: Picks) -> Picks:
    """The `picks`, with the `approved` results of the baseline, the last run, where it is newer.

    A case that was worse before is asked again, as the baseline can have carried an old green over.
    """
    origin, last = origin_of(runs[-1]), len(runs) - 1
    promoted = max(origin.run, *origin.cases.values(), "")
    older = (n for n, run in enumerate(runs[:last]) if run.key < promoted)
    worse = {n: _worse_cases(runs[n], runs[last]) for n in older}

    def newest(key: str, pick: Pick | None, old: Pick | None) -> Pick | None:
        if not (pick and old and pick[0] in worse):
            return pick
        if runs[pick[0]].key >= origin.cases.get(key, origin.run):
            return pick
        return None if key in worse[pick[0]] else (last, old[1])

    return list(map(newest, ids, picks, approved))


def _with_all_samples(suite: Suite, runs: Sequence[Run], picks: Picks, approved: Picks) -> Picks:
    """The `picks` that have a baseline's samples.

    For one that has fewer, the baseline's own result will do, unless the later run found it worse.
    """
    thin = [set(cases_lacking_samples(suite, run)) for run in runs]
    ids, last = [stored(case.id) for case in suite.cases], len(runs) - 1
    later = runs[:last] if any(approved) else []
    worse = {n: _worse_cases(run, runs[last]) for n, run in enumerate(later) if thin[n]}

    def with_all(key: str, pick: Pick | None, old: Pick | None) -> Pick | None:
        if pick is None or key not in thin[pick[0]]:
            return pick
        return (
            (last, old[1]) if old and key not in thin[last] and key not in worse[pick[0]] else None
        )

    return list(map(with_all, ids, picks, approved))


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


class _Earlier(NamedTuple):
    """The `runs` whose results may be carried over, newest first and the baseline last.

    `reasons` say what ruled out others. The baseline must not stand in for the cases `withheld`.
    """

    runs: list[Run]
    reasons: list[str]
    withheld: set[str]


def _earlier_runs(
    project: Project, prepared: Prepared, provenance: Provenance, baseline: Run | None
) -> _Earlier:
    """A case's newest result on today's sources comes before the baseline's.

    Else an edit and its revert would put an old green in the place of a known red. For that reason
    too, nothing older stands in for the cases that a run which stopped early did not reach, or for
    runs that were not searched.
    """
    store, suite = project.store, project.suite
    origin = origin_of(baseline).run if baseline else ""
    keys = store.run_keys(suite.tenant, suite.name)[0]
    unmeasured = {stored(case.id) for case in suite.cases if case.calls_target}
    runs: list[Run] = []
    reasons: list[str] = []
    headers: list[Run] = []
    gap = ""
    for header in _measured_runs(project, keys):
        headers.append(header)
        if len(headers) == 1 or (header.sources and not provenance.changed_since(header.sources)):
            run = store.read_run(RunRef(suite.tenant, suite.name, header.key), answers=False)
            if reason := _why_not_reusable(project, prepared, provenance, run):
                reasons.append(reason)
            else:
                found = unmeasured.intersection(run.case_ids())
                found.difference_update(provenance.digests.changes(run).edited)
                runs += [run] if found else []
                unmeasured -= found
                gap = f"run {run.key} stopped early" if run.stopped_early else ""
        if gap or not unmeasured or (runs and runs[-1].key == origin):
            break
    else:
        if sum(key > origin for key in keys) > RUNS_IN_ORDER:
            gap = f"over {RUNS_IN_ORDER} runs were made since the baseline"
    if baseline:
        reason = _why_not_reusable(project, prepared, provenance, baseline)
        if reason := reason or _changed(_changed_ignored(project, provenance, baseline, headers)):
            reasons.append(reason)
        elif gap and not runs:
            reasons.append(gap)
        else:
            runs.append(baseline)
    return _Earlier(runs, reasons, unmeasured if gap else set())


def _measured_runs(project: Project, keys: Sequence[str]) -> Iterator[Run]:
    """The last runs that called the target, the last to be stored first, without their cases."""
    store, tenant, suite, left = project.store, project.suite.tenant, project.suite.name, [*keys]
    for place in range(min(len(keys), RUNS_IN_ORDER)):
        left.remove(key := store.latest(tenant, suite, left)[0])
        try:
            header = store.read_without_cases(RunRef(tenant, suite, key))
        except (Refusal, OSError):
            if place == 0:  # An older run never stands in for the latest.
                raise
            continue
        if not header.rejudged_from:
            yield header


def _changed_ignored(
    project: Project, provenance: Provenance, baseline: Run, recent: Sequence[Run]
) -> list[str]:
    """The git-ignored files, such as `.env`, that changed since the baseline's cases were asked.

    A baseline has no digest of them. Its own runs have, or failing that the `recent` ones.
    """
    suite, origin = project.suite, origin_of(baseline)
    keys = sorted({origin.run, *origin.cases.values()})
    readings = read_many(project.store, suite.tenant, suite.name, keys, cases=False)
    runs = [run for run in readings if isinstance(run, Run)]
    if all(run.key != origin.run for run in runs):
        runs += [run for place, run in enumerate(recent) if place == 0 or run.key > origin.run]
    known = (run.sources for run in runs if run.sources and run.sources.ignored)
    return sorted({k for one in known for k in provenance.changed_since(one) if k in one.ignored})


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
