"""Reading the journals of runs that were started and never written."""

import json
import socket
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from digline._native import VERSION
from digline.core.records import Record, check
from digline.core.settings import SystemConfig
from digline.core.usage import NO_CALLS, CallTotals, RunUsage
from digline.core.values import canonical
from digline.run.systems import Observed
from digline.store.journal import JOURNAL_VERSION, Journal, leg_of, lock_of
from digline.store.layout import Layout, RunRef

IDENTITY = (
    *("journal_version", "digline_version", "tenant", "environment", "suite", "config_hash"),
    *("cases_digest", "artifacts", "pinned", "target_config", "judge_config", "record_responses"),
    "git_commit",
)
"""The fields of a header on which all legs of a run agree."""

_LINE_MIB = 256


class Pending:
    """What a journal holds. `refusal` says why it cannot be used, if it cannot.

    `cases` and `causes` have the last record of each case; `spent` counts every record.
    """

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.key = journal.key
        self.headers: list[Record] = []
        self.cases: dict[str, Record] = {}
        self.causes: dict[str, str] = {}
        self.observed: Observed | None = None
        self.refusal = ""
        self.last_leg = 0
        self._target, self._judge = NO_CALLS, NO_CALLS
        try:
            for path in journal.legs():
                self._read_leg(path)
            if not self.headers:
                raise ValueError("it has no header")
        except (ValueError, OSError) as error:
            self.refusal = str(error)

    @property
    def spent(self) -> RunUsage:
        return RunUsage(self._target, self._judge)

    def state(self) -> str:
        """Where the process that wrote the last leg is, in words that follow "its process"."""
        last = self.headers[-1]
        if self.journal.is_live():
            return f"is still running, as pid {last.get('pid')}"
        if last.get("host") not in (socket.gethostname(), None, ""):
            return f"is on another host, {last['host']}"
        # Only our own legs are locked.
        known = last.get("pid") is not None and last["digline_version"] == VERSION
        return "has ended" if known else "is unknown"

    def _read_leg(self, path: Path) -> None:
        for number, record in _records(path):
            try:
                if (record["kind"] == "header") != (number == 1):
                    raise ValueError("a leg has one header, on its first line")
                self._take(record)
            except KeyError as error:
                raise ValueError(f"{path.name}, line {number}: {error} is missing") from None
            except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
                raise ValueError(f"{path.name}, line {number}: {error}") from None
        self.last_leg = int(path.suffixes[-2][1:])

    def _take(self, record: Record) -> None:
        if record["kind"] == "header":
            self._take_header(record)
        elif record["kind"] == "observed":
            sides = (record["target_config"], record["judge_config"])
            self.observed = Observed(*map(SystemConfig.from_record, sides))
        elif record["kind"] == "case":
            self._take_case(record)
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
        if self.headers and (fields := differing(self.headers[0], header)):
            raise ValueError(f"it differs from the first leg in {', '.join(fields)}")
        self.headers.append(header)

    def _take_case(self, record: Record) -> None:
        check("case", case := record["case"])
        self._target += CallTotals.from_record(record["usage"])
        if "judge_usage" in record:
            self._judge += CallTotals.from_record(record["judge_usage"])
        if record["cause"] != "stopped":
            self.cases[case["case_id"]] = case
            self.causes[case["case_id"]] = str(record["cause"])


def differing(one: Record, other: Record) -> list[str]:
    """The identity fields in which two headers differ. One that is absent is empty."""
    return [name for name in IDENTITY if (one.get(name) or None) != (other.get(name) or None)]


def journals(store: Layout, tenant: str, suite: str) -> tuple[list[Journal], list[Path]]:
    """The suite's journals in the order of their keys, and any files that only look like legs.

    A kill can leave a journal's lock with no leg. That counts as a journal, so that it is removed.
    """
    folder = store.journal_dir(tenant, suite)
    names = store.names_in(folder)
    legs = {name: leg_of(name) for name in names if name.endswith(".jsonl")}
    keys = {leg[0] for leg in legs.values() if leg} | set(filter(None, map(lock_of, names)))
    strays = [folder / name for name, leg in legs.items() if not leg]
    return [Journal(store, RunRef(tenant, suite, key)) for key in sorted(keys)], strays


def _records(path: Path) -> Iterator[tuple[int, Record]]:
    """Each line's number and object. A last line that is not JSON was torn by a crash."""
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
            yield number, record
