"""Wraps an application's OpenAI, Anthropic or Bedrock client, so that a run sees its calls.

Production code imports this module, so it loads nothing else until a run makes a call.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from digline.targets.pricing import Pricing

__all__ = ["Episode", "attach", "episode", "wrap"]

Client = TypeVar("Client")

_OUR_ARGUMENTS = ("suite", "digline_vars")
_RESOURCES = ("chat", "completions", "responses", "messages", "beta")
_METHODS = ("create", "parse", "stream", "tool_runner")
# Where the models and agents of LangChain, pydantic-ai and instructor keep their SDK clients.
_HOLDERS = ("root_client", "root_async_client", "client", "_client", "_async_client", "model")

_instrumenting = threading.Lock()


def wrap(
    client: Client,
    app: str | None = None,
    tenant: str | Callable[..., str] | None = None,
    root: str | os.PathLike[str] | None = None,
    *,
    pricing: "Pricing | None" = None,
) -> Client:
    """Instruments an OpenAI, Anthropic or Bedrock runtime `client` in place, and returns it.

    `client` may also be a LangChain chat model, or a pydantic-ai model or agent. Copies that
    `with_options` makes afterwards are wrapped too. `pricing` has the prices of models that are not
    on the provider's list. Outside a run, calls pass through.

    These calls are read, whether sync or async, streamed or not:

    - Chat completions and Responses of OpenAI, Azure OpenAI or a compatible server, through
      `create`, `parse`, `stream` and raw responses.
    - Anthropic's messages and beta messages, on any cloud, through the same.
    - boto3's `converse`, `converse_stream`, `invoke_model` and its stream.

    The case's response gets a model step for each reply, in the order of the requests, and a tool
    step for each call in it, whose result a later request gives. Structured output that a library
    asks for through a tool is such a call, as pydantic-ai's `final_result` is. Usage, cost and
    latency are the sums over the calls, less embeddings. `--max-cost` is checked between answers.
    Unless the target has a `config`, the run's lists every provider, model and host that answered,
    with `source` set to `recorder`. A judge's calls are never the target's.

    The cost is unknown if the model has no price, the call is for an image or audio, a streamed
    chat completion has no usage, a stream is abandoned or a call times out. In the last two the
    steps are those that arrived, unless the provider could run tools itself. Both are unknown:

    - if the target makes no wrapped call, outside an `episode`;
    - if it also calls a model through a client of these SDKs that is not wrapped;
    - for every case in flight, if a call comes from a thread without a case, or from a task that
      outlives the case that started it;
    - if a reply is unreadable, made in the background, or still awaited when the target answers
      (the steps only if tools were offered);
    - if the application uses Assistants or a hosted agent.

    `app`, `tenant` and `root` are for code that is shared with digline 1.x, as are the arguments
    `suite=` and `digline_vars=` of a call, which are never sent. They have no effect, because no
    production traffic is recorded. If `DIGLINE_RECORD=1` or a `recorder.toml` switches that on, one
    warning is logged.
    """
    if not _instrument_all(client, pricing, depth=2):
        kind = type(client).__name__
        _warn_once(f"a {kind} is no OpenAI, Anthropic or Bedrock client, so its calls are not seen")
    _warn_if_switched_on(tenant if isinstance(tenant, str) else None, os.fspath(root or "."))
    return client


class Episode:
    """One turn of an agent. Its `id`, 32 hex digits, is what `attach` takes."""

    def __init__(self, id: str) -> None:
        self.id = id

    def output(self, text: object) -> None:
        """Accepts the turn's answer, as digline 1.x does. A run judges what the target returns."""


@contextmanager
def episode(
    client: object = None, suite: str | None = None, case: object = None
) -> Iterator[Episode]:
    """One turn of an agent that uses `client`, which is wrapped if it was not.

    In a run, a turn that calls no model has no steps and costs nothing; without an episode both
    would be unknown. `suite` and `case` are for code that is shared with digline 1.x.
    """
    is_wrapped, engine = _instrument_all(client, None, depth=2), _engine()
    yield Episode((engine and engine.open_episode(is_wrapped)) or os.urandom(16).hex())


def attach(id: str) -> AbstractContextManager[None]:
    """Give the calls that this thread or task makes to the episode with this `id`.

    That holds for the `with` block or, without one, until the calling function returns.
    """
    engine = _engine()
    return engine.Attachment(id, sys._getframe(1)) if engine else nullcontext()


def _engine() -> Any:
    """The engine's side of the recorder, which only a process that runs suites has loaded."""
    module = sys.modules.get("digline.run.engine.recording")
    return module if hasattr(module, "_watcher") else None  # It may be half imported.


