"""`digline delete` and `digline migrate`. pytest and MCP cannot import these."""

import os

from digline.errors import UsageError
from digline.host.project import LATEST, Project, command_line, full_key
from digline.store.documents import TrialStore
from digline.store.layout import RunRef
from digline.store.migration import Migrated, migrate_suite
from digline.store.removal import Removal, remove_run


def delete_run(project: Project, key: str) -> Removal:
    """Remove the run at `key`, its journal and its replays. Baselines and registers stay."""
    if key == LATEST:
        raise UsageError(
            "what `latest` names may change, and a deletion is final: name the run by its key. "
            f"For the keys: {command_line(*project, 'list')}"
        )
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    trials = TrialStore(store.project_root)
    unfinished_trials = trials.journal_keys(tenant, suite)
    keys = {*store.stored_keys(tenant, suite), *store.journal_keys(tenant, suite)}
    ref = RunRef(tenant, suite, full_key(key, keys.union(unfinished_trials)))
    is_trial = os.path.lexists(trials.run_path(ref)) or ref.key in unfinished_trials
    return remove_run(trials if is_trial else store, ref)


def migrate_store(
    project: Project, *, dry_run: bool = False, to: int | None = None
) -> list[Migrated]:
    """Rewrite the runs, trials and baseline that are older than the schema `to`, or than 21."""
    suite = project.suite
    return list(migrate_suite(project.store, suite.tenant, suite.name, dry_run=dry_run, to=to))
