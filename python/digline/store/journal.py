"""The journal of an unfinished run: a JSON Lines file, or segment, for each attempt at it."""

import json
import os
import re
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from digline import __version__
from digline.core.records import Record, ascii_json, canonical, check
from digline.core.run import SystemConfig
from digline.core.schemas import as_declared
from digline.core.usage import NO_BILL, NO_CALLS, CallTotals, RunUsage
from digline.errors import Refusal
from digline.run.engine.billing import latency_of, totals_record
from digline.run.engine.evaluate import Evaluated
from digline.run.engine.protocols import Observed
from digline.store.atomic import naming, replacing, write_all
from digline.store.layout import Layout, RunRef
from digline.store.lock import locked, write_lock
from digline.text import stored

JOURNAL_VERSION = 3
SYNC_SECONDS = 1.0

_KEY = r"([A-Za-z0-9][A-Za-z0-9._-]*)"
_SEGMENT_NAME = re.compile(rf"{_KEY}\.([1-9][0-9]*)\.jsonl")
_LOCK_NAME = re.compile(rf"{_KEY}\.lock")


class JournalBusyError(Refusal):
    """Another process is working on the run, or has just done so."""


class Line(NamedTuple):
    """Where a case's record is."""

    path: Path
    offset: int

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.readline()


class Segment:
    """Each line reaches the system at once, and so outlives a kill; they are synced in groups."""

    def __init__(self, path: Path, file: FileIO, answered: dict[str, Line]) -> None:
        self._path = path
        self._file = file
        self._size = file.seek(0, os.SEEK_END)  # A seek for each case would give up the GIL.
        self._naming = naming(path)
        self._answered = answered
        self._observed: Observed | None = None
        self._synced_at = time.monotonic()

    def write(self, evaluated: Evaluated, observed: Observed, accesses: Sequence[object]) -> None:
        """Record a case with the files newly accessed, after the configurations if they changed."""
        lines = b""
        if observed is not self._observed and observed != self._observed:
            self._observed = observed
            lines = _line({"kind": "observed", **configs_record(observed)})
        rest: Record = {"cause": evaluated.cause, "kind": "reask" if evaluated.reask else "case"}
        rest["usage"] = totals_record(evaluated.target_calls)
        rest["latencies"] = [*evaluated.latencies]
        if evaluated.judge_calls:
            rest["judge_usage"] = totals_record(evaluated.judge_calls)
        if evaluated.result.responses:
            offset = self._size + len(lines)
            self._answered[stored(evaluated.result.case_id)] = Line(self._path, offset)
        elif self._answered and not evaluated.reask:
            self._answered.pop(stored(evaluated.result.case_id), None)
        # The case is JSON already, and its key sorts between these.
        first = b'"accesses":%b,' % ascii_json(accesses).encode("ascii") if accesses else b""
        lines += b'{%b"case":%b,%b' % (first, evaluated.text.encode("ascii"), _line(rest)[1:])
        with self._naming:
            write_all(self._file, lines)
        self._size += len(lines)
        if time.monotonic() - self._synced_at >= SYNC_SECONDS:
            self.sync()

    def sync(self) -> None:
        with self._naming:
            os.fsync(self._file.fileno())
        self._synced_at = time.monotonic()


class Journal:
    """The segments of one run, and the lock that whoever is writing one holds.

    A segment appears, and a journal goes, only under the suite's write lock.
    """

    def __init__(self, store: Layout, ref: RunRef) -> None:
        self.key = ref.key
        self._document = store.run_path(ref)
        self._folder = store.inside(store.journal_dir(ref.tenant, ref.suite))
        self._write_lock = partial(write_lock, store, ref.tenant, ref.suite)
        self.answered: dict[str, Line] = {}
        """The cases that have recorded answers, which stay on disk until the run is written."""
        self._lock = self._folder / f"{ref.key}.lock"

    def segments(self) -> list[Path]:
        """The segments, first to last."""
        named = ((segment_of(path.name), path) for path in self._folder.glob(f"{self.key}.*.jsonl"))
        return [path for _, path in sorted((n[1], p) for n, p in named if n and n[0] == self.key)]

    def line_with_answers(self, case_id: str) -> bytes | None:
        return self.answered[case_id].read() if case_id in self.answered else None

    def is_finished(self) -> bool:
        return self._document.exists()

    def is_live(self) -> bool:
        """Whether a process is writing a segment now."""
        if not self._lock.exists():
            return False
        try:
            with locked(self._lock, timeout=0):
                return False
        except TimeoutError:
            return True

    @contextmanager
    def open_segment(self, number: int, header: Record) -> Iterator[Segment]:
        """Segment `number`, to write. If the block ends well, the journal is deleted."""
        path = self._folder / f"{self.key}.{number}.jsonl"
        own = {"kind": "header", "leg": number, "pid": os.getpid(), "host": socket.gethostname()}
        with ExitStack() as held:
            with self._write_lock():
                if path.exists() or self.is_finished():
                    raise self.busy()
                try:
                    # Long enough to outlast another process's `is_live`.
                    held.enter_context(locked(self._lock, timeout=0.5))
                except TimeoutError:
                    raise self.busy() from None
                # A segment without its header would spoil them all.
                with replacing(path, 0o600) as first:
                    first.write(_line(header | own))
            with open(path, "ab", buffering=0) as file:
                segment = Segment(path, file, self.answered)
                try:
                    yield segment
                except BaseException:
                    segment.sync()
                    raise
        with self._write_lock():
            self.remove()

    def busy(self) -> JournalBusyError:
        return JournalBusyError(
            f"another process has taken up run {self.key}: let it finish, or end it first"
        )

    def remove(self) -> int:
        """Delete the journal, and its folder if that is then empty. Gives its segments' number."""
        segments = self.segments()
        for path in segments:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self._lock.unlink(missing_ok=True)
            self._folder.rmdir()
        return len(segments)