def _instrument_all(holder: Any, pricing: "Pricing | None", depth: int) -> bool:
    """Whether `holder` is a client, or holds any."""
    modules = {kind.__module__ for kind in type(holder).__mro__}
    if "botocore.client" in modules:
        if holder.meta.service_model.service_name != "bedrock-runtime":
            return False
        _instrument(holder, "bedrock", pricing)
        return True
    for sdk in ("openai", "anthropic"):
        if f"{sdk}._base_client" in modules:
            _instrument(holder, sdk, pricing)
            return True
    found = False
    for name in _HOLDERS if depth and holder is not None else ():
        try:
            held = getattr(holder, name)
        except Exception:  # It may be a property that cannot make its client.
            continue
        found |= _instrument_all(held, pricing, depth - 1)
    return found


def _instrument(client: Any, sdk: str, pricing: "Pricing | None") -> None:
    # No thread may go on to make a call while another is halfway through this.
    with _instrumenting:
        is_new = "_digline_pricing" not in vars(client)
        if is_new or pricing is not None:
            client._digline_pricing = pricing
        if is_new:
            _intercept_calls(client, sdk)


def _intercept_calls(client: Any, sdk: str) -> None:
    def request(send: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if sdk == "bedrock" and len(args) == 2:
            args = (args[0], _without_ours(args[1]))
        if not ((engine := _engine()) and engine.is_recording()):
            return send(*args, **kwargs)
        from digline.recorder.calls import observed

        return observed(client, sdk, send, args, kwargs)

    def copy(make: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        _instrument(copied := make(*args, **kwargs), sdk, client._digline_pricing)
        return copied

    # Every call of an SDK, whichever helper makes it, goes through one method of its client.
    if sdk == "bedrock":
        _intercept(client, "_make_api_call", request)
        return
    _intercept(client, "request", request)
    _intercept(client, "copy", copy)
    _intercept(client, "with_options", copy)
    _accept_our_arguments(client)


def _intercept(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Have a method of this one object go through `around`, which is given the method first."""
    from inspect import iscoroutinefunction

    own = vars(owner).get(name)

    def call(*args: Any, **kwargs: Any) -> Any:
        # Looked up each time, since a test or a tracing library may patch the class later.
        method = own or getattr(type(owner), name)
        if not own and hasattr(method, "__get__"):
            method = method.__get__(owner)
        return around(method, *args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    current = getattr(owner, name)
    setattr(owner, name, wraps(current)(call_async if iscoroutinefunction(current) else call))


def _without_ours(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in _OUR_ARGUMENTS}


def _accept_our_arguments(resource: Any) -> None:
    """Let the methods of a resource, and of those below it, take `suite=` and `digline_vars=`."""
    state = vars(resource)
    for name in _METHODS:
        if hasattr(type(resource), name):
            _intercept(resource, name, lambda send, /, *a, **k: send(*a, **_without_ours(k)))
    for name in ("with_raw_response", "with_streaming_response"):
        if hasattr(type(resource), name):  # These caches hold the methods as they were.
            state.pop(name, None)
    for name in _RESOURCES:
        make = getattr(getattr(type(resource), name, None), "func", None)
        if name == "beta" and name not in state and make:
            state[name] = _Deferred(partial(_load_beta, resource, make))
        else:
            with suppress(Exception):  # Not every client has each, and some refuse to make it.
                _accept_our_arguments(getattr(resource, name))


def _load_beta(client: Any, make: Callable[[Any], Any]) -> Any:
    if isinstance(client.beta, _Deferred):
        _accept_our_arguments(beta := make(client))
        client.beta = beta
    return client.beta


class _Deferred:
    """Stands for `client.beta` until it is used: OpenAI's takes most of a second to import."""

    def __init__(self, load: Callable[[], Any]) -> None:
        self._load = load

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_load")(), name)


@cache
def _warn_if_switched_on(tenant: str | None, root: str) -> None:
    """digline 1.x would record here. Its switch file, if there is one, overrules the variable."""
    from glob import escape, glob

    pattern = os.path.join(escape(root), ".digline", escape(tenant or "") or "*", "recorder.toml")
    files = glob(pattern)
    if any(map(_is_on, files)) if files else os.environ.get("DIGLINE_RECORD") == "1":
        _warn_once(
            "recording is switched on (DIGLINE_RECORD or recorder.toml), but digline-rs records "
            "no traffic: outside a run, calls pass through"
        )


def _is_on(switch_file: str) -> bool:
    import tomllib

    try:
        with open(switch_file, "rb") as file:
            return tomllib.load(file).get("on") is True
    except (OSError, ValueError):
        return False


@cache
def _warn_once(message: str) -> None:
    import logging

    logging.getLogger(__name__).warning("digline.recorder: %s", message)
