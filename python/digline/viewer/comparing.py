"""A run against the baseline, which is the report with filters and pages, or against another."""

from starlette.responses import Response

from digline import _native
from digline.core.records import Record
from digline.errors import Refusal, UsageError
from digline.host.diffing import Diffed, diff_runs
from digline.host.gating import examine
from digline.host.keys import LATEST
from digline.host.project import Project
from digline.host.reporting import content_of
from digline.report.changes import artifact_clauses
from digline.report.difference import how_it_differs
from digline.report.html import checks, document, rows
from digline.report.html.content import Secrecy
from digline.report.html.rows import Row, Selection
from digline.store.refusals import RunNotFoundError
from digline.viewer.runs import dispositions
from digline.viewer.visit import Visit
from digline.words import Words

ROWS_A_PAGE = 50
_EXCERPT = 16_384  # the first rows get four times this, which is all that a run records


def page(project: Project, visit: Visit, *, may_promote: bool) -> Response:
    key, against = visit.get("run"), visit.get("against")
    if not key or key == against:
        raise UsageError("name a run, and if anything another one to hold it against")
    if LATEST in (key, against):  # or the page behind a shared link would change
        raise RunNotFoundError("the viewer takes a run's key, not `latest`: pick one from the list")
    filters = visit.get("section"), visit.get("case"), visit.get("check")
    selection = Selection(*filters, visit.start, ROWS_A_PAGE, ROWS_A_PAGE)
    sizes = {"limit": ROWS_A_PAGE, "chart_limit": 100, "excerpt": _EXCERPT}
    if against and against != _baseline_key(project):
        diffed = diff_runs(project, against, key, locale=visit.locale)
        return visit.page("diff.html", **_diff(project, diffed, selection, visit.words), **sizes)
    examined = examine(project, key)
    report = content_of(project, examined, visit.locale)
    decided, _ = dispositions(project, [key], examined.baseline)
    return visit.page(
        "comparison.html",
        **document.context(report, selection, visit.words),
        **sizes,
        layout=report.template,
        disposition=decided.get(key),
        replacing=examined.baseline and examined.baseline.key,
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

    found = _native.difference_sections(comparison.native, selection.record())
    return document.row_context(right, selection) | {
        "diffed": diffed,
        "left": left,
        "comparison": comparison,
        "files": " ".join(artifact_clauses(difference.comparison, words)),
        "sections": rows.sections_of(found, selection, listed),
        "checks": checks.compared_checks(comparison),
    }
