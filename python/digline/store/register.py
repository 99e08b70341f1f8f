"""Reading a register: what people decided about comparisons. Nothing here writes one."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, cast, get_args

from digline import _native
from digline.core.records import Lazy, Record
from digline.errors import RegisterRefusedError

if TYPE_CHECKING:
    from digline.core.browse import Header, History
    from digline.core.run import Run

Disposition: TypeAlias = Literal["accepted", "rejected", "unsure"]
"""What a person decided about a comparison."""
DISPOSITIONS: tuple[Disposition, ...] = get_args(Disposition)


class Register:
    """A register's distinct entries, oldest first. They stay in Rust until they are asked for."""

    def __init__(self, native: _native.Register | None = None) -> None:
        self.native = _native.Register() if native is None else native

    @property
    def entries(self) -> Sequence[Record]:
        """Each is a dict, as `log --json` gives it."""
        return Lazy(len(self.native), lambda positions: json.loads(self.native.entries(positions)))

    @property
    def torn(self) -> bool:
        """Whether the last line was left out for not being whole."""
        return self.native.torn is not None

    @property
    def torn_reason(self) -> str | None:
        """Why it was, with the line's number and what to do."""
        return self.native.torn

    def disposition(self, run_key: str, baseline_key: str) -> Disposition | None:
        """What was last decided about this run against this baseline, if anything was."""
        return cast("Disposition | None", self.native.disposition(run_key, baseline_key))

    def history(
        self, runs: "Sequence[Header]", baseline: "Run | None", since: str | None, until: str | None
    ) -> "History":
        """Its entries beside the runs and the baseline, between two inclusive bounds."""
        from digline.core.browse import History

        document = baseline.document if baseline else None
        return History(_native.History(runs, document, self.native, since, until))


def read_register(path: Path | str, *, since: str | None = None) -> Register:
    """The register at `path`, which is empty if there is no such file.

    With `since`, a time in UTC, older entries are validated and most are then left out.
    Raises `RegisterRefusedError`, naming the line at fault and what to do.
    """
    path = Path(path)
    with _naming(path):
        return Register(_native.Register(path if _exists(path) else None, since))


def check_register(path: Path) -> None:
    """Refuse what `read_register` does, and a torn register too. No entry is kept."""
    with _naming(path):
        if _exists(path):
            _native.check_register(path)


def _exists(path: Path) -> bool:
    if path.is_file():
        return True
    if os.path.lexists(path):
        raise RegisterRefusedError("it is not a regular file. Restore it from git")
    return False


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except RegisterRefusedError as error:
        raise RegisterRefusedError(f"{path}: ", error) from None
    except OSError as error:
        raise RegisterRefusedError(f"cannot read {path}: {error.strerror or error}") from error
