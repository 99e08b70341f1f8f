"""The model calls that SDK clients make during a run: what they ask, and whose they are.

A call belongs to the answer in its context variable, which tasks inherit and threads do not.
A wrapped client's calls are recorded. Any other's are only noticed, as steps that are out of sight.
"""

import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder
from inspect import iscoroutinefunction
from itertools import count
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias

from digline.core.awaiting import TASK_NAME
from digline.core.run import ConfigValue
from digline.run.engine.billing import NO_LEDGER, Call, billed_by, current_ledger

if TYPE_CHECKING:
    from asyncio import Task

    from digline.core.steps import Step

Kind: TypeAlias = Literal["chat", "agent", "paid"]
"""A reply of a model; a hosted agent's work, whose steps are out of sight; anything else billed."""

# By the path of a POST, or by the name of Bedrock's operation. The first match decides.
_KINDS: dict[Kind, str] = {
    "chat": r"/chat/completions$|(^|/v1)/(responses|messages)$|^Converse|^InvokeModel",
    "agent": r"/threads/(.*/)?runs|/sessions|/invocations",
    "paid": r"(^|/v1)/(completions$|images/|audio/|videos|responses/compact)|^StartAsyncInvoke",
}
_AN_ID = r"/[a-z]+_[^/]*[0-9A-Z][^/]*"
_OFFERS_TOOLS = ("tools", "functions", "toolConfig", "mcp_servers")


def body_offers_tools(body: Mapping[str, Any]) -> bool:
    """A prompt that is stored with the provider counts, since it may bring tools of its own."""
    return isinstance(body.get("prompt"), Mapping) or any(map(body.get, _OFFERS_TOOLS))


class Request(NamedTuple):
    """What is asked of which API. `route` is a path, or one of Bedrock's operations."""

    kind: Kind
    route: str
    model: str
    body: Mapping[str, Any]

    @property
    def offers_tools(self) -> bool:
        return ":prompt/" in self.model or body_offers_tools(self.body)  # a prompt in Bedrock

    @property
    def offers_hosted_tools(self) -> bool:
        """Whether the provider may run a tool, and so without the application hearing of it."""
        from digline.core.messages import member

        kinds = {member(tool, "type") for tool in self.body.get("tools") or ()}
        return bool(kinds - {None, "function", "custom"} or self.body.get("mcp_servers"))


