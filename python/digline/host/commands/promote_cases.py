"""`digline promote --case`: merging some cases of a run into the baseline.

pytest and MCP cannot import this.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from digline.core.health import first_few
from digline.core.run import Run, Sources
from digline.core.schemas import origin
from digline.core.verdict import Verdict
from digline.errors import Command
from digline.host.project import Project
from digline.host.selection import matching, nearest
from digline.host.sources import have_same_conditions
from digline.run.suite import Suite
from digline.store import errors, promotion
from digline.text import from_system, stored


def aggregates_of(suite: Suite, run: Run, *, per_sample: bool) -> Sequence[Verdict]:
    from digline.run.engine.aggregates import aggregate
    from digline.secrets import Secrets

    if not suite.run_assertions:
        return ()
    origins = {stored(check.identity): origin(check) for check in suite.run_assertions}
    found = aggregate(suite, run.results, Secrets(()), per_sample=per_sample)
    return [replace(one, origin=origins.get(stored(one.assertion_id), "foreign")) for one in found]


def selected_cases(project: Project, patterns: Sequence[str]) -> tuple[list[str], list[str]]:
    """The declared cases that the patterns name, and the baseline's that are no longer declared."""
    suite = project.suite
    baseline = project.store.read_baseline(suite.tenant, suite.name)
    if baseline is None:
        raise errors.NoBaselineError(
            "--case changes some cases of the baseline, and there is none yet: first ",
            Command("promote", "--run", "latest"),
        )
    declared = dict.fromkeys(stored(case.id) for case in suite.cases)
    known = [*(declared | dict.fromkeys(baseline.case_ids()))]
    found = matching("--case", [stored(from_system(pattern)) for pattern in patterns], known)
    return [key for key in found if key in declared], [key for key in found if key not in declared]


def check_mixable(run: Run, baseline: Run | None, suite: Suite, pricing: str) -> None:
    if (
        baseline is None
        or baseline.projected
        or run.projected
        or not suite.has_the_checks_of(baseline, pricing)
    ):
        raise errors.ConfigMismatchError(
            "the baseline has other checks than the suite, or is projected, so its cases cannot be "
            "mixed with new ones: leave --case out, and promote a whole ",
            Command("run"),
        )


def check_cases(run: Run, taken: Sequence[str], config_hash: str) -> None:
    if not taken:
        return
    promotion.check_conditions(run, config_hash)
    promotion.check_calibrated(run)
    lacking: dict[str, list[str]] = {"lacks": [], "could not judge": []}
    for key in taken:
        if (position := run.position(key)) is None:
            lacking["lacks"].append(key)
        elif any(verdict.status == "error" for verdict in run.results[position].verdicts):
            lacking["could not judge"].append(key)
    for how, ids in lacking.items():
        if ids:
            others = [key for key in run.case_ids() if key not in ids]
            raise errors.CaseMismatchError(
                f"run {run.key} {how} {first_few(ids)}{nearest(ids[0], others)}. Ask again with ",
                Command("try", *(f"--case={key}" for key in ids[:5])),
            )


def merged_baseline(
    project: Project,
    run: Run,
    baseline: Run,
    change: tuple[Sequence[str], Sequence[str]],
    now: str,
    as_stored: Callable[[Run], Run],
) -> Run:
    """The baseline with the cases taken from `run`, without those removed, and under a new key."""
    (taken, removed), suite = change, project.suite
    # The baseline's order stays, so that only the lines of these cases change.
    picks = {key: (0, position) for position, key in enumerate(baseline.case_ids())}
    picks |= {key: (1, position) for key in taken if (position := run.position(key)) is not None}
    for key in removed:
        picks.pop(key, None)
    header = replace(
        run,
        results=(),
        created_at=now,
        redacted=False,
        trial=False,
        resumed_at=(),
        gates=baseline.gates,
        strict=baseline.strict,
        expectations=None,
        excluded_at_promotion=tuple(
            one for one in baseline.excluded_at_promotion if one.case_id not in picks
        ),
        promoted_from=promotion.origin_after(baseline, run, taken, removed),
        adaptive=baseline.adaptive,
        usage=baseline.usage,
        per_answer=baseline.per_answer,
        sources=_merged_sources(run, baseline, taken, picks.keys()),
    )
    sides, order = [as_stored(baseline), as_stored(run)], [*picks.values()]
    merged = as_stored(header).with_cases_of(sides, order)
    if suite.run_assertions:
        found = aggregates_of(suite, merged, per_sample=baseline.is_for_baseline)
        header = replace(header, aggregate=found)
        merged = as_stored(header).with_cases_of(sides, order)
    promotion.check_judged(merged, None)
    return merged


def _merged_sources(
    run: Run, baseline: Run, taken: Sequence[str], ids: Collection[str]
) -> Sources | None:
    """The run's sources, with the cases that were measured on them."""
    new, old = run.sources, baseline.sources
    if new is None:
        return None
    measured = set(taken)
    if old and have_same_conditions(run, baseline):
        measured.update(ids if old.only_cases is None else old.only_cases)
        new = new._replace(
            files={**old.files, **new.files},
            ignored_data=old.ignored_data or new.ignored_data,
            skipped=sorted({*old.skipped, *new.skipped}),
        )
    return new._replace(
        only_cases=None if measured.issuperset(ids) else sorted(measured.intersection(ids))
    )
