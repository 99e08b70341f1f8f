"""`HttpTarget`: an application behind a URL, its request body and the settings that it reports."""

import json
import math
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from digline.errors import Refusal, RefusedError
from digline.run.case import Case
from digline.targets import retries
from digline.targets.http.client import Endpoint
from digline.targets.model import endpoint_host, missing_values, refuse, sent
from digline.targets.retries import Retries, updating
from digline.targets.template import (
    DOUBLE_PLACEHOLDER,
    PLACEHOLDER,
    fill,
    missing_from,
    placeholders,
    plain_container,
    unfillable,
    variable_names,
)

if TYPE_CHECKING:
    from digline.core.output import ChatTemplate
    from digline.core.run import ConfigValue
    from digline.run.case import Response


_WHOLE = ("case.id", "case.expected", "case.context")
_KEYED = ("case.vars.", "case.metadata.")
_GRAPHQL = r"\{\s*\w+\s*[({]"


class BodyTemplate:
    """A body whose references and placeholders, at any depth, are replaced for each case."""

    def __init__(self, body: Mapping[str, object]) -> None:
        if not isinstance(body, Mapping):
            raise RefusedError(f"body must be a mapping, not a {type(body).__name__}")
        self._body = body
        self._keyed: dict[str, list[str]] = {}
        self._texts: list[str] = []
        self._patterns: dict[str, str] = {}
        _substitute(body, self._declare)

    def problems(self, cases: Sequence[Case], names: set[str]) -> list[str]:
        """Why the body cannot be filled for these cases, whose variables have these names."""
        needed = names & {n for text in self._patterns.items() for n in placeholders(*text)}

        def missing(case: Case) -> list[str]:
            return self._missing(case) + [f"{{{n}}}" for n in missing_from(case.vars, needed)]

        problems = [each for text in self._texts for each in unfillable(text, names, "body")]
        return problems + missing_values(cases, missing)

    def fill(self, case: Case) -> object:
        """The body for this case. A reference's value keeps its type; a placeholder's is text."""
        if missing := self._missing(case):
            raise ValueError(f"case {case.id!r} has no value for {', '.join(missing)}")
        return _substitute(self._body, lambda text: self._value(text, case))

    def _missing(self, case: Case) -> list[str]:
        keyed = self._keyed.items()
        return [reference for reference, (field, key) in keyed if key not in getattr(case, field)]

    def _declare(self, text: str) -> None:
        if not text.startswith("case."):
            self._texts.append(text)
            if "{" in text:  # In GraphQL, `{ id }` selects a field.
                graphql = re.search(_GRAPHQL, text)
                self._patterns[text] = DOUBLE_PLACEHOLDER if graphql else PLACEHOLDER
        elif text.startswith(_KEYED) and text not in _KEYED:
            self._keyed[text] = text.split(".", 2)[1:]
        elif text not in _WHOLE:
            known = ", ".join((*_WHOLE, *(f"{prefix}<key>" for prefix in _KEYED)))
            raise RefusedError(f"body refers to {text!r}, which is none of {known}")

    def _value(self, text: str, case: Case) -> object:
        if pattern := self._patterns.get(text):
            return fill(text, case.vars, f"body, case {case.id!r}", pattern)
        if not text.startswith("case."):
            return text
        if text in _WHOLE:
            return getattr(case, text.removeprefix("case."))
        field, key = self._keyed[text]
        return getattr(case, field)[key]


def _substitute(value: object, replace: Callable[[str], object]) -> object:
    if isinstance(value, str):
        return replace(value)
    if isinstance(value, Mapping):
        return {key: _substitute(item, replace) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_substitute(item, replace) for item in value]
    return value


CONTRACT_FIELDS = frozenset(
    {"provider", "model", "base_url", "region", "response_format", "json_mode"}
    | {"max_tokens", "temperature", "top_p", "top_k", "seed"}
)
"""The settings that an application may report at an `HttpTarget`'s `config_path`."""


