"""Writing the journal of a run in progress: a file, or *leg*, for each attempt to finish it."""

import json
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import FileIO
from pathlib import Path

from digline.core.records import Record
from digline.errors import Refusal
from digline.run.accounts import totals_record
from digline.run.evaluate import Evaluated
from digline.run.systems import Observed
from digline.store.files import locked, naming, replacing, write_all
from digline.store.layout import Layout, RunRef
from digline.store.turns import turn

JOURNAL_VERSION = 3
SYNC_SECONDS = 1.0

_KEY = r"([A-Za-z0-9][A-Za-z0-9._-]*)"
_LEG_NAME = re.compile(rf"{_KEY}\.([1-9][0-9]*)\.jsonl")
_LOCK_NAME = re.compile(rf"{_KEY}\.lock")
_compact = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class JournalBusyError(Refusal):
    """Another process is working on the run, or has just done so."""


class Leg:
    """Each line reaches the system at once, and so outlives a kill; they are synced in groups."""

    def __init__(self, path: Path, file: FileIO) -> None:
        self._path = path
        self._file = file
        self._observed: Observed | None = None
        self._synced_at = time.monotonic()

    def write(self, evaluated: Evaluated, observed: Observed) -> None:
        """Record a case, after the configurations if they have changed."""
        lines = b""
        if observed != self._observed:
            self._observed = observed
            lines = _line({"kind": "observed", **configs_record(observed)})
        rest: Record = {"cause": evaluated.cause, "kind": "case"}
        rest["usage"] = totals_record(evaluated.target_calls)
        if evaluated.judge_calls:
            rest["judge_usage"] = totals_record(evaluated.judge_calls)
        # The case is JSON already, and its key sorts first.
        lines += b'{"case":%b,%b' % (evaluated.text.encode("ascii"), _line(rest)[1:])
        with naming(self._path):
            write_all(self._file, lines)
        if time.monotonic() - self._synced_at >= SYNC_SECONDS:
            self.sync()

    def sync(self) -> None:
        with naming(self._path):
            os.fsync(self._file.fileno())
        self._synced_at = time.monotonic()


class Journal:
    """The legs of one run, and the lock that whoever is writing one holds.

    A leg appears, and a journal goes, only in the suite's turn.
    """

    def __init__(self, store: Layout, ref: RunRef) -> None:
        self.key = ref.key
        self._document = store.run_path(ref)
        self._folder = store.inside(store.journal_dir(ref.tenant, ref.suite))
        self._turn = partial(turn, store, ref.tenant, ref.suite)
        self._lock = self._folder / f"{ref.key}.lock"

    def legs(self) -> list[Path]:
        """The legs, first to last."""
        named = ((leg_of(path.name), path) for path in self._folder.glob(f"{self.key}.*.jsonl"))
        return [path for _, path in sorted((n[1], p) for n, p in named if n and n[0] == self.key)]

    def is_finished(self) -> bool:
        return self._document.exists()

    def is_live(self) -> bool:
        """Whether a process is writing a leg now."""
        if not self._lock.exists():
            return False
        try:
            with locked(self._lock, timeout=0):
                return False
        except TimeoutError:
            return True

    @contextmanager
    def open_leg(self, number: int, header: Record) -> Iterator[Leg]:
        """Leg `number`, to write. A block that ends well has stored the run: the journal goes."""
        path = self._folder / f"{self.key}.{number}.jsonl"
        own = {"kind": "header", "leg": number, "pid": os.getpid(), "host": socket.gethostname()}
        with ExitStack() as held:
            with self._turn():
                if path.exists() or self.is_finished():
                    raise self.busy()
                try:
                    # Long enough to outlast another process's `is_live`.
                    held.enter_context(locked(self._lock, timeout=0.5))
                except TimeoutError:
                    raise self.busy() from None
                # A leg without its header would spoil them all.
                with replacing(path, 0o600) as first:
                    first.write(_line(header | own))
            with open(path, "ab", buffering=0) as file:
                leg = Leg(path, file)
                try:
                    yield leg
                except BaseException:
                    leg.sync()
                    raise
        with self._turn():
            self.remove()

    def busy(self) -> JournalBusyError:
        return JournalBusyError(
            f"another process has taken up run {self.key}: let it finish, or end it first"
        )

    def remove(self) -> int:
        """Delete the journal, and its folder if that leaves it empty. Gives the number of legs."""
        legs = self.legs()
        for path in legs:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self._lock.unlink(missing_ok=True)
            self._folder.rmdir()
        return len(legs)


def leg_of(name: str) -> tuple[str, int] | None:
    """The run's key and the leg's number, if a file of this name is a leg."""
    match = _LEG_NAME.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def lock_of(name: str) -> str | None:
    """The run's key, if a file of this name is a journal's lock."""
    match = _LOCK_NAME.fullmatch(name)
    return match[1] if match else None


def configs_record(observed: Observed) -> Record:
    """The two configurations as a journal holds them."""
    return {
        f"{side}_config": {part: value for part, value in config.to_record().items() if value}
        for side, config in observed._asdict().items()
    }


def _line(record: Record) -> bytes:
    return _compact(record).encode("ascii") + b"\n"
