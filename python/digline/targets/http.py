"""An application behind a URL as the system under test."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from digline.errors import RefusedError
from digline.run.case import Case
from digline.targets import attempts
from digline.targets.http_body import BodyTemplate
from digline.targets.http_config import ReportedConfig
from digline.targets.http_endpoint import Endpoint
from digline.targets.preflight import lacking, refuse
from digline.targets.template import plain_container

if TYPE_CHECKING:
    from digline.core.settings import ConfigValue
    from digline.run.response import Response


class HttpTarget:
    """POSTs each case as JSON, and reads the answer from the JSON reply.

    The request is `body`, with its `case.…` references replaced, or what `request(case)` returns.
    Each path is keys and array positions joined by dots. `headers_from_env` maps a header to the
    environment variable that holds its value. `timeout` is the seconds that an attempt may take.
    """

    concurrent = True

    def __init__(
        self,
        url: str,
        *,
        request: Callable[[Case], Mapping[str, object]] | None = None,
        body: Mapping[str, object] | None = None,
        output_path: str,
        cost_path: str | None = None,
        latency_from_response: str | None = None,
        config_path: str | None = None,
        expect_config: "Mapping[str, ConfigValue] | None" = None,
        tools_path: str | None = None,
        tool_calls_path: str | None = None,
        usage_path: str | None = None,
        headers: Mapping[str, str] | None = None,
        headers_from_env: Mapping[str, str] | None = None,
        timeout: float | None = 30.0,
    ) -> None:
        self._template = None if body is None else BodyTemplate(body)
        build = self._template.fill if self._template else request
        if build is None or (request is not None and body is not None):
            raise RefusedError("an HttpTarget needs exactly one of `request` and `body`")
        if expect_config is not None and config_path is None:
            raise RefusedError("expect_config needs config_path, the place to find it in a reply")
        if timeout is not None and not 0 < timeout < math.inf:
            raise RefusedError(f"timeout must be a number of seconds above 0, not {timeout!r}")
        self._build = build
        self._endpoint = Endpoint(url, headers or {}, headers_from_env or {})
        self._reported = ReportedConfig(expect_config)
        self.url = url
        self.output_path = output_path
        self.cost_path = cost_path
        self.latency_from_response = latency_from_response
        self.config_path = config_path
        self.tools_path = tools_path
        self.tool_calls_path = tool_calls_path
        self.usage_path = usage_path
        self.timeout = timeout

    def __call__(self, case: Case) -> "Response":
        from digline.run.ledger import call_timeout
        from digline.run.response import Response
        from digline.targets.http_reply import Reply, cost, number, output, usage

        sent = json.dumps(self._build(case), sort_keys=True, default=plain_container)
        received = self._endpoint.post(sent, call_timeout() or self.timeout)
        measured = attempts.latency_ms()
        reply = Reply(received, self._endpoint.host)
        reported = reply.read(self.latency_from_response, number)
        response = Response(
            reply.at(self.output_path, output),
            sent,
            reply.read(self.cost_path, cost),
            measured if reported is None else reported,
            reply.read(self.usage_path, usage),
            reply.tool_metadata(self.tools_path, self.tool_calls_path),
        )
        reply.read(self.config_path, self._reported.see)
        return response

    def preflight(self, cases: Sequence[Case]) -> None:
        """Refuse a URL at which nothing listens, and cases that lack what the body refers to."""
        missing = lacking(cases, self._template.missing_for) if self._template else []
        refuse(repr(self), [*self._endpoint.obstacles(self.timeout), *missing])

    @property
    def config(self) -> "Mapping[str, ConfigValue]":
        """The configuration that the application reported. Empty until it has."""
        return dict(self._reported.values)

    @property
    def priced(self) -> bool:
        """Whether every call will report its cost."""
        return self.cost_path is not None

    def seed_observed(self, values: "Mapping[str, ConfigValue]") -> None:
        """Hold the rest of an interrupted run to the `config` that it recorded."""
        self._reported.values = dict(values)

    def secrets(self) -> tuple[str, ...]:
        """The credentials that must be kept out of whatever is stored or shown."""
        return self._endpoint.secrets()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._endpoint.host})"