class ReportedConfig:
    """Holds a run to the first configuration that is reported and is as `expected`."""

    def __init__(self, expected: "Mapping[str, ConfigValue] | None") -> None:
        self.values: dict[str, ConfigValue] = {}
        self._expected = {} if expected is None else _expectation(expected)

    def see(self, found: object) -> None:
        """Raise `ValueError` for a configuration that is malformed, unexpected or a change."""
        from digline.run.engine.protocols import merge_observed

        reported = _clean(found)
        for key in ("provider", "model"):
            if not isinstance(reported.get(key), str) or not reported[key]:
                raise ValueError(f"{key} must be a non-empty string")
        if differences := [
            f"{key} is {reported.get(key)!r}, but expect_config has {value!r}"
            for key, value in sorted(self._expected.items())
            if reported.get(key) != value
        ]:
            raise ValueError("; ".join(differences))
        # A setting that comes or goes is a change too.
        unset: dict[str, ConfigValue] = dict.fromkeys(CONTRACT_FIELDS)
        with updating:
            self.values = sent(
                **merge_observed(self.values and unset | self.values, unset | reported)
            )


def _expectation(expected: "Mapping[str, ConfigValue]") -> "dict[str, ConfigValue]":
    try:
        values = _clean(expected)
    except ValueError as error:
        raise RefusedError(f"expect_config: {error}") from None
    if not expected:
        raise RefusedError("expect_config is empty: name a setting, or leave it out")
    if blank := [key for key in expected if values.get(key, "") == ""]:
        raise RefusedError(f"expect_config has no value for {', '.join(blank)}")
    return values


def _clean(found: object) -> "dict[str, ConfigValue]":
    if not isinstance(found, Mapping):
        raise ValueError("an object is needed")
    values = {key: value for key, value in found.items() if value is not None}
    for key, value in found.items():
        if key not in CONTRACT_FIELDS:
            raise ValueError(f"{key!r} is none of {', '.join(sorted(CONTRACT_FIELDS))}")
        if not isinstance(value, str | int | float | None):
            raise ValueError(f"{key} must be a string, a number or a boolean")
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"{key} must be finite")
    if "base_url" in values and (host := endpoint_host(str(values.pop("base_url")))):
        values["base_url"] = host
    return values


