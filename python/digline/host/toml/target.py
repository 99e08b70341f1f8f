"""`[target]`: an HTTP endpoint, or a provider's model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from digline import targets
from digline.host.toml.tables import JSON_TABLE, Folder, Table, refuse_keys, split_type
from digline.keys import NUMBER, STRING, Kind, check_keys, is_string

if TYPE_CHECKING:
    from digline.run import Target

_HEADERS = Kind("a table of strings", dict, items=is_string)
_HTTP_KEYS = {
    "url": STRING,
    "output_path": STRING,
    "body": JSON_TABLE,
    "cost_path": STRING,
    "latency_from_response": STRING,
    "config_path": STRING,
    "expect_config": JSON_TABLE,
    "tools_path": STRING,
    "tool_calls_path": STRING,
    "usage_path": STRING,
    "headers": _HEADERS,
    "headers_from_env": _HEADERS,
    "timeout": NUMBER,
}
_NOT_FOR_HTTP = {
    "api_key": "a suite is committed, so name an environment variable in `headers_from_env`",
    "request": "write the request as [target.body]",
    "pricing": "an endpoint reports its own cost, at `cost_path`",
}
_NOT_FOR_A_PROVIDER = {
    "api_key": "a suite is committed, so set the provider's own environment variable",
}


def build_target(table: Table, folder: Folder) -> Target:
    """The target that `table` declares. Nothing is called."""
    name, keys = split_type(table, ("http", "provider"))
    if name == "provider":
        from digline.host.toml.providers import build_provider_target

        refuse_keys(keys, _NOT_FOR_A_PROVIDER)
        return build_provider_target(keys, folder)
    refuse_keys(keys, _NOT_FOR_HTTP)
    check_keys(keys, _HTTP_KEYS, ("url", "output_path", "body"))
    return targets.HttpTarget(**keys)
