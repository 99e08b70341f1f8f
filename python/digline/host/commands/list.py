"""`digline list`: a suite's stored runs, and the files that could not be read."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from digline.core.records import Lazy
from digline.core.run import Run
from digline.errors import Refusal
from digline.report.listing import SuiteRuns
from digline.store.documents import FileResultStore
from digline.store.reader import readable, scan

if TYPE_CHECKING:
    from digline.core.redaction import Minter


def suite_runs(
    store: FileResultStore, tenant: str, suite: str, *, mint: "Minter | None" = None
) -> SuiteRuns:
    """Validate every run of the suite. A bad file is accounted for, and stops nothing.

    With `mint`, the items of `runs` are projected as by `project_served`.
    """
    found = scan(store, tenant, suite)
    headers = found.runs
    try:
        baseline, baseline_refused = store.read_baseline(tenant, suite), ""
    except (Refusal, OSError) as error:
        baseline, baseline_refused = None, str(error)
    keys = [header.key for header in headers]
    return SuiteRuns(
        tenant=tenant,
        suite=suite,
        runs=Lazy(len(keys), partial(_read, store, tenant, suite, keys, mint)),
        headers=headers,
        baseline=baseline,
        baseline_key=baseline.key if baseline else None,
        baseline_refused=baseline_refused,
        older=sum(header.upgraded_from is not None for header in headers),
        skipped=found.skipped,
        unreadable=found.unreadable,
        refused=found.refused,
        misfiled=found.misfiled,
    )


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
