"""From `--run` to a key."""

from typing import NamedTuple

from digline.core.standing import some
from digline.run.suite import Suite
from digline.store.documents import FileResultStore
from digline.store.refusals import RunNotFoundError

LATEST = "latest"


class Resolved(NamedTuple):
    """A run's key, and a note of any files that were passed over to find it."""

    key: str
    note: str = ""


def resolve_key(store: FileResultStore, suite: Suite, key: str) -> Resolved:
    """`key` itself, or for `latest` the greatest file name that is shaped like a key.

    No file is opened, so an unreadable newest run is refused by whoever reads it: an older run
    never stands in for it.
    """
    if key != LATEST:
        return Resolved(key)
    keys, others = store.run_keys(suite.tenant, suite.name)
    note = f"not named like a run, so left out: {some(others[:5], len(others))}" if others else ""
    if not keys:
        raise RunNotFoundError(
            f"the suite {suite.name!r} of the tenant {suite.tenant!r} has no run in "
            f"{store.suite_dir(suite.tenant, suite.name)}{f' ({note})' if note else ''}. "
            "Make one with `digline run`"
        )
    return Resolved(keys[-1], note)
