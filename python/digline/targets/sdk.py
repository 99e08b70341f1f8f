"""The target and the judges of a built-in provider, which adds a `Chat` that speaks its API."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from inspect import Parameter, ismethod, signature
from itertools import groupby
from json import JSONDecodeError
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from digline.errors import RefusedError
from digline.targets.judge import JudgeBase
from digline.targets.model import ModelCaller, checked_max_tokens
from digline.targets.pricing import ModelPrice, PriceList, Pricing
from digline.targets.provider import ProviderTarget, Transcript
from digline.text import masked

if TYPE_CHECKING:
    from digline.core.messages import Turn
    from digline.core.replies import Completion
    from digline.core.run import ConfigValue
    from digline.core.usage import Usage


DEFAULT_TIMEOUT = 600.0
_LONGEST_MESSAGE = 1000

_connecting = threading.Lock()


class Question(NamedTuple):
    """One call, in no provider's terms."""

    model: str
    prompt: str
    system: str | None
    max_tokens: int
    temperature: float | None
    price: ModelPrice | None

    def turns(self) -> "Sequence[Turn]":
        """The conversation that the prompt stands for, or else the prompt as the user's turn."""
        from digline.core.messages import Turn

        prompt = self.prompt
        return prompt.turns if isinstance(prompt, Transcript) else [Turn("user", self.prompt)]

    def dialogue(self) -> tuple[str | None, list[tuple[str, str]]]:
        """All the instructions, and the user's and the assistant's texts in alternation.

        It is for an API that takes calls and results only beside definitions of their tools.
        """
        turns = self.turns()
        instructions = [turn.text for turn in turns if turn.role == "system"]
        system = "\n\n".join(filter(None, [self.system, *instructions])) or self.system
        said = [
            ("user", f"[tool result: {t.text}]") if t.role == "tool" else (t.role, t.shown())
            for t in turns
            if t.role != "system"
        ]
        merged = groupby(said, key=lambda turn: turn[0])
        return system, [(role, "\n\n".join(text for _, text in same)) for role, same in merged]


class Chat(ABC):
    """A provider's API, through the SDK's client: the one given, or one made at first use."""

    package: ClassVar[str]
    """The SDK, as pip and Python both name it."""

    prices: ClassVar[PriceList]

    failure: ClassVar[type[Exception]] = RuntimeError
    """Raised in place of an error whose text had to be completed, censored or cut."""

    wants_json = True
    """Whether to send the option, JSON mode or a prefill, that steers the model towards JSON."""

    json_option_words: tuple[str, ...] = ()
    """Words by which to know an error that refuses that option."""

    json_optional = False
    """Whether to go on without that option after such an error."""

    def __init__(self, client: Any) -> None:
        self.given_client = client
        self._clients: dict[float, Any] = {}

    @abstractmethod
    def _connect(self, sdk: Any, timeout: float) -> Any:
        """A client that makes one timed attempt. Refuses if it has no credentials."""

    @abstractmethod
    def _request(self, question: Question) -> dict[str, Any]:
        """The arguments of the SDK's call."""

    @abstractmethod
    def _send(self, client: Any, request: dict[str, Any]) -> Any: ...

    @abstractmethod
    def _completion(self, reply: Any, usage: "Usage | None", request: Any) -> "Completion": ...

    @abstractmethod
    def secrets(self) -> tuple[str, ...]:
        """The credentials that this chat may send."""

    def settings(self) -> "dict[str, ConfigValue]":
        """What a run records of this chat's options."""
        return {}

    def _adapt(self, error: str) -> None:
        """Leave out of later requests whatever this lower-case error refuses and can be spared."""
        if self.json_optional and any(word in error for word in self.json_option_words):
            self.wants_json = False  # The system prompt asks for JSON anyway.

    def client(self, timeout: float | None = None) -> Any:
        if self.given_client is not None:
            return self.given_client
        timeout = timeout or DEFAULT_TIMEOUT
        with _connecting:
            if timeout not in self._clients:
                self._clients[timeout] = self._connect(self.sdk(), timeout)
            return self._clients[timeout]

    def sdk(self) -> Any:
        try:
            return import_module(self.package)
        except ImportError as error:
            raise RefusedError(f"{error}: install it with `pip install {self.package}`") from None

    def ask(self, question: Question) -> "Completion":
        """One attempt. No error that it raises holds a credential."""
        from digline.core.replies import UnusableReply, usage_in

        try:
            request, reply = self._exchange(question)
        except (JSONDecodeError, UnicodeDecodeError) as error:
            raise UnusableReply(f"the reply is not JSON: {error}") from None
        except Exception as error:
            said = self._message(error, question)
            if said == str(error):
                raise
            raise self.failure(f"{type(error).__name__}: {said}") from None
        # Without a rate of their own, writes to the cache are billed as the input that they are.
        has_write_rate = question.price and question.price.cache_write_per_mtok is not None
        usage = usage_in(reply, cache_writes=bool(has_write_rate))
        try:
            return self._completion(reply, usage, request)
        except Exception as error:
            status = getattr(error, "status_code", None)
            raise UnusableReply(self._message(error, question), status, usage) from None

    def _exchange(self, question: Question) -> tuple[dict[str, Any], Any]:
        from digline.run.engine.billing import call_timeout

        # A given client keeps its own time limits; the run enforces --timeout from outside.
        client = self.client(call_timeout() if self.given_client is None else None)
        while True:
            request = self._request(question)
            try:
                return request, self._send(client, request)
            except Exception as error:
                self._adapt(_in_full(error).lower())
                if self._request(question) == request:
                    raise

    def _message(self, error: Exception, question: Question) -> str:
        from digline.run.engine.failures import failure_of

        said = self.censor(_in_full(error))[:_LONGEST_MESSAGE]
        hint = self._hint(failure_of(error).status, question.model)
        return f"{said} ({hint})" if hint else said

    def _hint(self, status: int | None, model: str) -> str | None:
        """What may explain an error status, which the server's own message does not say."""
        day = self.prices.shutdown_date(model) if status == 404 else None
        return day and f"the shutdown date of {model} is {day}"

    def censor(self, text: str) -> str:
        return masked(text, self.secrets())


