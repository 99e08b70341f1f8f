"""The one place that asks for the time."""

from datetime import UTC, datetime


def utc_now_iso() -> str:
    """Now, as documents hold it: `2026-09-15T09:14:22.104553+00:00`."""
    return datetime.now(UTC).isoformat()