class HttpTarget:
    """A target that POSTs each case to `url` as JSON, and reads the answer from the reply.

    **The request** is `json.dumps(payload, sort_keys=True)`, which is also the input that judges
    see.

    - `body` is the payload. At any depth, the strings `case.id`, `case.expected`, `case.context`,
      `case.vars.<key>` and `case.metadata.<key>` are replaced by those values, types kept. All that
      follows the second dot is one key. In any other string, `{name}` and `{{ name }}` become the
      text of that variable; in GraphQL, only the second does.
    - `request`, in place of `body`, is a function from a case to the payload. Several threads call
      it, unless `--jobs` is 1.
    - `headers` are sent as written. `Content-Type` is `application/json` unless you set it.
    - `headers_from_env` maps a header to the environment variable that holds its whole value,
      `Bearer ` included. Only commands that call the target read it.
    - `timeout` is the seconds that a whole attempt may take, or None. `--timeout` overrides it.

    Before the first case, one `HEAD` without your headers checks that something listens; any status
    will do. Cookies are not kept. A 307 or 308 to the same origin is followed, and any other
    redirect errors the case. `HTTPS_PROXY`, `NO_PROXY` and `SSL_CERT_FILE` apply.

    **The reply** is UTF-8 JSON, plain text or a stream, of 64 MiB at most. A path is keys and array
    positions joined by dots. An error status, a missing path or a wrong type errors the case.

    - `output_path` holds a string, an object, or an array of messages or content blocks.
      The text of a model's reply that says why it ended is read as a provider's is. `""` is the
      whole reply: its text or its JSON or, if it is a model's reply or has an agent's `messages`,
      the answer with its usage and steps. One reply that asks for no tool has steps only if the
      request offered `tools`, since it may otherwise be the last message of an agent.
    - `cost_path` holds USD, and `latency_from_response` milliseconds that replace the measured
      time.
    - `usage_path` holds an SDK's usage, or `input_tokens` and `output_tokens` and optionally
      `cache_read_tokens`, `cache_write_tokens` and `thinking_tokens`.
    - `tools_path` holds an array of names, each of which may be null.
    - `tool_calls_path` holds an SDK's calls, content blocks or messages, or an array of objects.
      Each has `tool` (a name or null) and `status` (`success`, `error` or `not_reported`), and
      optionally `arguments`, and `result` or `result_absence` (`not_reported` or `not_recorded`).
    - `steps_path` holds an array of messages or of steps. These three paths must name the same
      tools.
    - `context_path` holds passages: strings, or objects with `text`, `content` or `page_content`.
    - `config_path` holds an object with `provider`, `model` and any other of `CONTRACT_FIELDS`. The
      first is the run's, with `base_url` cut to its host and port. A reply that differs from it, or
      from an entry of `expect_config`, errors its case.

    **A stream** is server-sent events or JSON Lines. One that is cut, or has an error event, errors
    the case. That of OpenAI's, Anthropic's or Bedrock's API is put together as the unstreamed
    reply, and must hold only one. In any other, each path is looked for in each event:

    - Lists, and text at `output_path`, are joined in order. Of any other value the last one counts.
      With the path `""`, each event's data is a piece of text.
    - Of a text that grows word by word, the last piece is taken. Other pieces that repeat the
      earlier ones, such as `1` and `10`, could be deltas or all that was sent so far, and error the
      case. `stream_pieces` maps a path to `"delta"`, to join them, or to `"cumulative"`.
    - Events are named by `event:` or by a `type` in their data, and `token.text` is `text` in those
      named `token`. Without a name in the path, events of reasoning, tools, sources and progress
      are no part of the output.
    - The end is `[DONE]`, `"done": true`, or an event named `done`, `end`, `finish` or `complete`.
      `stream_end` gives another name or data, or `"EOF"` if there is none. A cut between two events
      is then seen only if HTTP reports it.

    **Messages** name the URL by its host and port alone. Where a server's error quotes them, API
    keys, the URL's user and password, query values named like `key` or `token`, and header values
    other than `Accept*`, `Content-*` and `User-Agent` become `***`. A value under six characters is
    masked only if its name marks it as a secret.
    """

    concurrent = True
    is_behind_a_url = True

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
        steps_path: str | None = None,
        context_path: str | None = None,
        usage_path: str | None = None,
        stream_end: str | None = None,
        stream_pieces: Mapping[str, str] | None = None,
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
        joined = (output_path, tools_path, tool_calls_path, steps_path, context_path)
        if not isinstance(stream_pieces or {}, Mapping) or not all(
            path in joined and how in ("delta", "cumulative")
            for path, how in (stream_pieces or {}).items()
        ):
            raise RefusedError(
                'stream_pieces must map paths of this target to "delta" or "cumulative", as in '
                f"{json.dumps({output_path: 'delta'})}, not {stream_pieces!r}"
            )
        self._build = build
        self._endpoint = Endpoint(url, headers or {}, headers_from_env or {})
        self._reported = ReportedConfig(expect_config)
        self._retries = Retries("target", application=True)
        self._observed_template: ChatTemplate | None = None
        self.url = url
        self.output_path = output_path
        self.cost_path = cost_path
        self.latency_from_response = latency_from_response
        self.config_path = config_path
        self.tools_path = tools_path
        self.tool_calls_path = tool_calls_path
        self.steps_path = steps_path
        self.context_path = context_path
        self.usage_path = usage_path
        self.stream_end = stream_end
        self.stream_pieces = dict(stream_pieces or {})
        self.timeout = timeout

    def __call__(self, case: Case) -> "Response":
        sys.audit("digline.http_request")  # so that a run knows, though a function wraps this
        body = json.dumps(self._build(case), sort_keys=True, default=plain_container)
        try:
            return self._retries.call(lambda: self._attempt(body, case))
        except TimeoutError as error:
            raise self._endpoint.no_reply(error) from None

    def _attempt(self, body: str, case: Case) -> "Response":
        from digline.core.inputs import passages
        from digline.run.case import Response
        from digline.run.engine.billing import Call, call_timeout, current_ledger
        from digline.targets.http.body import read_reply
        from digline.targets.http.reply import cost, metadata_of, number, usage

        received = self._endpoint.post(body, call_timeout() or self.timeout)
        measured, billed = retries.latency_ms(), Call(None, None)
        try:
            reply = read_reply(
                received,
                self._endpoint.host,
                self.stream_end,
                self.stream_pieces,
                not self.output_path,
            )
            billed = reply.billed(self.usage_path, self.cost_path)
        finally:
            if self.cost_path is not None:  # Otherwise only the response has a cost to bill.
                current_ledger.get().bill_reply("target", billed)
        reported = reply.read(self.latency_from_response, number)
        answer = reply.answer(self.output_path, case.vars, self._chat_template())
        paths = (self.tools_path, self.tool_calls_path, self.steps_path)
        response = Response(
            answer.output,
            body,
            reply.read(self.cost_path, cost),
            measured if reported is None else reported,
            reply.read(self.usage_path, usage) or answer.usage,
            reply.trajectory(paths, case.vars) or metadata_of(answer, body),
            context=None
            if self.context_path is None
            else reply.at(self.context_path, passages, "list"),
        )
        reply.read(self.config_path, self._reported.see)
        return response

    def _chat_template(self) -> "ChatTemplate":
        from digline.core.output import ChatTemplate

        with updating:
            self._observed_template = self._observed_template or ChatTemplate()
            return self._observed_template

    def preflight(self, cases: Sequence[Case]) -> None:
        """Refuse a URL at which nothing listens, and a request that cannot be filled."""
        names = variable_names({name for case in cases for name in case.vars})
        problems = self._endpoint.problems(self.timeout)
        problems += [
            f"{{{name}}} in the url or a header would be sent as written: only body is filled"
            for text in self._endpoint.texts()
            for name in sorted(placeholders(text) & names)
        ]
        problems += self._template.problems(cases, names) if self._template else []
        refuse(Refusal(f"{type(self).__name__}(", self._endpoint.address, ")"), problems)

    @property
    def config(self) -> "Mapping[str, ConfigValue]":
        """The configuration that the application reported. Empty until it has."""
        return dict(self._reported.values)

    @property
    def priced(self) -> bool:
        """Whether every call will report its cost."""
        return self.cost_path is not None

    @property
    def never_reports(self) -> dict[str, str]:
        """What checks may need and no response will have, each with the way to get it."""
        # The whole reply may turn out to be a model's or an agent's, which has its steps.
        steps = self.steps_path if self.output_path else ""
        calls = steps if self.tool_calls_path is None else self.tool_calls_path
        paths = {
            "cost_usd": ("cost_path", self.cost_path),
            "steps": ("steps_path", steps),
            "tool_calls": (
                "tool_calls_path",
                calls if self.tools_path is None else self.tools_path,
            ),
            "arguments": ("tool_calls_path", calls),
            "context": ("context_path", self.context_path),
        }
        return {
            need: f"the target reports none. Set its `{name}`"
            for need, (name, path) in paths.items()
            if path is None
        }

    def seed_observed(self, values: "Mapping[str, ConfigValue]") -> None:
        """Hold the rest of an interrupted run to the `config` that it recorded."""
        self._reported.values = dict(values)

    def secrets(self) -> tuple[str, ...]:
        """The credentials that must be kept out of whatever is stored or shown."""
        return self._endpoint.secrets()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._endpoint.host})"
