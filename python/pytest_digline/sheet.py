"""What is left of a gate once it has been read: plain data, which a worker process can be sent."""

from typing import Literal, NamedTuple, TypeAlias

State: TypeAlias = Literal["failed", "error", "skipped"]


class Rows(NamedTuple):
    """A suite's rows in order. A row's node id is `label::name`.

    `troubles` has the state and the text of each row that did not pass, by its name.
    """

    label: str
    path: str
    names: list[str]
    troubles: dict[str, tuple[State, str]]


class Sheet(NamedTuple):
    """A suite's rows, and what is said of the suite as a whole.

    `exit_code` is that of `digline compare`; `only_stale` says that it has no other cause.
    """

    rows: Rows
    exit_code: int
    only_stale: bool
    headline: str
    notes: tuple[str, ...]
    details: list[str]
