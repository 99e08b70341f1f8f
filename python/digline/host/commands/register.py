"""`digline register`: recording a decision. pytest and MCP cannot import this."""

from digline.host.commands.compare import Gated, gate
from digline.host.project import Project, utc_now_iso
from digline.store.register import Disposition
from digline.store.register_append import append_entry, entry_line


def record(project: Project, key: str, disposition: Disposition) -> Gated:
    """Append a decision about the run at `key` to the register, and return the comparison.

    A register that is damaged is refused, and left as it is.
    """
    suite = project.suite
    gated = gate(project, key, stale_gates=False, answers=False)

    def line() -> bytes:
        return entry_line(gated.comparison, suite.declared(), disposition, utc_now_iso())

    append_entry(project.store, suite.tenant, suite.name, line)
    return gated
