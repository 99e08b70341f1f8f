"""The MCP tools and their schemas. Their docstrings are the descriptions that an agent reads."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, ToolAnnotations
from pydantic import Field

from digline import __version__
from digline.errors import only_in_1x
from digline_mcp.dispatch import Dispatcher

_ROWS = 200
_CASES = 50
_ONLY_IN_1X = ("where", "suggest", "record_status", "record_listing", "record_compare")

_INSTRUCTIONS = """\
digline says whether an LLM application got worse than the baseline that a person approved.
You read results, try cases, run suites and recommend. Only a person promotes a baseline, \
registers a disposition or migrates the store: there is no tool for these, so give the command \
and leave it to them.
Repeat any `note` to the user. A result with `omitted` is only a part: say so."""

Result: TypeAlias = Annotated[CallToolResult, dict[str, Any]]
SuitePath: TypeAlias = Annotated[
    str, Field(description="The suite's file, from the root: suite.py, suite.py:name or suite.toml")
]
Key: TypeAlias = Annotated[str, Field(description="A run's key, or `latest`")]
AnyKey: TypeAlias = Annotated[str, Field(description="A run's or a trial's key, or `latest`")]
Acknowledged: TypeAlias = Annotated[
    int | None, Field(description="The planned calls to the target, less re-asks. It may be 0")
]
ForBaseline: TypeAlias = Annotated[
    bool, Field(description="Take five samples a case, for a person to promote")
]
Limit: TypeAlias = Annotated[
    int | None,
    Field(ge=0, description="The most rows to give, if they fit; null for all. See `omitted`"),
]
Offset: TypeAlias = Annotated[
    int, Field(ge=0, description="The rows to skip. Name the run by its key, as `latest` moves")
]
ChangedOnly: TypeAlias = Annotated[bool, Field(description="Leave out the unchanged rows")]
FailingOnly: TypeAlias = Annotated[
    bool, Field(description="Give only the cases that fail, errored or are suspended")
]
When: TypeAlias = Annotated[
    str | None, Field(description="Inclusive: 2026-03-02, or 2026-03-02T09:00:00+01:00")
]


class _Tools:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._call = dispatcher.call
        self._spend = dispatcher.spend

    async def list_runs(self, suite: SuitePath, limit: Limit = _ROWS, offset: Offset = 0) -> Result:
        """List the suite's stored runs, newest first, with the baseline's key.

        Repeat any `note` and `advice` to the user: they tell of files that were not read. A person
        migrates the store.
        """
        return await self._call("list_runs", suite, limit=limit, offset=offset)

    async def get_run(
        self,
        suite: SuitePath,
        run: AnyKey = "latest",
        failing_only: FailingOnly = False,
        limit: Limit = _CASES,
        offset: Offset = 0,
    ) -> Result:
        """Give one run's scores, case by case. If they do not all fit, failing cases come first.

        Reasons, answers and variables are never given. A failing check is not a regression:
        `compare` decides that. Repeat any `note` to the user.
        """
        return await self._call(
            "get_run", suite, key=run, only_notable=failing_only, limit=limit, offset=offset
        )

    async def get_baseline(
        self,
        suite: SuitePath,
        failing_only: FailingOnly = False,
        limit: Limit = _CASES,
        offset: Offset = 0,
    ) -> Result:
        """Give the approved baseline, in the shape of `get_run`. Only a person promotes one."""
        return await self._call(
            "get_baseline", suite, only_notable=failing_only, limit=limit, offset=offset
        )

    async def compare(
        self,
        suite: SuitePath,
        run: Key = "latest",
        changed_only: ChangedOnly = False,
        limit: Limit = _ROWS,
        offset: Offset = 0,
    ) -> Result:
        """Say whether a run is worse than the baseline. This is the gate, and it costs nothing.

        `exit_code` decides: 0 is compared and not worse, 1 is worse or against a person's review,
        2 is no answer. Noise has been allowed for already, so it never excuses a 1. Several cases
        that flip together are to be investigated, not retried. The verdict and `counts` cover every
        row; if `deltas` cannot, it starts with the worst. Repeat any `note` to the user. You
        recommend; a person promotes the run or registers a disposition. A `stale` run is older than
        the code or the cases: make another, with `run`. A trial is refused.
        """
        return await self._call(
            "compare", suite, key=run, only_notable=changed_only, limit=limit, offset=offset
        )

    async def diff(
        self,
        suite: SuitePath,
        run1: Key,
        run2: Key,
        changed_only: ChangedOnly = False,
        limit: Limit = _ROWS,
        offset: Offset = 0,
    ) -> Result:
        """Put two runs side by side, `run1` on the left. If cut, the widest gaps come first.

        A diff is no verdict: neither side is approved, so never report it as a pass or as a
        regression. Call a side better on a check only where its item of `means` favours it:
        single `checks` also differ by noise. Repeat the `note` of either run to the user.
        """
        window: dict[str, Any] = {"only_notable": changed_only, "limit": limit, "offset": offset}
        return await self._call("diff", suite, first=run1, second=run2, **window)

    async def explain(
        self, suite: SuitePath, run: AnyKey = "latest", limit: Limit = _ROWS, offset: Offset = 0
    ) -> Result:
        """List the facts behind a result: tallies, settings, then each check that moved.

        `exit_code` is that of `compare`, and decides. With no baseline the run is read alone, and
        0 means only that it could be judged. A trial's is not the gate's. Repeat any `note` to the
        user.
        """
        return await self._call("explain", suite, key=run, limit=limit, offset=offset)

    async def log(
        self,
        suite: SuitePath,
        since: When = None,
        until: When = None,
        limit: Limit = _ROWS,
        offset: Offset = 0,
    ) -> Result:
        """Show which model answered over time, how aggregates spread, and what people decided.

        It is history, not a verdict. Only a person registers a disposition. Repeat any `note`.
        If `register` is cut, it starts with the newest decision.
        """
        return await self._call("log", suite, since=since, until=until, limit=limit, offset=offset)

    async def run(
        self,
        suite: SuitePath,
        context: Context[Any, Any],
        acknowledge_calls: Acknowledged = None,
        changed: Annotated[
            bool, Field(description="Pay only for the cases whose earlier results no longer hold")
        ] = False,
        for_baseline: ForBaseline = False,
        fail_fast: Annotated[bool, Field(description="Stop once the gate is red")] = False,
        accepting_baseline_schema: Annotated[
            int | None,
            Field(description="Run although the baseline is at this schema, which cannot be read"),
        ] = None,
    ) -> Result:
        """Put every case to the application and store the run. This spends the user's money.

        Call it first without `acknowledge_calls`: nothing is spent, and the error gives the plan.
        State that cost to the user, then call again with the number. Fix the number of re-runs
        before the first, and never run until the result is green. A run is no verdict: give its
        `key` to `compare`. Prefer `changed`, unless the question is whether the model has drifted.
        """
        flags: dict[str, Any] = {"changed": changed, "for_baseline": for_baseline}
        flags |= {"fail_fast": fail_fast, "accepting_baseline_schema": accepting_baseline_schema}
        report = context.report_progress
        return await self._spend("run", suite, report, acknowledged=acknowledge_calls, **flags)

    async def try_cases(
        self,
        suite: SuitePath,
        context: Context[Any, Any],
        cases: Annotated[Sequence[str], Field(description="Case ids, or shell patterns")] = (),
        groups: Annotated[Sequence[str], Field(description="Groups, or shell patterns")] = (),
        worse: Annotated[
            bool, Field(description="The cases that regressed or errored in the latest run")
        ] = False,
        sample: Annotated[
            int | None, Field(ge=1, description="So many at random, the same each time")
        ] = None,
        acknowledge_calls: Acknowledged = None,
        for_baseline: ForBaseline = False,
    ) -> Result:
        """Put some cases to the application, to try an edit. This spends the user's money.

        A trial is not the gate: never report it as a pass, and finish with `run` and `compare`.
        Choose by `cases`, `groups`, `worse` or `sample`. Call it first without `acknowledge_calls`:
        nothing is spent, and the error gives the plan. State that cost to the user, then call again
        with the number. `exit_code` is 1 if a case got worse, 2 if one could not be judged, else 0.
        Reasons and answers are never given. Never try a case until it passes. If rows are omitted,
        give its `key` to `get_run` or `explain`: another trial would be paid for again.
        """
        chosen = {"cases": cases, "groups": groups, "worse": worse, "sample": sample}
        chosen["for_baseline"] = for_baseline
        report = context.report_progress
        return await self._spend(
            "try_cases", suite, report, acknowledged=acknowledge_calls, limit=_ROWS, **chosen
        )


class _StrictServer(MCPServer):
    """The SDK ignores an unknown argument, so `compare(key=...)` would answer for `latest`."""

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        if name in _ONLY_IN_1X:
            raise ToolError(str(only_in_1x(f"the tool `{name}`", "use `list_runs` or `explain`")))
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(arguments.keys() - known)):
                raise ToolError(f"`{name}` has no argument {unknown[0]!r}: use {', '.join(known)}")
        return await super().call_tool(name, arguments, context)


def make_server(dispatcher: Dispatcher) -> MCPServer:
    """A server with these tools and no other."""
    allowed = ", ".join(dispatcher.scope.allowed)
    instructions = _INSTRUCTIONS + (f"\nThe suites: {allowed}." if allowed else "")
    server = _StrictServer(
        "digline", instructions=instructions, version=__version__, log_level="WARNING"
    )

    def add(tool: Callable[..., Any], name: str | None = None, **hints: bool) -> None:
        annotations = ToolAnnotations.model_validate(hints | {"destructive_hint": False})
        server.add_tool(tool, name, description=inspect.getdoc(tool), annotations=annotations)

    tools = _Tools(dispatcher)
    for reading in (
        *(tools.list_runs, tools.get_run, tools.get_baseline),
        *(tools.compare, tools.diff, tools.explain, tools.log),
    ):
        add(reading, read_only_hint=True, open_world_hint=False)
    for name, spending in (("run", tools.run), ("try", tools.try_cases)):
        add(spending, name, read_only_hint=False, idempotent_hint=False, open_world_hint=True)
    return server
