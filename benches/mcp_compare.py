"""Time the MCP tool `compare` beside `digline compare --json full`.

    python benches/mcp_compare.py            on a new project of 100,000 checks
    python benches/mcp_compare.py FOLDER     on the project whose suite is FOLDER/suite.py

Each answer is read from a pipe to its last byte, and not parsed. The server is already started.
Seconds are the median; CPU is the mean, over every process. `os.times` has none on Windows.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from digline._native import DEBUG_BUILD

SCRIPTS = Path(sysconfig.get_path("scripts"))
REPEATS = 7
CALLS = {
    "MCP, by default": {},
    "MCP, changed_only": {"changed_only": True},
    "MCP, limit=null": {"limit": None},
}
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}

Timings = list[tuple[float, int]]


def timed(answer: Callable[[], bytes]) -> tuple[float, int]:
    start = time.perf_counter()
    size = len(answer())
    return time.perf_counter() - start, size


def command(project: Path) -> Timings:
    words = [SCRIPTS / "digline", "compare", "--suite", "suite.py", "--json", "full"]
    return [
        timed(lambda: subprocess.run(words, cwd=project, stdout=subprocess.PIPE).stdout)
        for _ in range(REPEATS)
    ]


def session(project: Path, arguments: dict[str, object], repeats: int) -> Timings:
    words = [SCRIPTS / "digline-mcp", "--root", project]
    with subprocess.Popen(words, 1 << 20, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def send(method: str, params: object, **more: int) -> bytes:
            assert server.stdin and server.stdout
            message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
            server.stdin.write(json.dumps(message).encode() + b"\n")
            server.stdin.flush()
            return server.stdout.readline() if more else b""

        def compare() -> bytes:
            call = {"name": "compare", "arguments": {"suite": "suite.py", **arguments}}
            answer = send("tools/call", call, id=time.time_ns())
            assert b"exit_code" in answer, answer
            return answer

        send("initialize", HELLO, id=0)
        send("notifications/initialized", {})
        return [timed(compare) for _ in range(repeats)]


def with_cpu(work: Callable[..., Timings], *arguments: object) -> tuple[Timings, float]:
    before = os.times()
    timings = work(*arguments)
    after = os.times()
    return timings, sum(after[2:4]) - sum(before[2:4])


def show(name: str, timings: Timings, cpu: float) -> None:
    seconds, size = map(median, zip(*timings, strict=True))
    print(f"{name:20} {seconds:6.3f} s {cpu / REPEATS:6.3f} s of CPU {size / 1e6:7.2f} MB")


def main() -> None:
    if DEBUG_BUILD:
        sys.exit("the extension is a debug build: run `make build`")
    with tempfile.TemporaryDirectory() as folder:
        project = Path(sys.argv[1] if sys.argv[1:] else folder)
        if not sys.argv[1:]:
            make = [sys.executable, Path(__file__).with_name("projects.py"), folder]
            subprocess.check_output([*make, "--cases", "25000"])
        show("--json full", *with_cpu(command, project))
        _, starting = with_cpu(session, project, {}, 0)
        for name, arguments in CALLS.items():
            timings, cpu = with_cpu(session, project, arguments, REPEATS)
            show(name, timings, cpu - starting)


if __name__ == "__main__":
    main()
