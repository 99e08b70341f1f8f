"""Each tool as an act and its payload, the same that the command line uses.

A worker answers one call, so each function imports only what it needs.
"""

import json
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeAlias, cast

import msgspec

from digline import _native
from digline.core.run import Run
from digline.errors import UsageError
from digline.host.gating import gate, no_baseline
from digline.host.keys import resolve_key
from digline.host.project import Project
from digline.store.layout import RunRef
from digline.text import counted, visible
from digline.wire.encoding import Streamed
from digline_mcp.paging import Window

Payload: TypeAlias = dict[str, object]

_CHANGES = ("regressed", "errored", "missing", "new", "improved")


def list_runs(project: Project, **window: Any) -> Payload:
    from digline.host.listing import suite_runs
    from digline.wire.listing import runs_payload

    payload = runs_payload(suite_runs(project.store, project.suite.tenant, project.suite.name))
    runs = cast("list[object]", payload["runs"])
    page = Window(**window).over("runs", range(len(runs)))
    return payload | {"runs": [runs[row] for row in page.rows]} | page.account


def get_run(project: Project, key: str, **window: Any) -> Payload:
    store, suite = project.store, project.suite
    resolved = resolve_key(store, suite, key)
    found = store.read_run(RunRef(suite.tenant, suite.name, resolved.key))
    return _view(project, found, Window(**window)) | {"note": resolved.note}


def get_baseline(project: Project, **window: Any) -> Payload:
    baseline = project.store.read_baseline(project.suite.tenant, project.suite.name)
    if baseline is None:
        raise no_baseline(project)
    return _view(project, baseline, Window(**window))


def _view(project: Project, found: Run, window: Window) -> Payload:
    from digline.wire.run_view import run_view

    def not_passing() -> list[int]:
        _, lines = json.loads(_native.Findings(found.document).outline())
        positions = (found.document.position(case) for case, *_ in lines if case is not None)
        return [position for position in positions if position is not None]

    page = window.over("results", range(len(found.results)), not_passing)
    return run_view(found, project.suite.disclosure, page.rows) | page.account


def compare(project: Project, key: str, **window: Any) -> Payload:
    from digline.wire.comparison import compare_payload

    gated = gate(project, key)
    native = gated.comparison.native
    page = Window(**window).over(
        "deltas", range(len(native)), lambda: native.worst_first() + native.counted(_CHANGES)
    )
    sides = gated.comparison, gated.headline, gated.baseline, gated.run
    deltas = Streamed(partial(native.write_deltas, indices=page.rows))
    return compare_payload(*sides, full=True, note=gated.note) | {"deltas": deltas} | page.account


def diff(project: Project, first: str, second: str, **window: Any) -> Payload:
    from digline.host.diffing import diff_runs
    from digline.wire.difference import diff_payload

    diffed = diff_runs(project, first, second)
    native = diffed.difference.native
    page = Window(**window).over("checks", native.every_check(), native.widest_first)
    checks = Streamed(partial(native.write_checks, indices=page.rows))
    return diff_payload(*diffed, full=True) | {"checks": checks} | page.account


def explain(project: Project, key: str, **window: Any) -> Payload:
    from digline.host.explaining import explain_run
    from digline.wire.explanation import explain_payload

    payload = explain_payload(explain_run(project, key))
    text = bytearray()
    cast("Streamed", payload["facts"]).write(text.extend)
    facts = msgspec.json.decode(text, type=list[msgspec.Raw])
    page = Window(**window).over("facts", range(len(facts)))
    shown = Streamed(lambda sink: _send(sink, [facts[row] for row in page.rows]))
    return payload | {"facts": shown, "key": payload["run_key"]} | page.account


def _send(sink: Callable[[bytes], object], items: list[msgspec.Raw]) -> None:
    sink(msgspec.json.encode(items))


def log(project: Project, since: str | None, until: str | None) -> Payload:
    from digline.host.history import read_log
    from digline.wire.log import log_payload
    from digline_mcp.refusals import WITHHELD

    payload = log_payload(read_log(project, since=since, until=until))
    # The note on a bad line may quote it.
    if payload["register_unreadable"]:
        payload["note"] = f"the register cannot be read. {WITHHELD}"
    elif payload["register_torn"]:
        payload["note"] = f"the register's last line is torn, and was left out. {WITHHELD}"
    return payload


def run(
    project: Project, acknowledged: int | None, budget: int | None, spending: Callable[[int], None]
) -> Payload:
    """`spending` is told the calls to the target and the judges, just before the first is made."""
    from digline.core.standing import standing
    from digline.host.running import run_suite
    from digline.wire.run import run_json

    calls = _agreed_calls(project, acknowledged, budget)

    def watch(cases: int) -> AbstractContextManager[None]:
        spending(calls)
        return nullcontext()

    measured = run_suite(project, lambda line: print(visible(line), file=sys.stderr), watch=watch)
    return run_json(
        measured.ref,
        measured.plan,
        usage=measured.run.usage,
        notes=measured.notes,
        errored_checks=standing(measured.run, None)["errored_checks"],
    )


def _agreed_calls(project: Project, acknowledged: int | None, budget: int | None) -> int:
    from digline.run.plan import planned_calls, planned_judge_calls

    plan, to_judges = planned_calls(project.suite), planned_judge_calls(project.suite)
    calls = plan.target_calls + to_judges
    told = f"Nothing was called. The plan for {plan.sentence()}"
    if to_judges:
        told += f"; {counted(to_judges, 'call')} to judges besides"
    if budget is not None and calls > budget:
        raise UsageError(
            f"{told}. That is more than the {budget} left of this server's --max-calls: "
            "ask a person to run the suite, or to raise the budget"
        )
    if acknowledged != plan.target_calls:
        raise UsageError(f"{told}. To spend that, pass acknowledge_calls={plan.target_calls}")
    return calls
