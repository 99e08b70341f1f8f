"""The comparison page: a run against the baseline or another run, with filters and paging."""

from starlette.responses import Response

from digline._i18n import Words
from digline.core.browse import Selection
from digline.core.records import Record
from digline.errors import Refusal, UsageError
from digline.host.commands.compare import read_gate_input
from digline.host.commands.diff import Diffed, diff_runs
from digline.host.commands.report import content_of
from digline.host.project import LATEST, Project
from digline.report.changes import artifact_clauses
from digline.report.difference import how_it_differs
from digline.report.html import charts, page, rows
from digline.report.html.content import Secrecy
from digline.report.html.rows import Row
from digline.store.errors import RunNotFoundError
from digline.viewer.request import PageRequest
from digline.viewer.runs import dispositions

ROWS_A_PAGE = 50
_EXCERPT = 16_384  # the first rows get four times this, which is all that a run records


def comparison_page(project: Project, page_request: PageRequest, *, may_promote: bool) -> Response:
    key, against = page_request.get("run"), page_request.get("against")
    if not key or key == against:
        raise UsageError("name a run, and if anything another one to hold it against")
    if LATEST in (key, against):  # or the page behind a shared link would change
        raise RunNotFoundError("the viewer takes a run's key, not `latest`: pick one from the list")
    filters = page_request.get("section"), page_request.get("case"), page_request.get("check")
    selection = Selection(*filters, page_request.start, ROWS_A_PAGE, ROWS_A_PAGE)
    sizes = {"limit": ROWS_A_PAGE, "chart_limit": 100, "excerpt": _EXCERPT}
    if against and against != _baseline_key(project):
        diffed = diff_runs(project, against, key, locale=page_request.locale)
        return page_request.page(
            "diff.html", **_diff(project, diffed, selection, page_request.words), **sizes
        )
    given = read_gate_input(project, key)
    report = content_of(project, given, page_request.locale)
    decided, _ = dispositions(project, [key], given.baseline)
    return page_request.page(
        "comparison.html",
        **page.context(report, selection, page_request.words),
        **sizes,
        layout=report.template,
        disposition=decided.get(key),
        replacing=given.baseline and given.baseline.key,
        may_promote=may_promote,
    )


def _baseline_key(project: Project) -> str | None:
    try:
        baseline = project.store.read_baseline(project.suite.tenant, project.suite.name)
    except (Refusal, OSError):
        return None  # a diff needs no baseline
    return baseline.key if baseline else None


def _diff(project: Project, diffed: Diffed, selection: Selection, words: Words) -> Record:
    difference = diffed.difference
    secrecy = Secrecy(project.suite.disclosure, diffed.left.redacted or diffed.right.redacted)
    comparison, right, left = secrecy.compared(difference.comparison, diffed.right, diffed.left)

    def listed(indices: list[int]) -> list[Row]:
        return [
            Row(
                mark="differs",
                case_id=check.case_id,
                check=check.assertion,
                now=delta.current,
                before=delta.baseline,
                happened=how_it_differs(check, diffed.labels, words),
                reason=rows.reason_of(delta, right),
            )
            for check, delta in zip(difference.rows(indices), comparison.rows(indices), strict=True)
        ]

    found = selection.of_difference(comparison)
    return page.row_context(right, selection) | {
        "diffed": diffed,
        "left": left,
        "comparison": comparison,
        "files": " ".join(artifact_clauses(difference.comparison, words)),
        "sections": rows.sections_of(found, selection, listed),
        "checks": charts.compared_checks(comparison),
    }
