"""The target and the judges of a built-in provider, which adds a `Chat` that speaks its API."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from digline.errors import RefusedError
from digline.targets.judge import JudgeBase
from digline.targets.model import ModelCaller, checked_max_tokens
from digline.targets.pricing import ModelPrice, Pricing
from digline.targets.provider import ProviderTarget
from digline.targets.retries import CallFailure, Retries
from digline.text import masked

if TYPE_CHECKING:
    from digline.core.run import ConfigValue
    from digline.targets.completion import Completion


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


class Chat(ABC):
    """A provider's API, through the SDK's client: the one given, or one made at first use."""

    package: ClassVar[str]
    """The SDK, as pip and Python both name it."""

    failure: ClassVar[type[Exception]] = RuntimeError
    """Raised in place of an error whose text had to be completed, censored or cut."""

    wants_json = True
    """Whether to send the option, JSON mode or a prefill, that steers the model towards JSON."""

    aid_words: tuple[str, ...] = ()
    """Words by which to know an error that refuses that option."""

    def __init__(self, client: Any) -> None:
        self.given_client = client
        self._clients: dict[float, Any] = {}
        self._retries = Retries()

    @abstractmethod
    def _connect(self, sdk: Any, timeout: float) -> Any:
        """A client that makes one timed attempt. Refuses if it has no credentials."""

    @abstractmethod
    def _ask(self, client: Any, question: Question) -> "Completion": ...

    @abstractmethod
    def secrets(self) -> tuple[str, ...]:
        """The credentials that this chat may send."""

    def settings(self) -> "dict[str, ConfigValue]":
        """What a run records of this chat's options."""
        return {}

    def _failure_of(self, error: BaseException) -> CallFailure:
        from digline.targets.transport import failure_of

        return failure_of(error)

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
        """One call, with its retries. No error that it raises holds a credential."""
        from digline.run.engine.billing import call_timeout

        try:
            if self.given_client is not None:
                # It keeps its own retries and time limits; the run enforces --timeout from outside.
                return self._ask(self.given_client, question)
            client = self.client(call_timeout())
            return self._retries.call(lambda: self._ask(client, question), self._failure_of)
        except Exception as error:
            said = self.censor(_in_full(error))[:_LONGEST_MESSAGE]
            if said == str(error):
                raise
            raise self.failure(f"{type(error).__name__}: {said}") from None

    def censor(self, text: str) -> str:
        return masked(text, self.secrets())


def _in_full(error: Exception) -> str:
    """The SDKs say only "Connection error.", and drop the status or the body of an odd reply."""
    said, body = str(error), getattr(error, "body", None)
    if status := getattr(error, "status_code", None):
        code = f"Error code: {status}"
        if said == code and body:
            return f"{code} - {body}"
        return said if str(status) in said else f"{code} - {said}"
    if said == "Connection error." and error.__cause__:
        return f"{said} {error.__cause__}"
    return said


def create_with(create: Callable[..., Any], fields: dict[str, Any]) -> Any:
    """Call an SDK's `create`. Fields that it has no parameter for go in its `extra_body`."""
    import inspect

    parameters = inspect.signature(create).parameters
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
        # A fake client often answers from a script, which threads would deal out in any order.
        home = type(chat.given_client).__module__.partition(".")[0]
        if chat.given_client is not None and home not in ("anthropic", "botocore", "openai"):
            self.concurrent = False

    def _chat(self, prompt: str, system: str | None) -> "Completion":
        price = self.pricing.per_model.get(self.model)
        return self.chat.ask(
            Question(self.model, prompt, system, self.max_tokens, self.temperature, price)
        )

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        sampling = {"max_tokens": self.max_tokens, "temperature": self.temperature}
        return super()._recorded_settings() | sampling | self.chat.settings()

    def _preflight_obstacles(self) -> list[str]:
        obstacles = super()._preflight_obstacles()
        try:
            self.chat.client()
        except Exception as error:  # Each SDK has its own errors for settings that it cannot use.
            obstacles.append(self.chat.censor(str(error)))
        return obstacles


class SdkTarget(SdkCaller, ProviderTarget):
    """A prompt file put to a model through a `Chat`."""

    def __init__(
        self,
        chat: Chat,
        prompt_file: str | Path,
        model: str,
        max_tokens: int,
        system: str | None,
        system_file: str | Path | None,
        temperature: float | None,
        pricing: Pricing,
    ) -> None:
        ProviderTarget.__init__(
            self, prompt_file, model, pricing=pricing, system=system, system_file=system_file
        )
        self.max_tokens = checked_max_tokens(max_tokens)
        self.temperature = temperature
        self._use(chat)

    def _complete(self, prompt: str, system: str | None) -> "Completion":
        return self._chat(prompt, system)


JUDGE_MAX_TOKENS = 400


class SdkJudge(SdkCaller, JudgeBase):
    """A judge that asks through a `Chat`, and does without an aid to JSON that the model lacks."""

    def __init__(
        self, chat: Chat, model: str, max_tokens: int, temperature: float | None, pricing: Pricing
    ) -> None:
        JudgeBase.__init__(
            self, model, max_tokens=max_tokens, pricing=pricing, temperature=temperature
        )
        self._use(chat)

    def _complete(self, system: str, prompt: str) -> "Completion":
        aided = self.chat.wants_json
        try:
            return self._chat(prompt, system)
        except Exception as error:
            if not aided or not any(word in str(error).lower() for word in self.chat.aid_words):
                raise
        # The system prompt asks for JSON anyway, and the verdict is read leniently.
        self.chat.wants_json = False
        return self._chat(prompt, system)
