"""The payload of `log --json`."""

from digline.report.log.facts import Log
from digline.wire.encoding import OUTPUT_VERSION, Streamed, as_parsed


def log_json(log: Log) -> dict[str, object]:
    """What `log --json` prints."""
    return as_parsed(log_payload(log))


def log_payload(log: Log) -> dict[str, object]:
    """The same for `write_json`, with what grows with the register still in Rust."""
    return log.facts | {
        "output_version": OUTPUT_VERSION,
        "note": log.note,
        "on_record_not_read": Streamed(log.native.write_unread),
        "register": Streamed(log.native.write_entries),
    }