def segment_of(name: str) -> tuple[str, int] | None:
    """The run's key and the segment's number, if a file of this name is a segment."""
    match = _SEGMENT_NAME.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def lock_of(name: str) -> str | None:
    """The run's key, if a file of this name is a journal's lock."""
    match = _LOCK_NAME.fullmatch(name)
    return match[1] if match else None


def configs_record(observed: Observed) -> Record:
    """The two configurations as a journal holds them."""
    return {
        f"{side}_config": {part: value for part, value in config.to_record().items() if value}
        for side, config in zip(observed._fields, map(as_declared, observed), strict=True)
    }


def _line(record: Record) -> bytes:
    return ascii_json(record).encode("ascii") + b"\n"


IDENTITY = (
    *("journal_version", "digline_version", "tenant", "environment", "suite", "config_hash"),
    *("cases_digest", "artifacts", "pinned", "target_config", "judge_config", "record_responses"),
    *("git_commit", "rejudged_from", "judge_samples", "for_baseline"),
)
"""The fields of a header on which all segments of a run agree."""

_LINE_MIB = 256


class _Cases(Mapping[str, Record]):
    """Cases' records, read from the journal as they are asked for."""

    def __init__(self) -> None:
        self.lines: dict[str, Line] = {}

    def __getitem__(self, case_id: str) -> Record:
        case: Record = json.loads(self.lines[case_id].read())["case"]
        return case

    def __iter__(self) -> Iterator[str]:
        return iter(self.lines)

    def __len__(self) -> int:
        return len(self.lines)


