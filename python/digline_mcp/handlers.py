"""What each tool does, with the command line's own code.

A worker answers one call, so each function imports only what it needs.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from digline._i18n import words_in
from digline.core.records import Record
from digline.core.run import Run
from digline.errors import Command, Part, Private, UsageError
from digline.host.commands.compare import gate, no_baseline
from digline.host.project import Project, resolve_key
from digline.report.health import Staleness, stale_clause
from digline.store.layout import RunRef
from digline.text import counted, visible
from digline.wire.encoding import RENAMED, Streamed, both_spellings
from digline_mcp.messages import WITHHELD
from digline_mcp.paging import Payload, Result, Window, encoded

if TYPE_CHECKING:
    from digline.host.commands.run import Measured, RunOptions
    from digline.host.context import Prepared
    from digline.run.engine.evaluate import Evaluated
    from digline.run.suite import Suite

Progress: TypeAlias = Callable[[int, int, int], None]

_PROGRESS_SECONDS = 0.2
_LISTED_IN_A_TALLY = 20


def list_runs(project: Project, **window: Any) -> Result:
    from digline.host.commands.history import suite_runs
    from digline.wire.payloads import runs_payload

    payload = runs_payload(suite_runs(project.store, project.suite.tenant, project.suite.name))
    return Window(**window, alias=RENAMED["list_runs"][1]).page_of("runs", payload)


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

    gated = gate(project, key, answers=False)
    comparison = gated.comparison
    sides = comparison, gated.headline, gated.baseline, gated.run
    payload = compare_payload(*sides, full=True, note=_note(gated.note, gated.staleness))
    return Window(**window).page(
        "deltas",
        range(len(comparison.deltas)),
        lambda rows: payload | {"deltas": Streamed(partial(comparison.write_deltas, indices=rows))},
        comparison.notable,
    )


def diff(project: Project, first: str, second: str, **window: Any) -> Result:
    from digline.host.commands.history import diff_runs
    from digline.wire.payloads import diff_payload

    diffed = diff_runs(project, first, second, answers=False)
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

    explained = explain_run(project, key)
    # A tally's whole list could fill the first page, and leave no room for the checks.
    payload = explain_payload(explained, None if window["limit"] is None else _LISTED_IN_A_TALLY)
    payload["note"] = _note(explained.note, explained.staleness)
    return Window(**window).page_of("facts", both_spellings("mcp_explain", payload))


def _note(note: str, staleness: Staleness | None) -> str:
    """That a run named by its key is stale goes to a command's stderr, which no agent sees."""
    if staleness is None or staleness.gates:
        return note
    return "; ".join(filter(None, [note, stale_clause(staleness, words_in("en"))]))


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


