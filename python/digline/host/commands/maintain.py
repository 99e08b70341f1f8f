"""`digline delete` and `digline migrate`. pytest and MCP cannot import these."""

import os

from digline.errors import UsageError
from digline.host.project import LATEST, Project, command_line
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
    ref, trials = (
        RunRef(project.suite.tenant, project.suite.name, key),
        TrialStore(project.store.project_root),
    )
    is_trial = os.path.lexists(trials.run_path(ref)) or key in trials.journal_keys(
        ref.tenant, ref.suite
    )
    return remove_run(trials if is_trial else project.store, ref)


def migrate_store(project: Project, *, dry_run: bool = False) -> list[Migrated]:
    """Rewrite the suite's older runs and its baseline in the present schema."""
    suite = project.suite
    return list(migrate_suite(project.store, suite.tenant, suite.name, dry_run=dry_run))
