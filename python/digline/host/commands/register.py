"""`digline register`: recording a decision. pytest and MCP cannot import this."""

from digline import _native
from digline.core.records import encode
from digline.host.commands.compare import Gated, gate
from digline.host.project import Project, utc_now_iso
from digline.store.register import Disposition
from digline.store.register_append import append_entry


def record(project: Project, key: str, disposition: Disposition) -> Gated:
    """Record what was decided about the run at `key` against the baseline; give that comparison.

    A register that is unreadable or torn is refused, and left as it is.
    """
    suite = project.suite
    gated = gate(project, key, stale_gates=False)
    append_entry(project.store, suite.tenant, suite.name, lambda: _line(gated, disposition))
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
