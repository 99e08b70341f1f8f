"""Appending to the register. Only a person does this: pytest and MCP cannot import it."""

import os
from pathlib import Path

from digline import _native
from digline.core.records import encode
from digline.host.clock import utc_now_iso
from digline.host.gating import Gated, gate
from digline.host.project import Project
from digline.store.files import naming, replacing, write_all
from digline.store.register import Disposition, check_register
from digline.store.turns import turn

_NOT_RECORDED = "nothing was recorded"


def record(project: Project, key: str, disposition: Disposition) -> Gated:
    """Record what was decided about the run at `key` against the baseline; give that comparison.

    A register that is unreadable or torn is refused, and left as it is.
    """
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    gated = gate(project, key, stale_gates=False)
    path = store.inside(store.register_path(tenant, suite))
    with turn(store, tenant, suite):
        check_register(path)
        line = _line(gated, disposition)  # in the turn, so that times follow the file's order
        store.ensure_layout(tenant)
        path.parent.mkdir(exist_ok=True)
        if path.exists():
            _append(path, line)
        else:
            with replacing(path, outcome=_NOT_RECORDED) as file:
                file.write(line)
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
    """Add the line in one write, or else leave the file as it was.

    Replacing the file instead would copy all of it for each entry.
    """
    with naming(path, _NOT_RECORDED), open(path, "a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        joint = b"" if file.read(1) in (b"", b"\n") else b"\n"
        try:
            write_all(file, joint + line)
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(size)
            raise
