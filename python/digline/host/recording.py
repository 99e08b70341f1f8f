"""Appending to the register. Only a person does this: pytest and MCP cannot import it."""

import os
from pathlib import Path

from digline import _native
from digline.core.records import encode
from digline.host.clock import utc_now_iso
from digline.host.gating import Gated, gate
from digline.host.project import Project
from digline.store.files import locked, sync_folder
from digline.store.register import Disposition, check_register


def record(project: Project, key: str, disposition: Disposition) -> Gated:
    """Record what was decided about the run at `key` against the baseline; give that comparison.

    A register that is unreadable or torn is refused, and left as it is.
    """
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    gated = gate(project, key, stale_gates=False)
    path = store.inside(store.register_path(tenant, suite))
    with locked(store.suite_dir(tenant, suite) / ".register.lock"):
        check_register(path)
        line = _line(gated, disposition)  # under the lock, so that times follow the file's order
        store.ensure_layout(tenant)
        path.parent.mkdir(exist_ok=True)
        _append(path, line)
    return gated


def _line(gated: Gated, disposition: Disposition) -> bytes:
    head = gated.headline
    # The entry's type takes its counts and flags from these, and has no place for the rest.
    facts = {**dict.fromkeys(head.unjudged_causes, True), **vars(head)}
    decision = {
        "disposition": disposition,
        "exit_code": gated.exit_code,
        "outcome": facts | {str(outcome): count for outcome, count in head.counts.items()},
        "recorded_at": utc_now_iso(),
    }
    return _native.register_line(gated.run.document, gated.baseline.document, encode(decision))


def _append(path: Path, line: bytes) -> None:
    """Add the line in one write, or else leave the file as it was."""
    is_new = not path.exists()
    try:
        with open(path, "a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            pending = line if file.read(1) in (b"", b"\n") else b"\n" + line
            try:
                while pending:  # a full disk first takes a part, and only then says why
                    pending = pending[file.write(pending) :]
                os.fsync(file.fileno())
            except BaseException:
                file.truncate(size)
                raise
    except OSError as error:
        if is_new:
            path.unlink(missing_ok=True)
        raise OSError(error.errno, f"{error.strerror}; nothing was recorded", str(path)) from error
    if is_new:
        sync_folder(path.parent)
