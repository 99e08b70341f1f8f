"""What the log is told from."""

from typing import NamedTuple

from digline import _native
from digline.core.records import Record


class Log(NamedTuple):
    """`facts` has the keys of `log --json`, less the two long arrays, which `native` keeps."""

    facts: Record
    unread: int  # the length of `on_record_not_read`
    native: _native.History
    note: str  # why the register, or its last line, was not read
