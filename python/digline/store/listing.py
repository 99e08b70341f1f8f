"""Reading every run of a suite, and accounting for the files that could not be read."""

import os
from collections import Counter
from typing import NamedTuple

from digline import _native
from digline.errors import Refusal, SchemaRefusedError
from digline.store.filed import Filed
from digline.store.layout import Layout
from digline.store.refusals import MisfiledRunError


class Scan(NamedTuple):
    """The runs of a suite, oldest first, and the files that were left out.

    `skipped` counts them by a schema that this release cannot read. The others give, by file
    name, a message with the path, the cause and the way out.
    """

    runs: list[_native.Header]
    skipped: Counter[int]
    unreadable: dict[str, str]  # not even a JSON object
    refused: dict[str, str]  # not a valid run of this suite
    misfiled: dict[str, str]  # a run under another name than its key

    def leave_out(self, file: Filed, fault: Refusal | OSError) -> None:
        if isinstance(fault, SchemaRefusedError):
            self.skipped[fault.found] += 1
        elif isinstance(fault, MisfiledRunError):
            self.misfiled[file.path.name] = str(fault)
        elif isinstance(fault, OSError):
            self.unreadable[file.path.name] = str(fault)
        else:
            self.refused[file.path.name] = str(fault)


def scan(store: Layout, tenant: str, suite: str) -> Scan:
    """Validate every `*.json` of the suite's folder, in parallel, keeping no case."""
    folder = store.inside(store.suite_dir(tenant, suite))
    result, files = Scan([], Counter(), {}, {}, {}), []
    for name in store.names_in(folder):
        if name.endswith(".json"):
            file = Filed(folder / name, tenant, suite, name.removesuffix(".json"))
            # A plain file in this folder is in the store, which spares resolving its path.
            plain = os.path.isfile(file.path) and not os.path.islink(file.path)
            if not plain and (bar := file.barred(store)):
                result.unreadable[name] = str(bar)
            else:
                files.append(file)
    for file, found in zip(files, _native.read_headers([file.path for file in files]), strict=True):
        if isinstance(found, Exception):
            result.leave_out(file, file.refusal(found))
        elif fault := file.misplaced(found):
            result.leave_out(file, fault)
        else:
            result.runs.append(found)
    result.runs.sort(key=lambda run: run.created_at)
    return result
