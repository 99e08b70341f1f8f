"""One writer at a time among a suite's files. Readers need no turn, as files change whole."""

from collections.abc import Iterator
from contextlib import contextmanager

from digline.store.files import drafts_in, locked, remove_draft
from digline.store.layout import Layout


@contextmanager
def turn(store: Layout, tenant: str, suite: str) -> Iterator[None]:
    """Wait for the suite's other writers. Any draft is then a killed writer's, and is removed."""
    folder = store.inside(store.suite_dir(tenant, suite))
    if not folder.is_dir():  # then there is no run, and a refusal should create nothing
        yield
        return
    with locked(folder / ".turn.lock"):
        committed = (store.baseline_path(tenant, suite), store.register_path(tenant, suite))
        drafts = drafts_in(folder) + drafts_in(store.journal_dir(tenant, suite))
        drafts += [draft for path in committed for draft in drafts_in(path.parent, path.name)]
        for draft in drafts:
            store.inside(draft.parent)
            remove_draft(draft)
        yield
