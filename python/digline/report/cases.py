"""A case's history over many runs, and the snippet that suspends it."""

from collections.abc import Iterable

from digline._startup import frozen
from digline.core.run import Run
from digline.core.verdict import Verdict


@frozen
class CaseEntry:
    """What one run holds of the case. `suspended` is the reason."""

    run_key: str
    created_at: str
    environment: str
    config_hash: str
    git_commit: str | None
    verdicts: tuple[Verdict, ...]
    suspended: str | None
    present: bool = True


@frozen
class CaseHistory:
    """An entry for each run, oldest first."""

    case_id: str
    entries: tuple[CaseEntry, ...] = ()

    def scores(self, assertion: str) -> tuple[float | None, ...]:
        """For each entry, the score of the check with that name, if it gave one."""
        return tuple(
            next((v.score.score for v in entry.verdicts if v.name == assertion), None)
            for entry in self.entries
        )


def case_history(runs: Iterable[tuple[str, Run]], case_id: str) -> CaseHistory:
    """`runs` are (key, run) in any order. None of them is kept, so they may be read one by one."""
    entries = [_entry(key, run, case_id) for key, run in runs]
    return CaseHistory(case_id, tuple(sorted(entries, key=lambda entry: entry.created_at)))


def _entry(key: str, run: Run, case_id: str) -> CaseEntry:
    origin = key, run.created_at, run.environment, run.config_hash, run.git_commit
    position = run.position(case_id)
    if position is None:
        return CaseEntry(*origin, (), None, present=False)
    case = run.results[position]
    return CaseEntry(*origin, tuple(case.verdicts), case.suspended)


def suspension_snippet(case_id: str, reason: str) -> str:
    """The Python that declares the case suspended."""
    return f"Case(id={case_id!r}, suspended={reason!r})"
