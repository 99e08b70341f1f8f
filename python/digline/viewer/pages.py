"""The pages below the list of runs: a comparison, a case's history, and its suspension."""

from collections.abc import Iterator, Sequence

from starlette.exceptions import HTTPException
from starlette.responses import Response

from digline._i18n import Words
from digline.core.browse import CaseList, Selection
from digline.core.records import Record
from digline.core.run import Run
from digline.errors import Refusal, UsageError
from digline.host.commands.compare import GateInput, read_gate_input
from digline.host.commands.history import Diffed, diff_runs, latest_key
from digline.host.commands.report import card_data_of, content_of, declarations_of
from digline.host.project import LATEST, Project
from digline.report.cases import CaseEntry, case_history, suspension_snippet
from digline.report.changes import artifact_clauses
from digline.report.difference import column_heads, counts_sentence, how_it_differs, mean_table
from digline.report.figures import decimals
from digline.report.html import charts, content
from digline.report.html.cards import Declaration
from digline.report.html.content import RedactionPolicy
from digline.report.html.sections import RunRow, Sections
from digline.store.errors import RunNotFoundError
from digline.viewer.request import PageRequest
from digline.viewer.runs import RUNS_A_PAGE, Point, Scores, dispositions, series_of

ROWS_A_PAGE = 50
_EXCERPT = 16_384


def comparison_page(project: Project, page_request: PageRequest, *, may_promote: bool) -> Response:
    key, against = page_request.get("run"), page_request.get("against")
    if not key or key == against:
        raise UsageError("name a run, and if anything another one to hold it against")
    if LATEST in (key, against):  # or the page behind a shared link would change
        raise RunNotFoundError("the viewer takes a run's key, not `latest`: pick one from the list")
    filters = {
        name: page_request.get(name) for name in ("section", "case", "text", "check", "group")
    }
    selection = Selection(
        **filters, start=page_request.start, limit=ROWS_A_PAGE, unremarkable_limit=ROWS_A_PAGE
    )
    sizes = {"limit": ROWS_A_PAGE, "chart_limit": 100, "excerpt": _EXCERPT}
    if against and against != _baseline_key(project):
        diffed = diff_runs(project, against, key, locale=page_request.locale, any_metadata=True)
        return page_request.page(
            "diff.html", **_diff(project, diffed, selection, page_request.words), **sizes
        )
    given = _gate_input(project, key)
    report = content_of(project, given, page_request.locale)
    decided, _ = dispositions(project, [key], given.baseline)
    return page_request.page(
        "comparison.html",
        **content.context(report, selection, page_request.words),
        **sizes,
        layout=report.template,
        disposition=decided.get(key),
        replacing=given.baseline and given.baseline.key,
        may_promote=may_promote and not given.run.trial,
    )


def _gate_input(project: Project, key: str) -> GateInput:
    """The latest run is read as the gate reads it, so that it is no answer if it is stale."""
    if key == latest_key(project.store, project.suite.tenant, project.suite.name):
        given = read_gate_input(project, LATEST)
        if given.run.key == key:  # unless another was stored just now
            return given
    return read_gate_input(project, key)


def _baseline_key(project: Project) -> str | None:
    try:
        baseline = project.store.read_baseline(project.suite.tenant, project.suite.name)
    except (Refusal, OSError):
        return None  # a diff needs no baseline
    return baseline.key if baseline else None


def _diff(project: Project, diffed: Diffed, selection: Selection, words: Words) -> Record:
    difference = diffed.difference
    policy = RedactionPolicy(
        project.suite.disclosure, diffed.left.redacted or diffed.right.redacted
    )
    comparison, right, left = policy.compared(difference.comparison, diffed.right, diffed.left)

    def describe(rows: Sequence[int]) -> list[str]:
        return [
            how_it_differs(check, diffed.labels, words.with_decimals(decimals(check.delta)))
            for check in difference.rows(rows)
        ]

    def run_rows(rows: Sequence[int]) -> list[RunRow]:
        made = zip(comparison.rows(rows), describe(rows), strict=True)
        return [RunRow.compared(row, "")._replace(mark="differs", why=why) for row, why in made]

    declarations = card_data_of(project, right, left, policy).declarations
    case_list, differing = CaseList(comparison, is_diff=True), selection._replace(section="differs")
    cases = Sections(case_list, differing, declarations, describe)
    return content.cases_context(cases, (left, right), diffed.labels, selection, words) | {
        **content.run_rows_context(cases.run_rows, run_rows, selection),
        "diffed": diffed,
        "means": mean_table(difference.means, column_heads(diffed.labels), words),
        "heads": column_heads(diffed.labels),
        "counts": counts_sentence(difference.counts, diffed.labels, words),
        "left": left,
        "comparison": comparison,
        "files": " ".join(artifact_clauses(difference.comparison, words)),
        "checks": charts.compared_checks(comparison),
    }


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
        text=declarations_of(project).of([case_id]).get(case_id, Declaration()).title,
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
