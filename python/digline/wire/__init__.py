"""What scripts read: exit codes, and the JSON that `--json` and the MCP server share."""

from digline._startup import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