def request_of(sdk: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request | None:
    """What the method that sends all calls of an SDK is asked. None if that is for no model."""
    try:
        if sdk == "bedrock":
            return _bedrock_request(*args, **kwargs)
        return _http_request(kwargs.get("options") or args[1])
    except Exception:  # A later release of the SDK may pass these otherwise.
        return Request("agent", f"this release of the {sdk} SDK", "", {})


def _kind_of(route: str) -> Kind | None:
    return next((kind for kind, routes in _KINDS.items() if re.search(routes, route)), None)


def _http_request(options: Any) -> Request | None:
    from urllib.parse import urlsplit

    path = "/" + urlsplit(str(options.url)).path.strip("/")  # `client.post` takes any spelling.
    if options.method.lower() != "post" or not (kind := _kind_of(path)):
        return None
    parts = (options.json_data, options.extra_json)
    body = {key: part[key] for part in parts if isinstance(part, Mapping) for key in part}
    return Request(kind, re.sub(_AN_ID, "/*", path), _text(body.get("model")), body)


def _bedrock_request(operation_name: str, api_params: Mapping[str, Any]) -> Request | None:
    model, body = _text(api_params.get("modelId")), api_params
    if not (kind := _kind_of(operation_name)) or "embed" in model:
        return None
    if operation_name.startswith("InvokeModel"):
        try:
            body = dict(json.loads(api_params["body"]))
        except (KeyError, TypeError, ValueError, RecursionError):  # It may be a file.
            body = {"tools": [{}]}
    return Request(kind, operation_name, model, body)


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


class Outcome(NamedTuple):
    """What is known of one call. `unknown` says why it may have taken other steps than `steps`."""

    bill: Call
    latency_ms: float
    steps: Sequence["Step"] = ()
    config: Mapping[str, ConfigValue] = {}
    unknown: str | None = None


class ModelCall(Protocol):
    """A call through a wrapped client. Its `messages` may hold the results of earlier tools."""

    messages: Sequence[object]

    @property
    def has_ended(self) -> bool: ...

    def outcome(self) -> Outcome:
        """As far as the call has come. Never raises."""


class TaskCall(NamedTuple):
    """A call in a task of the application's, which has inherited the context of `owner`."""

    call: ModelCall
    task: "Task[object]"
    code: object
    owner: "Recording"
    in_progress: Sequence["Recording"]

    @property
    def outlives_its_call(self) -> bool:
        """A task that has had its reply and goes on may be a worker that all the answers share."""
        return self.call.has_ended and not (self.task.done() or self.task.cancelling())


class Recording:
    """The calls that are made for one answer of the target, while this is entered."""

    calls: Sequence[tuple[ModelCall, bool]] = ()
    """Each with whether a provider's target, which it was made for, has billed it."""
    from_tasks: Sequence[TaskCall] = ()
    """Those of any answer, while this one was in progress."""
    unwrapped: Sequence[Kind] = ()
    """The calls of clients that are not wrapped."""
    unowned: Sequence[ModelCall] = ()
    """Calls of no answer in progress, which this one takes to the bill."""
    episode: str | None = None
    sees_client = False
    """Whether an episode has named a wrapped client, so that no call seen is no call made."""
    saw_stray = False
    left_behind: threading.Thread | None = None
    """The thread on which the target is still running, after its time was up."""
    is_used = False

    def __enter__(self) -> None:
        if not _watcher.is_installed:
            _watcher.install()
        self._token = _current.set(self)
        _open.add(self)

    def __exit__(self, failure: object, *_: object) -> None:
        _open.remove(self)
        _current.reset(self._token)
        if self.is_used and self.from_tasks:
            self._find_shared_workers(waits=failure is None)
        if self.is_used or _unowned:
            self._close()

    def _find_shared_workers(self, *, waits: bool) -> None:
        """A worker is told by its outliving the answer that started it, which may have yet to end.

        A coroutine that has once ended with its answer is not waited for again.
        """
        _short_lived.update(c.code for c in self.from_tasks if c.owner is self and c.task.done())
        for each in sorted(self.from_tasks, key=lambda each: each.owner is not self):
            while (
                waits
                and each.owner in _open
                and each.outlives_its_call
                and each.code not in _short_lived
            ):
                time.sleep(0.005)
            if each.owner not in _open and each.outlives_its_call:
                _note_stray(each.in_progress)

    def _close(self) -> None:
        with _lock:
            _episodes.pop(self.episode or "", None)
            self.unowned = [call for call in _unowned if call.has_ended or not _open]
            _unowned[:] = [call for call in _unowned if call not in self.unowned]
            self.is_used |= bool(self.unowned)

    def release(self) -> None:
        """Let the calls go, as a task may hold this for long."""
        self.calls = self.unowned = self.from_tasks = ()


class Attachment:
    """Puts this thread's calls in an episode: for a `with` block, else until `frame` returns."""

    def __init__(self, episode: str, frame: FrameType | None) -> None:
        ours = isinstance(episode, str) and episode.startswith(_EPISODE_PREFIX)
        self.recording = _JUDGING if episode == _JUDGING.episode else None
        if ours and self.recording is None:
            self.recording = _episodes.get(episode, _ENDED)
        before = _current.get()
        self._before = None if isinstance(before, Attachment) and before._frame else before
        self._frame: FrameType | None = frame
        # A pool's thread goes on to other cases' work, so the attachment must not outlive this.
        if _owner() is not self.recording:
            _current.set(self)

    def __enter__(self) -> None:
        if _current.get() is not self:
            self._before = _current.get()
        self._frame = None
        _current.set(self)

    def __exit__(self, *_: object) -> None:
        _current.set(self._before)

    def is_in_force(self) -> bool:
        frame: FrameType | None = sys._getframe()
        while self._frame and frame and frame is not self._frame:
            frame = frame.f_back
        return frame is not None


_current: ContextVar[Recording | Attachment | None] = ContextVar("digline_answer", default=None)
_lock = threading.Lock()
_open: set[Recording] = set()
_unowned: list[ModelCall] = []
_episodes: dict[str, Recording] = {}
_short_lived: set[object] = set()
# By its prefix, the id of an episode that has ended is known without being kept.
_EPISODE_PREFIX, _episode_numbers = os.urandom(8).hex(), count(1)

_JUDGING, _ENDED = Recording(), Recording()
_JUDGING.episode = _EPISODE_PREFIX + "0" * 16


def _owner() -> Recording | None:
    """Whose calls are made here. None if they could be any case's."""
    found = _current.get()
    if isinstance(found, Attachment):
        return found.recording if found.is_in_force() else None
    if found is None:
        return None if current_ledger.get() is NO_LEDGER else _JUDGING
    # A task that outlives the answer that started it may be a worker, serving later cases.
    return found if found in _open or found.left_behind is threading.current_thread() else None


def is_recording() -> bool:
    """Whether a call made here is, or could be, a target's."""
    return bool(_open) and billed_by.get() != "judge" and _owner() is not _JUDGING


def record(call: ModelCall) -> None:
    """Give a call that is about to be made to its answer."""
    owner, is_billed = _owner(), billed_by.get() is not None
    with _lock:
        if owner is not None and owner in _open:
            owner.calls, owner.is_used = [*owner.calls, (call, is_billed)], True
            if len(_open) > 1 and _current.get() is owner and (task := _application_task()):
                code = getattr(task.get_coro(), "cr_code", None)
                made = TaskCall(call, task, code, owner, list(_open))
                for recording in made.in_progress:
                    recording.from_tasks = [*recording.from_tasks, made]
            return
        if _open and not is_billed:
            _unowned.append(call)
        if owner is None:
            _note_stray(list(_open))


def _note_stray(recordings: Iterable[Recording]) -> None:
    for recording in recordings:
        recording.saw_stray = recording.is_used = True


def _application_task() -> "Task[object] | None":
    """The running task, unless it is the one in which the target itself was called."""
    import asyncio

    with suppress(RuntimeError):  # No loop is running.
        if (task := asyncio.current_task()) and task.get_name() != TASK_NAME:
            return task
    return None


def open_episode(has_client: bool) -> str | None:
    """The id by which other threads find the answer that is being made here, if one is."""
    with _lock:
        owner = _owner()
        if owner is not None and owner in _open:
            owner.episode = owner.episode or f"{_EPISODE_PREFIX}{next(_episode_numbers):016x}"
            owner.sees_client |= has_client
            owner.is_used, _episodes[owner.episode] = True, owner
        return owner.episode if owner else None


# Clients that are not wrapped.

_SENDERS = {
    "openai._base_client": ("openai", "request", ("SyncAPIClient", "AsyncAPIClient")),
    "anthropic._base_client": ("anthropic", "request", ("SyncAPIClient", "AsyncAPIClient")),
    "botocore.client": ("bedrock", "_make_api_call", ("BaseClient",)),
}
"""By module: the SDK, the method that sends all its calls, and the classes that have it."""


class _Watcher:
    """Has the SDKs' classes report their calls. It is an import hook, as a target may load one."""

    is_installed = False

    def install(self) -> None:
        with _lock:
            if self.is_installed:
                return
            at = sys.meta_path.index(PathFinder) if PathFinder in sys.meta_path else 0
            sys.meta_path.insert(at, self)  # After other tools' hooks, which then still apply.
            for name in _SENDERS.keys() & sys.modules.keys():
                _watch(sys.modules[name])
            self.is_installed = True

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _SENDERS or not (spec := PathFinder.find_spec(name, path, target)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:  # An archive has one loader for many modules.
                _watch(module)

        loader.exec_module = exec_module
        return spec


def _watch(module: ModuleType) -> None:
    sdk, method, classes = _SENDERS[module.__name__]
    for name in classes:
        with suppress(AttributeError):  # Then no call is noticed, and none is taken as the only.
            kind = getattr(module, name)
            if not hasattr(send := getattr(kind, method), "_digline_watched"):
                setattr(kind, method, _watched(sdk, send))


def _watched(sdk: str, send: Callable[..., Any]) -> Callable[..., Any]:
    def call(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = send(client, *args, **kwargs)
        _note_unwrapped(client, sdk, args, kwargs)
        return result

    async def call_async(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = await send(client, *args, **kwargs)
        _note_unwrapped(client, sdk, args, kwargs)
        return result

    watched: Any = wraps(send)(call_async if iscoroutinefunction(send) else call)
    watched._digline_watched = True
    return watched  # type: ignore[no-any-return]


def _note_unwrapped(client: Any, sdk: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    # A provider's target or judge reports its own calls.
    if billed_by.get() or hasattr(client, "_digline_pricing") or not is_recording():
        return
    if sdk == "bedrock" and type(client).__name__ != "BedrockRuntime":
        return
    if (request := request_of(sdk, args, kwargs)) is None or request.kind == "paid":
        return
    with _lock:
        # A call of no answer could be any's. If it cannot take a tool step, it may be a judge's.
        may_use_tools = request.offers_tools or request.kind == "agent"
        owner = _owner()
        for recording in _open.copy() if owner is None and may_use_tools else _open & {owner}:
            recording.unwrapped = [*recording.unwrapped, request.kind]


_watcher = _Watcher()
