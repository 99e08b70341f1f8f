"""The installed `digline-mcp`, driven over stdio by the official SDK's client."""

import json
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from support.folder import SCRIPTS


class Agent:
    def __init__(self, portal, client, log):
        self.portal, self.client, self.log = portal, client, log

    def raw(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def ask(self, tool, suite="suite.py", **arguments):
        """A result, which must be the same as text and as structured content."""
        result = self.raw(tool, suite=suite, **arguments)
        [content] = result.content
        assert not result.is_error, content.text
        assert json.loads(content.text) == result.structured_content
        assert result.structured_content["output_version"] == 3
        return result.structured_content

    def refused(self, tool, suite="suite.py", **arguments):
        """The text of a tool error."""
        result = self.raw(tool, suite=suite, **arguments)
        [content] = result.content
        assert result.is_error and result.structured_content is None, content.text
        return content.text


@contextmanager
def serving(root, *flags, mode="auto"):
    """The server starts outside `root`, and its stderr is kept beside it."""
    log = root.with_name(f"{root.name}.log")
    server = StdioServerParameters(
        command=str(SCRIPTS / "digline-mcp"), args=["--root", str(root), *flags], cwd=root.parent
    )
    with log.open("w") as errors, start_blocking_portal() as portal:
        connecting = Client(stdio_client(server, errors), mode=mode, read_timeout_seconds=120)
        with portal.wrap_async_context_manager(connecting) as client:
            yield Agent(portal, client, log)
