"""The clock of a call's latest attempt. Earlier ones, and the pauses, are not latency."""

import threading
import time

CONNECT_TIMEOUT = 10.0

_attempt = threading.local()


def start_attempt() -> None:
    """Restart this thread's clock."""
    _attempt.started = time.perf_counter()


def latency_ms() -> float:
    """How long ago this thread's latest attempt began."""
    started: float = _attempt.started
    return (time.perf_counter() - started) * 1000
