"""The conditions of a run: what all its segments and workers must share."""

import json
from collections.abc import Mapping, Sequence

from digline._native import VERSION
from digline.core.records import Record
from digline.core.run import Artifact
from digline.host.loader.user_code import user_code
from digline.run.engine.protocols import (
    Observed,
    judge_config,
    price_digest_of,
    target_config,
)
from digline.run.suite import Suite
from digline.store.journal import (
    JOURNAL_VERSION,
    configs_record,
)


def identity_of(
    suite: Suite,
    target: object,
    git_commit: str | None,
    artifacts: Mapping[str, Artifact],
    pinned: Sequence[str],
) -> Record:
    """The conditions that all parts of one run must share, as a journal's header gives them."""
    with user_code("cannot read the configuration of the target or a judge"):
        declared = Observed(target_config(target), judge_config(suite))
        pricing = price_digest_of(target)
    identity = {
        "journal_version": JOURNAL_VERSION,
        "digline_version": VERSION,
        "tenant": suite.tenant,
        "environment": suite.environment,
        "suite": suite.name,
        "config_hash": suite.config_hash(pricing=pricing),
        "cases_digest": suite.cases_digest(),
        "record_responses": bool(suite.record_responses),
        "git_commit": git_commit,
        **configs_record(declared),
        **files_record(artifacts, pinned),
    }
    as_read_back: Record = json.loads(json.dumps(identity))
    return as_read_back


def files_record(artifacts: Mapping[str, Artifact], pinned: Sequence[str]) -> Record:
    return {
        "artifacts": {key: file.sha for key, file in artifacts.items()},
        "pinned": sorted(pinned),
    }
