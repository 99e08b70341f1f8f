"""Dispatching each tool call to a worker process, with the call budget and progress.

Loading a suite changes a process for good: its modules, environment and working directory. In a
fresh one, a run measures the application as it is now on disk, and nothing that a suite does can
reach the protocol or the next call.
"""

import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeAlias

import anyio
import msgspec
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent

from digline.errors import Refusal
from digline.text import counted, visible
from digline_mcp.messages import ERROR, PROGRESS, RESULT, SPENDING, Request
from digline_mcp.scope import Scope

# -P keeps the project's files from shadowing modules, as they do not for the `digline` script.
_WORKER = (sys.executable, "-P", "-c", "from digline_mcp.worker import main; main()")
_WORKERS_AT_ONCE = 4
_READ_BYTES = 1 << 20
HEARTBEAT_SECONDS = 10.0

Report: TypeAlias = Callable[[float, float | None, str], Awaitable[None]]


class _Progress:
    """Progress notifications, which keep a client from timing out a run that it is paying for."""

    def __init__(self, report: Report | None) -> None:
        self._report = report
        self._done = self._repeats = self._reasks = 0
        self._total: int | None = None

    async def advance(self, done: int, total: int, reasks: int) -> None:
        self._repeats *= done == self._done
        self._done, self._total, self._reasks = done, total, reasks
        await self.send()

    async def send(self) -> None:
        """MCP wants each figure above the last, so a repeat creeps towards the next case."""
        done, total = self._done, self._total
        figure = done + self._repeats / (self._repeats + 1000)
        self._repeats += 1
        if self._report:
            message = "starting" if total is None else f"{done}/{total} cases"
            message += f", asked again {counted(self._reasks, 'time')}" if self._reasks else ""
            await self._report(figure, None if total is None else max(total, figure), message)


class Dispatcher:
    """Carries out the calls of one server. `calls_left` is its budget, or None for no limit."""

    def __init__(
        self, scope: Scope, tenant: str | None, environment: str | None, calls_left: int | None
    ) -> None:
        self.scope = scope
        self._tenant = tenant
        self._environment = environment
        self._calls_left = calls_left
        self._workers = anyio.Semaphore(_WORKERS_AT_ONCE)
        self._running = anyio.Lock()

    async def spend(
        self, tool: str, suite: str, report: Report, **arguments: Any
    ) -> CallToolResult:
        """One run or trial at a time, so that each sees what the last one left of the budget."""
        async with self._running:
            return await self.call(tool, suite, report, budget=self._calls_left, **arguments)

    async def call(
        self, tool: str, suite: str, report: Report | None = None, **arguments: Any
    ) -> CallToolResult:
        """The tool's result, as text and as structured content. Raises `ToolError`."""
        try:
            spec = self.scope.admit(suite)
        except Refusal as refusal:
            raise ToolError(visible(str(refusal))) from None
        request = Request(
            tool=tool,
            suite=spec,
            tenant=self._tenant,
            environment=self._environment,
            arguments=arguments,
        )
        async with self._workers:
            replies, status = await self._work(request, _Progress(report))
        kind, text = replies[:1], replies[1:-1].decode(errors="replace")
        if not replies.endswith(b"\n"):
            raise ToolError(
                f"the process that loaded {spec} ended with status {status}, and gave no answer. "
                "That is no verdict on the suite: a person can read the server's log"
            )
        if kind == ERROR:
            raise ToolError(json.loads(text))
        assert kind == RESULT
        parsed = msgspec.json.decode(text)
        return CallToolResult(content=[TextContent(text=text)], structured_content=parsed)

    async def _work(self, request: Request, progress: _Progress) -> tuple[bytearray, int]:
        """The worker's last reply and its exit status. Cancelling the call kills the worker."""
        replies = bytearray()
        async with await anyio.open_process(_WORKER, cwd=self.scope.root, stderr=None) as worker:
            assert worker.stdin and worker.stdout
            with suppress(anyio.EndOfStream, anyio.BrokenResourceError):
                await worker.stdin.send(json.dumps(request).encode())
                await worker.stdin.aclose()
                # Not to the pipe's end: a child that the suite forked may hold it open.
                while not replies.endswith(b"\n"):
                    with anyio.move_on_after(HEARTBEAT_SECONDS) as waiting:
                        replies += await worker.stdout.receive(_READ_BYTES)
                    if waiting.cancelled_caught:
                        await progress.send()
                    await self._take_notices(replies, progress)
            return replies, await worker.wait()

    async def _take_notices(self, replies: bytearray, progress: _Progress) -> None:
        """Take a run's notices off the front of `replies`. However the run ends, it has spent."""
        while replies.startswith((SPENDING, PROGRESS)) and (end := replies.find(b"\n") + 1):
            kind, value = replies[:1], json.loads(replies[1:end])
            del replies[:end]
            if kind == PROGRESS:
                await progress.advance(*value)
            elif self._calls_left is not None:
                self._calls_left -= value
