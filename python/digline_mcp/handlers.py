"""What each tool does, with the command line's own code.

A worker answers one call, so each function imports only what it needs.
"""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeAlias

from digline.core.run import Run
from digline.errors import Command, Private, UsageError
from digline.host.commands.compare import gate, no_baseline
from digline.host.project import Project, resolve_key
from digline.store.layout import RunRef
from digline.text import counted, visible
from digline.wire.encoding import Streamed
from digline_mcp.messages import WITHHELD
from digline_mcp.paging import Payload, Result, Window, encoded

Progress: TypeAlias = Callable[[int, int], None]

_PROGRESS_SECONDS = 0.2


def list_runs(project: Project, **window: Any) -> Result:
    from digline.host.commands.history import suite_runs
    from digline.wire.payloads import runs_payload

    payload = runs_payload(suite_runs(project.store, project.suite.tenant, project.suite.name))
    return Window(**window).page_of("runs", payload)


def get_run(project: Project, key: str, **window: Any) -> Result:
    store, suite = project.store, project.suite
    resolved = resolve_key(store, suite, key)
    found = store.read_run(RunRef(suite.tenant, suite.name, resolved.key))
    return _view(project, found, Window(**window), note=resolved.note)


def get_baseline(project: Project, **window: Any) -> Result:
    baseline = project.store.read_baseline(project.suite.tenant, project.suite.name)
    if baseline is None:
        raise no_baseline(project)
    return _view(project, baseline, Window(**window))


def _view(project: Project, found: Run, window: Window, **more: object) -> Result:
    from digline.core.browse import Findings
    from digline.wire.run_view import run_view

    def not_passing() -> list[int]:
        _, lines = Findings(found).outline()
        positions = (found.position(case) for case, *_ in lines if case is not None)
        return [position for position in positions if position is not None]

    def payload_of(rows: Sequence[int]) -> Payload:
        return run_view(found, project.suite.disclosure, rows) | more

    return window.page("results", range(len(found.results)), payload_of, not_passing)


def compare(project: Project, key: str, **window: Any) -> Result:
    from digline.wire.comparison import compare_payload

    gated = gate(project, key)
    comparison = gated.comparison
    sides = comparison, gated.headline, gated.baseline, gated.run
    payload = compare_payload(*sides, full=True, note=gated.note)
    return Window(**window).page(
        "deltas",
        range(len(comparison.deltas)),
        lambda rows: payload | {"deltas": Streamed(partial(comparison.write_deltas, indices=rows))},
        comparison.notable,
    )


def diff(project: Project, first: str, second: str, **window: Any) -> Result:
    from digline.host.commands.history import diff_runs
    from digline.wire.payloads import diff_payload

    diffed = diff_runs(project, first, second)
    difference = diffed.difference
    payload = diff_payload(*diffed, full=True)
    return Window(**window).page(
        "checks",
        difference.indices(),
        lambda rows: payload | {"checks": Streamed(partial(difference.write_checks, indices=rows))},
        partial(difference.indices, differing=True),
    )


def explain(project: Project, key: str, **window: Any) -> Result:
    from digline.host.commands.explain import explain_run
    from digline.wire.payloads import explain_payload

    payload = explain_payload(explain_run(project, key))
    return Window(**window).page_of("facts", payload | {"key": payload["run_key"]})


def log(project: Project, since: str | None, until: str | None, **window: Any) -> Result:
    from digline.host.commands.history import read_log
    from digline.wire.payloads import log_payload

    payload = log_payload(read_log(project, since=since, until=until))
    # The note on a bad line may quote it.
    if payload["register_unreadable"]:
        payload["note"] = f"the register cannot be read. {WITHHELD}"
    elif payload["register_torn"]:
        payload["note"] = f"the register's last line is torn, and was left out. {WITHHELD}"
    return Window(**window).page_of("register", payload, last_first=True)


def run(
    project: Project,
    acknowledged: int | None,
    budget: int | None,
    spending: Callable[[int], None],
    progress: Progress,
) -> Result:
    """`spending` is told the calls to the target and the judges, just before the first is made.

    `progress` is told the cases that are done, and of how many.
    """
    from digline.core.health import health
    from digline.host.commands.run import run_suite
    from digline.run.engine.billing import RunStopped
    from digline.wire.payloads import run_json

    calls = _agreed_calls(project, acknowledged, budget)

    def watch(cases: int) -> AbstractContextManager[Callable[[object], None]]:
        spending(calls)
        progress(0, cases)
        done, sent_at = 0, time.monotonic()

        def count(_: object) -> None:
            nonlocal done, sent_at
            done += 1
            if done == cases or time.monotonic() - sent_at >= _PROGRESS_SECONDS:
                sent_at = time.monotonic()
                progress(done, cases)

        return nullcontext(count)

    try:
        measured = run_suite(
            project, lambda line: print(visible(line), file=sys.stderr), watch=watch
        )
    except RunStopped as stop:
        summary, detail = stop.fault or ("it reached its cost cap", "")
        raise UsageError(
            f"the run was stopped: {summary}: ",
            Private(detail),
            ". Its finished cases are kept. Once that is fixed: ",
            Command("run", "--resume"),
        ) from None
    payload = run_json(
        measured.ref,
        measured.plan,
        usage=measured.scores.usage,
        notes=measured.notes,
        errored_checks=health(measured.scores, None)["errored_checks"],
    )
    return encoded(payload)


def _agreed_calls(project: Project, acknowledged: int | None, budget: int | None) -> int:
    from digline.run.engine.plan import planned_calls, planned_judge_calls

    plan, to_judges = planned_calls(project.suite), planned_judge_calls(project.suite)
    calls = plan.target_calls + to_judges
    summary = f"Nothing was called. The plan for {plan.sentence()}"
    if to_judges:
        summary += f"; {counted(to_judges, 'call')} to judges besides"
    if budget is not None and calls > budget:
        raise UsageError(
            f"{summary}. That is more than the {budget} left of this server's --max-calls: "
            "ask a person to run the suite, or to raise the budget"
        )
    if acknowledged != plan.target_calls:
        raise UsageError(f"{summary}. To spend that, pass acknowledge_calls={plan.target_calls}")
    return calls