def _in_full(error: Exception) -> str:
    """The SDKs say only "Connection error.", and drop the status or the body of an odd reply."""
    said, body = str(error), getattr(error, "body", None)
    if (status := getattr(error, "status_code", None)) and hasattr(error, "response"):
        code = f"Error code: {status}"
        if said == code and body:
            return f"{code} - {body}"
        return said if str(status) in said else f"{code} - {said}"
    if said == "Connection error." and error.__cause__:
        return f"{said} {error.__cause__}"
    return said


def parameters_of(method: Callable[..., Any]) -> Mapping[str, Parameter]:
    """Remembered, since reading an SDK's long signature takes a fifth as long as the call."""
    return _parameters(method.__func__) if ismethod(method) else signature(method).parameters


@lru_cache(maxsize=16)
def _parameters(method: Callable[..., Any]) -> Mapping[str, Parameter]:
    return signature(method).parameters


def create_with(create: Callable[..., Any], fields: dict[str, Any]) -> Any:
    """Call an SDK's `create`. Fields that it has no parameter for go in its `extra_body`."""
    parameters = parameters_of(create)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return create(**fields)
    known = {name: value for name, value in fields.items() if name in parameters}
    if extra := {name: value for name, value in fields.items() if name not in parameters}:
        known["extra_body"] = {**known.get("extra_body", {}), **extra}
    return create(**known)


class SdkCaller(ModelCaller):
    """The part of a target or a judge that calls through a `Chat`."""

    concurrent = True
    chat: Chat
    max_tokens: int
    temperature: float | None

    def secrets(self) -> tuple[str, ...]:
        return self.chat.secrets()

    def _use(self, chat: Chat) -> None:
        self.chat = chat
        self._retries_calls = chat.given_client is None  # A given client has its own retries.
        # A fake client often answers from a script, which threads would deal out in any order.
        home = type(chat.given_client).__module__.partition(".")[0]
        if chat.given_client is not None and home not in ("anthropic", "botocore", "openai"):
            self.concurrent = False

    def _chat(self, prompt: str, system: str | None, limit: int) -> "Completion":
        price = self.pricing.per_model.get(self.model)
        return self.chat.ask(Question(self.model, prompt, system, limit, self.temperature, price))

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        sampling = {"max_tokens": self.max_tokens, "temperature": self.temperature}
        return super()._recorded_settings() | sampling | self.chat.settings()

    def _preflight_problems(self) -> list[str]:
        problems = super()._preflight_problems()
        try:
            self.chat.client()
        except Exception as error:  # Each SDK has its own errors for settings that it cannot use.
            problems.append(self.chat.censor(str(error)))
        return problems


class SdkTarget(SdkCaller, ProviderTarget):
    """A prompt file put to a model through a `Chat`."""

    def _use_chat(self, chat: Chat, max_tokens: int, temperature: float | None) -> None:
        self.max_tokens = checked_max_tokens(max_tokens)
        self.temperature = temperature
        self._use(chat)

    def _complete(self, prompt: str, system: str | None) -> "Completion":
        return self._chat(prompt, system, self.max_tokens)


JUDGE_MAX_TOKENS = 400
"""A judge's token limit by default, which runs record and which even a small context holds."""

THINKING_MAX_TOKENS = 8192
"""What that default is raised to once it has cut a reply short."""


class SdkJudge(SdkCaller, JudgeBase):
    """A judge that asks through a `Chat`, and does without JSON mode or a prefill if it must."""

    def __init__(
        self,
        chat: Chat,
        model: str,
        max_tokens: int | None,
        temperature: float | None,
        pricing: Pricing,
    ) -> None:
        limit = JUDGE_MAX_TOKENS if max_tokens is None else max_tokens
        JudgeBase.__init__(self, model, max_tokens=limit, pricing=pricing, temperature=temperature)
        self._limit_may_rise = max_tokens is None
        self._raised_limit = 0
        chat.json_optional = True
        self._use(chat)

    def _token_limit(self) -> int:
        return max(self.max_tokens, self._raised_limit)

    def _complete(self, system: str, prompt: str) -> "Completion":
        from digline.run.engine.failures import failure_of

        limit = self._token_limit()
        try:
            reply = self._chat(prompt, system, limit)
        except Exception as error:
            if limit == self.max_tokens or failure_of(error).status not in (400, 422):
                raise
            if not re.search("(?i)token|context", str(error)):
                raise
        else:
            if reply.finish == "length" and self._limit_may_rise:
                self._raised_limit = THINKING_MAX_TOKENS
            return reply
        self._raised_limit = 0  # This model cannot write so much.
        return self._chat(prompt, system, self.max_tokens)
