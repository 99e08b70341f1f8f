"""`digline list`, `log` and `diff`: reading a suite's stored runs. None of them is a gate."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from digline._i18n import Locale, words_in
from digline.core.difference import Difference, diff
from digline.core.health import Declared
from digline.core.records import Lazy
from digline.core.run import Run
from digline.errors import Refusal, RegisterRefusedError, UsageError
from digline.host.project import Project, command_line, resolve_key
from digline.report.difference import Labels, side_names, verdict_sentence
from digline.report.listing import Listing, SuiteRuns, schema_in_use
from digline.report.log import Log
from digline.store.documents import RUN_KEY, FileResultStore
from digline.store.errors import PathRefusedError
from digline.store.layout import RunRef
from digline.store.reader import Scan, readable, scan
from digline.store.register import Register, read_register

if TYPE_CHECKING:
    from digline._shapes import LogFacts
    from digline.core.redaction import Minter

_WITHHELD = "the cause is withheld"


def suite_runs(
    store: FileResultStore,
    tenant: str,
    suite: str,
    *,
    mint: "Minter | None" = None,
    gating: Declared | None = None,
) -> SuiteRuns:
    """List and validate the suite's stored runs, as `digline list` does.

    A bad file is counted, and stops nothing. With `mint`, the items of `runs` are projected as by
    `project_served`. With `gating`, the suite's cases, each header's `exit_code` is against the
    baseline.
    """
    try:
        baseline, baseline_refused = store.read_baseline(tenant, suite, answers=False), ""
    except (Refusal, OSError) as error:
        baseline, baseline_refused = None, str(error)
    found = scan(store, tenant, suite, baseline if gating else None, gating)
    latest = latest_key(store, tenant, suite)
    unnamed = 0
    if mint:
        found, unnamed = _without_text(found)
        baseline_refused = baseline_refused and _WITHHELD
        latest = latest if latest and re.fullmatch(RUN_KEY, latest) else None
    headers = sorted(found.runs, key=lambda header: header.key == latest)
    keys = [header.key for header in headers]
    refs = tuple(RunRef(tenant, suite, key) for key in keys)
    listing = Listing(refs, found.skipped, tuple(found.unreadable), tuple(found.misfiled))
    return SuiteRuns(
        tenant=tenant,
        suite=suite,
        runs=Lazy(len(keys), partial(_read, store, tenant, suite, keys, mint)),
        headers=headers,
        latest_key=latest,
        baseline=baseline,
        baseline_key=baseline.key if baseline else None,
        baseline_refused=baseline_refused,
        older=sum(header.upgraded_from is not None for header in headers),
        skipped=found.skipped,
        unreadable_files=found.unreadable,
        refused_files=found.refused,
        misfiled_files=found.misfiled,
        unnamed=unnamed,
        listing=None if mint else listing,
    )


def _without_text(found: Scan) -> tuple[Scan, int]:
    """The scan without names and messages that a projection must not show, and a count of those."""
    runs = [run for run in found.runs if re.fullmatch(RUN_KEY, run.key)]
    refused = {name: _WITHHELD for name in found.refused if re.fullmatch(rf"{RUN_KEY}\.json", name)}
    unreadable, misfiled = (
        {str(number): _WITHHELD for number in range(len(files))}
        for files in (found.unreadable, found.misfiled)
    )
    unnamed = len(found.runs) + len(found.refused) - len(runs) - len(refused)
    return Scan(runs, found.skipped, unreadable, refused, misfiled), unnamed


def latest_key(store: FileResultStore, tenant: str, suite: str) -> str | None:
    """The key of the run that the gate takes for `latest`, if there is any run."""
    keys, _ = store.run_keys(tenant, suite)
    return store.latest(tenant, suite, keys)[0] if keys else None


def _read(
    store: FileResultStore,
    tenant: str,
    suite: str,
    keys: Sequence[str],
    mint: "Minter | None",
    positions: Sequence[int],
) -> list[tuple[str, Run]]:
    from digline.core.redaction import project_served

    runs = map(readable, store.read_many(tenant, suite, [keys[at] for at in positions]))
    return [(run.key, project_served(run, mint) if mint else run) for run in runs]


def read_log(project: Project, *, since: str | None = None, until: str | None = None) -> Log:
    """Gather what `digline log` shows. `digline.wire.log_json` gives it as a dict.

    Each bound is inclusive: a date, or an instant with a zone.

    An unreadable baseline is refused. Unreadable runs and an unreadable register are reported.
    """
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    window = _bound("since", since), _bound("until", until)
    baseline = store.read_baseline(tenant, suite, answers=False)
    found = scan(store, tenant, suite)
    path, refusal = store.register_path(tenant, suite), None
    try:
        register = read_register(store.inside(path), since=window[0])
    except (RegisterRefusedError, PathRefusedError) as error:
        register, refusal = Register(), f"the register was not read: {error}"
    history = register.history(found.runs, baseline, *window)
    facts: LogFacts = {
        **history.summary,
        "tenant": tenant,
        "suite": suite,
        "skipped": {str(schema): count for schema, count in sorted(found.skipped.items())},
        "unreadable": len(found.unreadable),
        "refused": len(found.refused),
        "misfiled": len(found.misfiled),
        "register_torn": register.torn,
        "register_unreadable": refusal is not None,
    }
    note = f"{path}: {register.torn_reason}" if register.torn else refusal or ""
    return Log(facts, history, note, schema_in_use(baseline, found.runs))


def _bound(name: str, text: str | None) -> str | None:
    """As stored times begin: `YYYY-MM-DD`, or `YYYY-MM-DDTHH:MM:SS` in UTC."""
    if not text:
        return None
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text).isoformat()
        instant = datetime.fromisoformat(text)
        if instant.tzinfo:
            return instant.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds")
        fault = "names no time zone"
    except (ValueError, OverflowError):
        fault = "is not a date or a time"
    raise UsageError(
        f"--{name} {text!r} {fault}: write it as 2026-03-02, or as 2026-03-02T09:00:00+01:00"
    )


class Diffed(NamedTuple):
    """The result of `diff_runs`: two runs and their difference.

    `labels` name the sides by what differs between them. `notes` tell of files that were passed
    over to find each side's `latest`.
    """

    left: Run
    right: Run
    difference: Difference
    labels: Labels
    sentence: str
    notes: tuple[str, str]


def diff_runs(
    project: Project,
    first: str,
    second: str,
    *,
    locale: Locale = "en",
    any_metadata: bool = False,
    answers: bool = True,
) -> Diffed:
    """Diff the runs at two keys, either of which may be `latest`. Writes nothing.

    Only metadata that the suite discloses can name a side, unless `any_metadata`.
    Without `answers`, large runs are read without their recorded ones.
    """
    store, suite = project.store, project.suite
    one, other = (resolve_key(store, suite, key) for key in (first, second))
    if one.key == other.key:
        raise UsageError(
            f"both sides are the run {one.key}. For the keys: {command_line(*project, 'list')}"
        )
    readings = store.read_many(suite.tenant, suite.name, [one.key, other.key], answers=answers)
    left, right = map(readable, readings)
    difference = diff(left, right)
    words = words_in(locale)
    keys = {*left.metadata, *right.metadata} if any_metadata else suite.disclosure.run_metadata
    labels = side_names((left, right), difference.comparison, keys, words)
    sentence = verdict_sentence(difference.means, labels, words)
    return Diffed(left, right, difference, labels, sentence, (one.note, other.note))
