"""A suite's runs as a table, and what was left out of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from digline._i18n import Locale, words_in
from digline.core.browse import Header, header_record
from digline.core.records import SCHEMA
from digline.core.run import Run
from digline.core.usage import usage_summary
from digline.report import figures
from digline.report.summary import short_commit

if TYPE_CHECKING:
    from digline._shapes import UsageSummary

_COLUMNS = "{} {:49}  {:33}  {:12}  {:14}  {:<5}  {:>9}  {:>10}  {:>10}  {:>7}"
_USAGE_HEADS = ("SPENT", "USD/ANSWER", "TOK/ANSWER", "LATENCY")
_NAMED = 3


class Listing(NamedTuple):
    """Each valid run's `RunRef`, the count of each schema skipped, and other files by name."""

    runs: tuple[Any, ...]
    skipped: Mapping[int, int]
    unreadable: tuple[str, ...]
    misfiled: tuple[str, ...]


class SuiteRuns(NamedTuple):
    """The valid runs of a suite, oldest first. `runs` reads each whole when it is asked for.

    The run that is `latest_key` comes last, whatever its time.
    `older` counts those among them that `migrate` would rewrite, and `skipped` counts files by a
    schema that this release cannot read. The three `*_files` give a message for each file's name.
    If the runs are projected, no message quotes a file, `listing` is None, and `unnamed` counts
    the files that are left out because their names are no keys.
    """

    tenant: str
    suite: str
    runs: Sequence[tuple[str, Run]]
    headers: Sequence[Header]
    latest_key: str | None
    baseline: Run | None
    baseline_key: str | None
    baseline_refused: str
    older: int
    skipped: Mapping[int, int]
    unreadable_files: Mapping[str, str]
    refused_files: Mapping[str, str]
    misfiled_files: Mapping[str, str]
    unnamed: int
    listing: Listing | None

    @property
    def unreadable_count(self) -> int:
        return len(self.unreadable_files)

    @property
    def refused(self) -> tuple[tuple[str, str], ...]:
        """The key of each file that is no valid run of the suite, and why."""
        return tuple((name.removesuffix(".json"), why) for name, why in self.refused_files.items())

    @property
    def misfiled(self) -> int:
        return len(self.misfiled_files)

    def note(self) -> str:
        """What was left out, on one line. Empty if nothing was."""
        return left_out(self, locale="en")

    def advice(self) -> tuple[str, ...]:
        """What to do about runs of other schemas."""
        lines = []
        if self.older:
            lines += [
                f"runs with an older schema: {self.older}. To rewrite them: `digline migrate`"
            ]
        if any(schema > SCHEMA for schema in self.skipped):
            lines += ["upgrade digline-rs to read the newer schemas"]
        if any(schema < SCHEMA for schema in self.skipped):
            lines += [
                "the oldest schemas cannot be migrated: remove those runs with `digline delete`"
            ]
        return tuple(lines)

    @property
    def schema_version(self) -> int:
        return schema_in_use(self.baseline, self.headers)


def schema_in_use(baseline: Run | None, headers: Sequence[Header]) -> int:
    """The newer schema of the baseline and the last of the runs."""
    newest = [header_record(header)["schema_version"] for header in headers[-1:]]
    return max([baseline.schema_version if baseline else SCHEMA, *newest])


def table_lines(listed: SuiteRuns) -> Iterator[str]:
    """Newest first. Scripts rely on the marks and on the columns' widths."""
    if not listed.headers:
        yield f"the suite {listed.suite!r} of the tenant {listed.tenant!r} has no runs"
        return
    yield f"tenant {listed.tenant!r} · {listed.suite}"
    yield _COLUMNS.format(" ", "KEY", "CREATED", "ENV", "COMMIT", "CASES", *_USAGE_HEADS)
    runs = listed.headers[::-1]
    usages = list(map(usage_summary, runs))
    for run, usage in zip(runs, usages, strict=True):
        is_baseline = run.key == listed.baseline_key
        mark = "~" if run.rejudged_from is not None else "*" if is_baseline else " "
        commit = short_commit(run.git_commit or "-")
        yield _COLUMNS.format(
            mark,
            run.key,
            run.created_at,
            run.environment,
            commit,
            run.case_count,
            *_usage_cells(usage),
        )
    yield ""
    yield "* the baseline's run   ~ a replay of stored answers"
    if any(usage["spent_partial"] or usage["target"]["cost_partial"] for usage in usages):
        yield "≥ leaves out calls that reported no cost"


def _usage_cells(usage: "UsageSummary") -> list[str]:
    """What the run paid in all; then the target's cost, tokens and median latency per answer."""
    target, latency = usage["target"], usage["latency_ms"]
    cells = (
        figures.spent(usage),
        figures.money(target["cost_usd"], target["cost_partial"]),
        figures.amount(figures.tokens_of(target)),
        figures.duration(latency and latency["median"]),
    )
    # As for a missing commit, and each in one word, for scripts that split the line.
    return [cell.replace(figures.UNKNOWN, "-").replace(" ", "") for cell in cells]


class LeftOutPart(NamedTuple):
    """One kind of thing that a list of runs lacks. `items` are messages, which may quote a file."""

    lead: str
    items: tuple[str, ...] = ()


def left_out_parts(listed: SuiteRuns, *, locale: Locale) -> tuple[LeftOutPart, ...]:
    """Say which run files `suite_runs` left out, with a phrase for each cause."""
    say, headers = words_in(locale).say, listed.headers
    parts = [
        LeftOutPart(say("left out, with the schema {schema}: {n}", schema=schema, n=count))
        for schema, count in sorted(listed.skipped.items())
    ]
    faulty = [
        (say("left out, as unreadable: {n}", n=listed.unreadable_count), listed.unreadable_files),
        (say("left out, as invalid: {n}", n=len(listed.refused_files)), listed.refused_files),
        (say("left out, as misfiled: {n}", n=listed.misfiled), listed.misfiled_files),
    ]
    parts += [LeftOutPart(lead, tuple(files.values())) for lead, files in faulty if files]
    if listed.unnamed:
        parts.append(LeftOutPart(say("left out, as invalid: {n}", n=listed.unnamed)))
    if headers and (key := listed.latest_key) not in (None, headers[-1].key):
        parts.append(LeftOutPart(say("the latest run, {key}, is not among these", key=key)))
    if listed.baseline_refused:
        parts.append(LeftOutPart(say("the baseline cannot be read"), (listed.baseline_refused,)))
    if (key := listed.baseline_key) and all(run.key != key for run in headers):
        parts.append(LeftOutPart(say("the baseline's run, {key}, is not among these", key=key)))
    return tuple(parts)


def left_out(listed: SuiteRuns, *, locale: Locale) -> str:
    """Say on one line which run files `suite_runs` left out, and why."""
    parts = left_out_parts(listed, locale=locale)
    return "; ".join(f"{lead} ({'; '.join(items)})" if items else lead for lead, items in parts)


def left_out_lines(listed: SuiteRuns, *, causes: bool) -> Iterator[str]:
    """The same under a table. A cause may quote the file, so it is given only if `causes`."""
    for lead, items in left_out_parts(listed, locale="en"):
        if causes and items == (listed.baseline_refused,):
            yield f"{lead}: {listed.baseline_refused}"
        else:
            yield lead
            yield from (f"  {message}" for message in items[: _NAMED if causes else 0])
