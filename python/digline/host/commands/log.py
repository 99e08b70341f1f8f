"""`digline log`: a suite's stored runs, baseline and register, read together."""

import re
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from digline.errors import RegisterRefusedError, UsageError
from digline.host.project import Project
from digline.report.log import Log
from digline.store.errors import PathRefusedError
from digline.store.reader import scan
from digline.store.register import Register, read_register

if TYPE_CHECKING:
    from digline._shapes import LogFacts


def read_log(project: Project, *, since: str | None = None, until: str | None = None) -> Log:
    """Each bound is inclusive: a date, or an instant with a zone.

    An unreadable baseline is refused. Unreadable runs and an unreadable register are reported.
    """
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    window = _bound("since", since), _bound("until", until)
    baseline = store.read_baseline(tenant, suite)
    found = scan(store, tenant, suite)
    path, refusal = store.register_path(tenant, suite), None
    try:
        register = read_register(store.inside(path))
    except (RegisterRefusedError, PathRefusedError) as error:
        register, refusal = Register(), f"the register was not read: {error}"
    history = register.history(found.runs, baseline, *window)
    facts: LogFacts = {
        **history.summary,
        "tenant": tenant,
        "suite": suite,
        "skipped": {str(schema): count for schema, count in sorted(found.skipped.items())},
        "unreadable": len(found.unreadable),
        "refused": len(found.refused),
        "misfiled": len(found.misfiled),
        "register_torn": register.torn,
        "register_unreadable": refusal is not None,
    }
    note = f"{path}: {register.torn_reason}" if register.torn else refusal or ""
    return Log(facts, history, note)


def _bound(name: str, text: str | None) -> str | None:
    """As stored times begin: `YYYY-MM-DD`, or `YYYY-MM-DDTHH:MM:SS` in UTC."""
    if not text:
        return None
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text).isoformat()
        instant = datetime.fromisoformat(text)
        if instant.tzinfo:
            return instant.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds")
        fault = "names no time zone"
    except (ValueError, OverflowError):
        fault = "is not a date or a time"
    raise UsageError(
        f"--{name} {text!r} {fault}: write it as 2026-03-02, or as 2026-03-02T09:00:00+01:00"
    )
