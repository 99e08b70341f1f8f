"""Whether a run still answers for the suite as it is now."""

from collections.abc import Iterator
from pathlib import Path

from digline.core.health import listed, not_run
from digline.core.identity import RATE_NAMES, price_digest
from digline.core.run import Artifact, Run
from digline.errors import Refusal
from digline.host.loader.python import Loaded, price_for
from digline.report.headlines import Staleness


def staleness_of(run: Run, loaded: Loaded, root: Path, *, gates: bool) -> Staleness | None:
    """What has moved since `run`, if anything has.

    Edits to a case's content, or to the application, leave no trace that could be checked.
    """
    suite = loaded.suite
    config = all(run.config_hash != suite.config_hash(pricing=p) for p in _prices(run, loaded))
    # A projected run knows its cases only by their tokens.
    expected = [] if run.projected else [case.id for case in suite.cases if not case.suspended]
    cases = not_run(run, expected)
    # A replay carries the files of the run whose answers it judged.
    recorded = run.artifacts.items() if run.rejudged_from is None else ()
    files = [key for key, artifact in recorded if _has_changed(artifact, root, key)]
    if not (config or cases["count"] or files):
        return None
    return Staleness(config, cases, listed(files), gates)


def _prices(run: Run, loaded: Loaded) -> Iterator[str]:
    """A price enters the hash, and the run may have been made with another `--target`."""
    yield ""
    values = run.target_config.values
    if values.get("pricing") == "declared":
        rates = {name: values.get(name) for name in RATE_NAMES}
        numbers = {name: rate for name, rate in rates.items() if isinstance(rate, int | float)}
        yield price_digest(str(values["model"]), numbers)
    yield price_for(loaded, None)


def _has_changed(recorded: Artifact, root: Path, key: str) -> bool:
    from digline.host.artifacts import is_unchanged

    if recorded.withheld:
        return False
    try:
        return not is_unchanged(recorded, root / key.replace("\\", "/"))
    except (Refusal, OSError, ValueError):
        return True