class Pending:
    """What a journal holds. `refusal` says why it cannot be used, if it cannot.

    `cases` and `causes` have the last record of each finished case, and `stopped` that of each one
    that was cut short. `reasks` has the scores of each case's re-asks, in order.
    `spent` counts every record. `first_samples` leaves out the re-asks, and has these `latencies`.
    """

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.key = journal.key
        self.headers: list[Record] = []
        self.cases, self.stopped = _Cases(), _Cases()
        self.accesses: list[tuple[str, str, object]] = []
        self.reasks: dict[str, list[dict[str, float | None]]] = {}
        self.causes: dict[str, str] = {}
        self.observed: Observed | None = None
        self.refusal = ""
        self.is_foreign = False
        self.last_segment = 0
        self.spent = self.first_samples = NO_BILL
        self.latencies: list[float] = []
        try:
            for path in journal.segments():
                self._read_segment(path)
            if not self.headers:
                raise ValueError("it has no header")
        except PermissionError:
            self.is_foreign, self.refusal = True, "its journal belongs to another user"
        except (ValueError, OSError) as error:
            self.refusal = str(error)

    @property
    def rejudged_from(self) -> str | None:
        """The run whose answers this one is judging again, if it is a replay."""
        return self.headers[0].get("rejudged_from") if self.headers else None

    def state(self) -> str:
        """Where the process that wrote the last segment is, in words that follow "its process"."""
        last = self.headers[-1]
        if self.journal.is_live():
            return f"is still running, as pid {last.get('pid')}"
        if last.get("host") not in (socket.gethostname(), None, ""):
            return f"is on another host, {last['host']}"
        # Only our own segments are locked.
        known = last.get("pid") is not None and _is_same_or_older(
            last["digline_version"], __version__
        )
        return "has ended" if known else "is unknown"

    def _read_segment(self, path: Path) -> None:
        for number, offset, record in _records(path):
            try:
                if (record["kind"] == "header") != (number == 1):
                    raise ValueError("a segment has one header, on its first line")
                self._take(record, Line(path, offset))
            except KeyError as error:
                raise ValueError(f"{path.name}, line {number}: {error} is missing") from None
            except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
                raise ValueError(f"{path.name}, line {number}: {error}") from None
        self.last_segment = int(path.suffixes[-2][1:])

    def _take(self, record: Record, line: Line) -> None:
        self.accesses += [
            (str(kind), str(key), value) for kind, key, value in record.get("accesses", ())
        ]
        if record["kind"] == "header":
            self._take_header(record)
        elif record["kind"] == "observed":
            sides = (record["target_config"], record["judge_config"])
            self.observed = Observed(*map(SystemConfig.from_record, sides))
        elif record["kind"] in ("case", "reask"):
            self._take_case(record, line)
        else:
            raise ValueError(f"its kind, {record['kind']!r}, is unknown")

    def _take_header(self, header: Record) -> None:
        if (version := header["journal_version"]) != JOURNAL_VERSION:
            raise ValueError(f"its journal_version is {version!r}, not {JOURNAL_VERSION}")
        texts = [header[name] for name in ("created_at", "started_at", "digline_version")]
        if not all(isinstance(text, str) and text for text in texts):
            raise ValueError("a time or the version in its header is not text")
        if not isinstance(canonical(header.get("metadata", {})), dict):
            raise ValueError("its metadata is not an object")
        if not isinstance(header.get("sources", {}), dict):
            raise ValueError("its sources are not an object")
        if self.headers and (fields := differing(self.headers[0], header)):
            raise ValueError(f"it differs from the first segment in {', '.join(fields)}")
        self.headers.append(header)

    def _take_case(self, record: Record, line: Line) -> None:
        check("case", case := record["case"])
        judge = (
            CallTotals.from_record(record["judge_usage"]) if "judge_usage" in record else NO_CALLS
        )
        bill = RunUsage(CallTotals.from_record(record["usage"]), judge)
        self.spent += bill
        if record["kind"] == "case" and "latencies" in record:
            self.first_samples += bill
            self.latencies += (latency_of(ms, 0.0) for ms in record["latencies"])
        key = case["case_id"]
        if record["kind"] == "reask":
            if record["cause"] != "stopped":
                scores = {verdict["assertion_id"]: verdict["score"] for verdict in case["verdicts"]}
                self.reasks.setdefault(key, []).append(scores)
        elif record["cause"] != "stopped":
            self.stopped.lines.pop(key, None)
            self.cases.lines[key], self.causes[key] = line, str(record["cause"])
            self.journal.answered.pop(key, None)
            if "responses" in case:
                self.journal.answered[key] = line
        elif "responses" in case:
            self.stopped.lines[key] = line


def differing(earlier: Record, later: Record) -> list[str]:
    """The identity fields in which two headers differ. One that is absent is empty."""
    # Where both record their sources, those tell better than the commit whether anything changed.
    skipped = ["git_commit"] if "sources" in earlier and "sources" in later else []
    if _is_same_or_older(earlier.get("digline_version", ""), later.get("digline_version", "")):
        skipped.append("digline_version")
    names = (name for name in IDENTITY if name not in skipped)
    return [name for name in names if (earlier.get(name) or None) != (later.get(name) or None)]


def _is_same_or_older(version: str, later: str) -> bool:
    """Whether `version` is `later` or a release before it. digline 0.34.0 is above all of ours."""
    old, new = ([*map(int, re.findall("[0-9]{1,9}", text)[:3])] for text in (version, later))
    return len(old) == 3 and old <= new


def journals(store: Layout, tenant: str, suite: str) -> tuple[list[Journal], list[Path]]:
    """The suite's journals in the order of their keys, and any files that only look like segments.

    A kill can leave a journal's lock with no segment. That counts too, so that it is removed.
    """
    folder = store.journal_dir(tenant, suite)
    names = store.names_in(folder)
    segments = {name: segment_of(name) for name in names if name.endswith(".jsonl")}
    keys = {segment[0] for segment in segments.values() if segment} | set(
        filter(None, map(lock_of, names))
    )
    strays = [folder / name for name, segment in segments.items() if not segment]
    return [Journal(store, RunRef(tenant, suite, key)) for key in sorted(keys)], strays


def _records(path: Path) -> Iterator[tuple[int, int, Record]]:
    """Each line's number, offset and object. A last line that is not JSON was torn by a crash."""
    if not path.is_file():
        raise ValueError(f"{path.name} is not a regular file")
    torn, longest = 0, _LINE_MIB << 20
    with path.open("rb") as file:
        for number, line in enumerate(iter(partial(file.readline, longest + 1), b""), 1):
            if torn:
                raise ValueError(f"{path.name}, line {torn}: it is not JSON")
            if len(line) > longest:
                raise ValueError(f"{path.name}, line {number}: over the limit of {_LINE_MIB} MiB")
            try:
                record = json.loads(line.decode("utf-8-sig"))
            except (ValueError, RecursionError):
                torn = number
                continue
            if not isinstance(record, dict):
                raise ValueError(f"{path.name}, line {number}: it is not a JSON object")
            yield number, file.tell() - len(line), record
