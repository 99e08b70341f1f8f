"""The first page: the suite's runs, what was decided about each, and the trends of their scores."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from digline._i18n import Words
from digline.core.browse import Header, check_scores, header_record
from digline.core.records import Record
from digline.core.run import Run
from digline.core.usage import usage_summary
from digline.errors import Refusal
from digline.host.commands.history import suite_runs
from digline.host.project import Project
from digline.host.staleness import staleness_of
from digline.report import figures
from digline.report.health import stale_clauses
from digline.report.listing import SuiteRuns, left_out_lines
from digline.store.layout import RunRef
from digline.store.register import read_register
from digline.viewer.request import PageRequest

if TYPE_CHECKING:
    from digline._shapes import UsageSummary


class Point(NamedTuple):
    name: str
    score: float | None
    threshold: float | None = None

    @property
    def fails(self) -> bool:
        return self.score is not None and self.threshold is not None and self.score < self.threshold


Scores: TypeAlias = Mapping[str, Point]
"""What one run scored, by assertion id. An edited check has a new id, and so a new series."""


class Series(NamedTuple):
    """`last` is from the newest run that has it, and `reference` is the baseline's score."""

    assertion_id: str
    last: Point
    reference: float | None
    runs: Sequence[Scores]
    unit: Callable[[float | None], str] | None = None  # for what is not a score

    @property
    def scores(self) -> list[float | None]:
        return [(point := run.get(self.assertion_id)) and point.score for run in self.runs]


def series_of(runs: Sequence[Scores], baseline: Scores) -> list[Series]:
    """`runs` are oldest first. The series of the newest run come first."""
    last: dict[str, Point] = {}
    for run in reversed(runs):
        for assertion_id, point in run.items():
            last.setdefault(assertion_id, point)
    references = {assertion_id: point.score for assertion_id, point in baseline.items()}
    return [Series(key, point, references.get(key), runs) for key, point in last.items()]


RUNS_A_PAGE = 100


class Line(NamedTuple):
    """A run in the table. `disposition` is the last one against the present baseline."""

    run: Header
    aggregates: Scores
    disposition: str | None
    usage: "UsageSummary"


def context(project: Project, config_hash: str, page_request: PageRequest) -> Record:
    store, suite = project.store, project.suite
    listed = suite_runs(store, suite.tenant, suite.name, gating=suite.declared())
    wanted, baseline = page_request.get("find").lower(), listed.baseline
    found = [run for run in reversed(listed.headers) if wanted in _searched(run)]
    shown = found[page_request.start :][:RUNS_A_PAGE]
    decided, register_notes = dispositions(project, (run.key for run in shown), baseline)
    lines = [Line(run, _aggregates(run), decided.get(run.key), usage_summary(run)) for run in shown]
    oldest_first = lines[::-1]
    checks = series_of(
        [_means(line.run) for line in oldest_first],
        _means(baseline) if baseline else {},
    )
    aggregates = series_of(
        [line.aggregates for line in oldest_first],
        _aggregates(baseline) if baseline else {},
    )
    return {
        "suite": suite,
        "config_hash": config_hash,
        "listed": listed,
        "stale": _stale_sentence(project, listed, page_request.words),
        "lines": lines,
        "total": len(found),
        "limit": RUNS_A_PAGE,
        "checks": checks,
        "aggregates": aggregates,
        "usage": _usage_series(oldest_first, baseline, page_request.words),
        "notes": [*left_out_lines(listed, causes=True), *listed.advice(), *register_notes],
    }


def _usage_series(lines: Sequence[Line], baseline: Run | None, words: Words) -> list[Series]:
    """Cost, tokens and latency per answer, as far as any run knows them."""
    names = {
        "cost": words.say("cost per answer"),
        "tokens": words.say("tokens per answer"),
        "latency": words.say("latency, median"),
        "judge_cost": words.say("judge's cost per answer"),
    }
    units = {"tokens": figures.amount, "latency": figures.duration}

    def points(usage: "UsageSummary") -> Scores:
        target, judge, latency = usage["target"], usage["judge"], usage["latency_ms"]
        values = target["cost_usd"], figures.tokens_of(target), latency and latency["median"]
        found = zip(names.items(), (*values, judge["cost_usd"]), strict=True)
        return {kind: Point(name, value) for (kind, name), value in found if value is not None}

    reference = points(usage_summary(baseline)) if baseline else {}
    return [
        series._replace(unit=units.get(series.assertion_id, figures.money))
        for series in series_of([points(line.usage) for line in lines], reference)
        if any(series.scores)
    ]


def _stale_sentence(project: Project, listed: SuiteRuns, words: Words) -> str:
    """What the gate says of the latest run, if that is stale."""
    if not (listed.headers and listed.headers[-1].key == listed.latest_key):
        return ""
    ref = RunRef(listed.tenant, listed.suite, listed.headers[-1].key)
    staleness = staleness_of(
        project.store.read_run(ref, answers=False), project, latest=True, gates=True
    )
    return " ".join(stale_clauses(staleness, words)) if staleness else ""


def dispositions(
    project: Project, keys: Iterable[str], baseline: Run | None
) -> tuple[Mapping[str, str | None], list[str]]:
    """What the register says of each run against `baseline`, and any fault of the register."""
    if baseline is None:
        return {}, []
    store = project.store
    try:
        register = read_register(store.inside(store.register_path(baseline.tenant, baseline.suite)))
    except Refusal as refusal:
        return {}, [f"the register cannot be read: {refusal}"]
    notes = ["the register's last line is not whole, and was left out"] if register.torn else []
    return {key: register.disposition(key, baseline.key) for key in keys}, notes


def _searched(run: Header) -> str:
    return f"{run.key} {run.created_at} {run.environment} {run.git_commit or ''}".lower()


def _means(run: Run | Header) -> Scores:
    # A check's threshold is for one case, so it says nothing of the mean.
    return {
        check["assertion_id"]: Point(check["check"], check["mean"]) for check in check_scores(run)
    }


def _aggregates(run: Run | Header) -> Scores:
    return {
        verdict["assertion_id"]: Point(verdict["assertion"], verdict["score"], verdict["threshold"])
        for verdict in header_record(run)["aggregate"]
    }
