"""The pages of one case: its scores in every run, and the line that suspends it."""

from collections.abc import Iterator

from starlette.exceptions import HTTPException
from starlette.responses import Response

from digline.core.run import Run
from digline.host.project import Project
from digline.report.cases import CaseEntry, case_history, suspension_snippet
from digline.viewer.request import PageRequest
from digline.viewer.runs import RUNS_A_PAGE, Point, Scores, series_of

_IN_MEMORY = 8  # runs, which are read in parallel


class _Runs:
    """The baseline and a page of the stored runs, counted from the newest, read a few at a time."""

    def __init__(self, project: Project, start: int) -> None:
        self._store, self._place = project.store, (project.suite.tenant, project.suite.name)
        keys, _ = self._store.run_keys(*self._place)
        self.total, self.keys = len(keys), keys[::-1][start:][:RUNS_A_PAGE]
        self.baseline_key: str | None = None
        self.unread = 0

    def __iter__(self) -> Iterator[tuple[str, Run]]:
        store, place = self._store, self._place
        keys = [None, *self.keys] if store.has_baseline(*place) else [*self.keys]
        for start in range(0, len(keys), _IN_MEMORY):
            batch = keys[start : start + _IN_MEMORY]
            for key, run in zip(batch, store.read_many(*place, batch), strict=True):
                if not isinstance(run, Run):
                    self.unread += 1
                elif key is None:
                    self.baseline_key = run.key
                    yield run.key, run
                elif key != self.baseline_key:
                    yield key, run


def history_page(project: Project, case_id: str, page_request: PageRequest) -> Response:
    runs = _Runs(project, page_request.start)
    entries = case_history(runs, case_id).entries
    declared = _is_declared(project, case_id)
    if not declared and not any(entry.present for entry in entries):
        raise HTTPException(404, f"Neither the suite nor these runs have the case {case_id!r}.")
    baseline = next((_scores(e) for e in entries if e.run_key == runs.baseline_key), {})
    return page_request.page(
        "case.html",
        suite=project.suite,
        case_id=case_id,
        declared=declared,
        entries=entries,
        checks=series_of([_scores(entry) for entry in entries], baseline),
        runs=runs,
        limit=RUNS_A_PAGE,
    )


def suspension_page(project: Project, case_id: str, page_request: PageRequest) -> Response:
    if not _is_declared(project, case_id):
        raise HTTPException(404, f"The suite has no case {case_id!r}.")
    reason = page_request.get("reason").strip()
    snippet = reason and suspension_snippet(case_id, reason)
    return page_request.page("suspend.html", suite=project.suite, case_id=case_id, snippet=snippet)


def _is_declared(project: Project, case_id: str) -> bool:
    return any(case.id == case_id for case in project.suite.cases)


def _scores(entry: CaseEntry) -> Scores:
    return {v.assertion_id: Point(v.name, v.score.score, v.threshold) for v in entry.verdicts}
