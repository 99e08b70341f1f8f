"""What each tool does, with the command line's own code, and the paging of long results.

A worker answers one call, so each function imports only what it needs.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias, cast

import msgspec

from digline.core.run import Run
from digline.errors import Command, Private, UsageError
from digline.host.commands.compare import gate, no_baseline
from digline.host.project import Project, resolve_key
from digline.store.layout import RunRef
from digline.text import counted, visible
from digline.wire.encoding import Streamed


class Page(NamedTuple):
    """The rows to show. `account` has the key `omitted` if any row is not among them."""

    rows: Sequence[int]
    account: dict[str, object]


class Window(NamedTuple):
    """`limit` rows, or all with None, from `offset`; if `only_notable`, among those alone."""

    limit: int | None
    offset: int
    only_notable: bool = False

    def over(
        self, array: str, every: Sequence[int], notable: Callable[[], Sequence[int]] = list
    ) -> Page:
        """A page of the payload's `array`, whose rows are `every`.

        A whole array keeps its order. A part of one starts with the `notable` rows, in theirs.
        """
        fits = self.limit is None or self.limit >= len(every)
        if fits and not self.offset and not self.only_notable:
            return Page(every, {})
        first = dict.fromkeys(notable())
        rest = () if self.only_notable else (row for row in every if row not in first)
        matching = len(first) if self.only_notable else len(every)
        start = min(self.offset, matching)
        end = matching if self.limit is None else min(start + self.limit, matching)
        rows = list(islice(chain(first, rest), start, end))
        if len(rows) == len(every):
            return Page(rows, {})
        sentence = f"`{array}` shows {len(rows)} of its {len(every)} rows."
        if matching < len(every):
            sentence += f" The filter leaves out {len(every) - matching}."
        if end < matching:
            sentence += f" Another {matching - end} follow, from offset={end}."
        omitted = {
            "total": len(every),
            "matching": matching,
            "shown": len(rows),
            "next_offset": end if end < matching else None,
            "sentence": sentence,
        }
        return Page(rows, {"omitted": omitted})


Payload: TypeAlias = dict[str, object]


def list_runs(project: Project, **window: Any) -> Payload:
    from digline.host.commands.list import suite_runs
    from digline.wire.payloads import runs_payload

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
    from digline.core.browse import Findings
    from digline.wire.run_view import run_view

    def not_passing() -> list[int]:
        _, lines = Findings(found).outline()
        positions = (found.position(case) for case, *_ in lines if case is not None)
        return [position for position in positions if position is not None]

    page = window.over("results", range(len(found.results)), not_passing)
    return run_view(found, project.suite.disclosure, page.rows) | page.account


def compare(project: Project, key: str, **window: Any) -> Payload:
    from digline.wire.comparison import compare_payload

    gated = gate(project, key)
    comparison = gated.comparison
    page = Window(**window).over("deltas", range(len(comparison.deltas)), comparison.notable)
    sides = comparison, gated.headline, gated.baseline, gated.run
    deltas = Streamed(partial(comparison.write_deltas, indices=page.rows))
    return compare_payload(*sides, full=True, note=gated.note) | {"deltas": deltas} | page.account


def diff(project: Project, first: str, second: str, **window: Any) -> Payload:
    from digline.host.commands.diff import diff_runs
    from digline.wire.payloads import diff_payload

    diffed = diff_runs(project, first, second)
    difference = diffed.difference
    differing = partial(difference.indices, differing=True)
    page = Window(**window).over("checks", difference.indices(), differing)
    checks = Streamed(partial(difference.write_checks, indices=page.rows))
    return diff_payload(*diffed, full=True) | {"checks": checks} | page.account


def explain(project: Project, key: str, **window: Any) -> Payload:
    from digline.host.commands.explain import explain_run
    from digline.wire.payloads import explain_payload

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
    from digline.host.commands.log import read_log
    from digline.wire.payloads import log_payload
    from digline_mcp.privacy import WITHHELD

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
    from digline.core.health import health
    from digline.host.commands.run import run_suite
    from digline.run.engine.billing import RunStopped
    from digline.wire.payloads import run_json

    calls = _agreed_calls(project, acknowledged, budget)

    def watch(cases: int) -> AbstractContextManager[None]:
        spending(calls)
        return nullcontext()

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
    return run_json(
        measured.ref,
        measured.plan,
        usage=measured.run.usage,
        notes=measured.notes,
        errored_checks=health(measured.run, None)["errored_checks"],
    )


def _agreed_calls(project: Project, acknowledged: int | None, budget: int | None) -> int:
    from digline.run.engine.plan import planned_calls, planned_judge_calls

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
