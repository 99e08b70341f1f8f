"""`digline promote`: making a run the baseline. pytest and MCP cannot import this."""

from collections.abc import Collection, Iterator

from digline.core.run import Run
from digline.host.loader.python import Loaded, price_for
from digline.host.project import command_line, resolve_key
from digline.run.suite import Suite
from digline.store.documents import FileResultStore
from digline.store.errors import UnacceptedPinsError
from digline.store.layout import RunRef

NO_BASELINE = "none"


def promote(
    store: FileResultStore,
    loaded: Loaded,
    key: str,
    *,
    target: str | None,
    replacing: str,
    promoted_at: str,
    accepting_pins: Collection[str] = frozenset(),
) -> Run:
    """Make the run at `key` the baseline, and return that.

    `replacing` is the key of the baseline that the person saw, or `none`. `target` is never
    called: it supplies the price that is part of the suite's `config_hash`.
    """
    suite = loaded.suite
    key = resolve_key(store, suite, key).key
    try:
        return store.promote_baseline(
            RunRef(suite.tenant, suite.name, key),
            suite.config_hash(pricing=price_for(loaded, target)),
            expected_baseline=None if replacing == NO_BASELINE else replacing,
            declared=suite.declared(),
            promoted_at=promoted_at,
            accepting_pins=accepting_pins,
        )
    except UnacceptedPinsError as error:
        flags = ["--run", key, "--replacing", replacing, *(["--target", target] if target else [])]
        flags += [f"--accepting-pin={path}" for path in error.implicated]
        command = command_line(store, loaded, "promote", *flags)
        raise UnacceptedPinsError(f"{error}. To promote: {command}", error.implicated) from None


def promotion_notes(baseline: Run, suite: Suite) -> Iterator[str]:
    """What the person should know before committing the new baseline."""
    if baseline.environment != suite.environment:
        yield (
            f"the run was made in the environment {baseline.environment!r}, "
            f"and the suite now declares {suite.environment!r}"
        )
    configs = (baseline.target_config, baseline.judge_config)
    in_clear = {
        "every verdict's reason": not baseline.redacted,
        "the text of the files under test": any(a.text for a in baseline.artifacts.values()),
        "the run's metadata": baseline.metadata,
        "the endpoint's host": any("base_url" in config.values for config in configs),
    }
    if held := [what for what, is_held in in_clear.items() if is_held]:
        yield f"the baseline holds in clear, for whoever can read the repository: {', '.join(held)}"
