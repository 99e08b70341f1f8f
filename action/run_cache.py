"""A branch's last run in the Actions cache, for `digline run --changed` to carry over from.

Whoever can open a pull request can read the cache, so the run is kept without its answers.

It also lacks reasons, textual metadata, the text of files and the digests of git-ignored ones. A
run that was interrupted, or in which nothing could be judged, is not saved.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import runner
from digline.core.redaction import run_to_json, without_answers
from digline.core.run import run_from_json
from digline.errors import Refusal
from digline.store.documents import FileResultStore
from digline.store.layout import RunRef

_FRESH_EVENTS = ("schedule", "workflow_dispatch")
# A pull request's own entry would hide the base branch's newer ones from it. Other events, such as
# `issue_comment`, write to the default branch's cache whatever code they check out.
_SAVING_EVENTS = ("push", *_FRESH_EVENTS)
_FILE = "run.json"


def is_fresh() -> bool:
    """Whether this job asks every case anew, to see the model drift."""
    return os.environ["GITHUB_EVENT_NAME"] in _FRESH_EVENTS


def entry(identity: Sequence[str]) -> dict[str, str]:
    """The step outputs that name the suite's cache entries.

    An entry cannot be rewritten, so each has a new key, and the prefix finds the newest.
    """
    name = f"digline-run-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]}"
    return {
        "key": f"{name}-{uuid4().hex}",
        "prefix": "" if is_fresh() else f"{name}-",
        "folder": str(Path(os.environ["RUNNER_TEMP"], name)),
    }


@contextmanager
def restored(folder: Path, store: FileResultStore, tenant: str, suite: str) -> Iterator[None]:
    """The cached run is in the store only within the block, so that no gate takes it for latest."""
    placed = None
    try:
        run = run_from_json((folder / _FILE).read_bytes())
        if (run.tenant, run.suite) != (tenant, suite) or run.trial:
            raise Refusal("it is no run of this suite")
        if run.key not in store.run_keys(tenant, suite)[0]:
            placed = store.run_path(store.write_run(run))
    except FileNotFoundError:
        runner.log("digline: the cache has no run of this suite\n")
    except (Refusal, OSError) as error:
        runner.log(f"digline: the cached run was left out: {error}\n")
    try:
        yield
    finally:
        if placed:
            placed.unlink(missing_ok=True)


def save(folder: Path, store: FileResultStore, ref: RunRef) -> bool:
    """Put the run into `folder`, if this job is one that saves. Gives whether it did."""
    if os.environ["GITHUB_EVENT_NAME"] not in _SAVING_EVENTS:
        return False
    try:
        text = run_to_json(without_answers(store.read_run(ref)))
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / _FILE).write_bytes(text.encode())
    except (Refusal, OSError) as error:
        runner.log(f"digline: the run was not cached: {error}\n")
        return False
    return True
