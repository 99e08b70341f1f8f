"""Finding the answers that a baseline scored, in the stored runs that it was promoted from."""

from collections.abc import Sequence

from digline.core.run import PromotedFrom, Run
from digline.errors import Refusal
from digline.store.layout import Layout
from digline.store.reader import read_many


def runs_behind(store: Layout, baseline: Run) -> list[Run]:
    """Those that are stored here, can be read, and recorded answers."""
    origin, found = _origin_of(baseline), []
    for key in dict.fromkeys([origin.run, *origin.cases.values()]):
        try:
            [run] = read_many(store, baseline.tenant, baseline.suite, [key])
        except Refusal:  # The keys come from a file that anyone may edit.
            continue
        if isinstance(run, Run) and run.has_responses:
            found.append(run)
    return found


def with_answers(store: Layout, baseline: Run) -> Run:
    """`baseline`, with each case's answers where they are still stored."""
    runs = [run.document for run in runs_behind(store, baseline)]
    return Run.of(baseline.document.with_answers_of(runs)) if runs else baseline


def origin_after(
    baseline: Run, run: Run, taken: Sequence[str], removed: Sequence[str]
) -> PromotedFrom | None:
    """Where each case comes from, once some were `taken` from `run`. None if that is of no use."""
    if not (run.has_responses or baseline.promoted_from or not taken):
        return None
    origin, gone = _origin_of(baseline), set(removed)
    kept = {case_id: key for case_id, key in origin.cases.items() if case_id not in gone}
    return PromotedFrom(origin.run, kept | dict.fromkeys(taken, run.key))


def _origin_of(baseline: Run) -> PromotedFrom:
    return baseline.promoted_from or PromotedFrom(baseline.key, {})
