"""What passes between the server and a worker: one request in, and a line for each reply out."""

from typing import Any, TypedDict


class Request(TypedDict):
    """`tool` is a function of `handlers`, and `suite` has been admitted."""

    tool: str
    suite: str
    tenant: str | None
    environment: str | None
    arguments: dict[str, Any]


# The first byte of a reply. The rest of its line is JSON.
SPENDING = b"$"  # the number of calls that a run is about to begin
PROGRESS = b"%"  # the cases that a run has done, and of how many
RESULT = b"="
ERROR = b"!"

WITHHELD = "The details may quote private text, so a person must read them on the command line"