class Spending:
    """The handshake, the budget and the progress of a run or a trial.

    `charge` is told the calls to the target and the judges, just before the first is made, and
    then those of each re-ask. `progress` is told the cases done, of how many, and the re-asks.
    """

    def __init__(
        self,
        acknowledged: int | None,
        budget: int | None,
        charge: Callable[[int], None],
        progress: Progress,
    ) -> None:
        self._acknowledged, self._budget = acknowledged, budget
        self._charge, self._progress = charge, progress
        self._calls = 0

    def approve(self, suite: "Suite", prepared: "Prepared") -> None:
        """Refuse the run's own plan, unless it was acknowledged and fits the budget."""
        from digline.run.engine.plan import planned_judge_calls

        plan = prepared.plan
        to_judges = planned_judge_calls(suite, plan.samples, prepared.work.carried.picks)
        self._calls = plan.target_calls + to_judges
        reasks = plan.reasks.expected + plan.reasks.expected_of_judges if plan.reasks else 0
        clauses = [f"Nothing was called. The plan for {plan.sentence()}"]
        if to_judges:
            clauses.append(f"{counted(to_judges, 'call')} to judges besides")
        summary = "; ".join([*clauses, *prepared.notes])
        if self._budget is not None and self._calls + reasks > self._budget:
            raise UsageError(
                f"{summary}. That is more than the {self._budget} left of this server's "
                "--max-calls: ask a person to run the suite, or to raise the budget"
            )
        if self._acknowledged != plan.target_calls:
            raise UsageError(
                f"{summary}. To spend that, pass acknowledge_calls={plan.target_calls}"
            )

    def charge_reask(self, calls: int) -> bool:
        """Whether these further calls fit the budget. If so, they are charged to it."""
        if self._budget is not None and self._calls + calls > self._budget:
            return False
        self._calls += calls
        self._charge(calls)
        return True

    def options(self, **flags: Any) -> "RunOptions":
        from digline.host.commands.run import RunOptions

        return RunOptions(approve=self.approve, charge_reask=self.charge_reask, **flags)

    def watch(self, cases: int) -> AbstractContextManager[Callable[["Evaluated"], None]]:
        self._charge(self._calls)
        self._progress(0, cases, 0)
        done, reasks, sent_at = 0, 0, time.monotonic()

        def count(evaluated: "Evaluated") -> None:
            nonlocal done, reasks, sent_at
            done, reasks = (done, reasks + 1) if evaluated.reask else (done + 1, reasks)
            is_news = reasks == 1 if evaluated.reask else done == cases
            if is_news or time.monotonic() - sent_at >= _PROGRESS_SECONDS:
                sent_at = time.monotonic()
                self._progress(done, cases, reasks)

        return nullcontext(count)


def run(project: Project, spending: Spending, **flags: Any) -> Result:
    from digline.host.commands.run import run_suite

    options = spending.options(**flags)
    resume = ". Its finished cases are kept. Once that is fixed: ", Command("run", "--resume")
    with _refusing_if_stopped("run", *resume):
        measured = run_suite(project, _log, options, spending.watch)
    return encoded(_run_payload(measured))


def try_cases(
    project: Project, spending: Spending, limit: int, for_baseline: bool, **selection: Any
) -> Result:
    from digline.host.commands import trial
    from digline.host.selection import CaseSelection
    from digline.wire.payloads import trial_payload

    chosen, options = CaseSelection(**selection), spending.options(for_baseline=for_baseline)
    with _refusing_if_stopped("trial", ". Try again once that is fixed"):
        tried = trial.try_cases(project, chosen, _log, options, spending.watch)
    measured, comparison, verdict = tried
    payload = _run_payload(measured) | trial_payload(measured.scores, comparison, verdict.exit_code)
    payload |= {"sentence": tried.sentence(), "plan": payload["sentence"]}
    checks = cast("list[Record]", payload["checks"])

    def rank(row: int) -> tuple[bool, bool, bool]:
        outcome, status = checks[row]["outcome"], checks[row]["status"]
        return outcome != "regressed", status != "error", status != "fail"

    # A next page would be paid for again, so the stored trial gives the rest.
    rest = f"give run={measured.ref.key} to `get_run` or `explain`, which cost nothing"
    return Window(limit, 0, rest_from=rest).page(
        "checks",
        range(len(checks)),
        lambda rows: payload | {"checks": [checks[row] for row in rows]},
        lambda: sorted(range(len(checks)), key=rank),
    )


def _log(line: str) -> None:
    print(visible(line), file=sys.stderr)


@contextmanager
def _refusing_if_stopped(what: str, *advice: Part) -> Iterator[None]:
    from digline.run.engine.billing import RunStopped

    try:
        yield
    except RunStopped as stop:
        why = (
            (f"{stop.fault.summary}: ", Private(stop.fault.detail)) if stop.fault else (str(stop),)
        )
        raise UsageError(f"the {what} was stopped: ", *why, *advice) from None


def _run_payload(measured: "Measured") -> dict[str, object]:
    from digline.core.health import health
    from digline.wire.payloads import run_json

    return run_json(
        measured.ref,
        measured.plan,
        usage=measured.scores.usage,
        notes=measured.notes,
        unpriced=measured.unpriced,
        errored_checks=health(measured.scores, None)["errored_checks"],
        schema_version=measured.scores.schema_version,
    )
