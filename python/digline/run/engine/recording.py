"""The model calls that wrapped clients make during a run: whose they are, and what they add up to.

A call belongs to the answer in its context variable, which tasks inherit and threads do not.
"""

import os
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from itertools import count
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from digline.core.awaiting import TASK_NAME
from digline.core.run import ConfigValue
from digline.core.usage import total_usage
from digline.run.case import Response, states_trajectory
from digline.run.engine.billing import NO_LEDGER, Call, billed_by, current_ledger
from digline.run.engine.protocols import merge_recorded

if TYPE_CHECKING:
    from asyncio import Task

    from digline.core.steps import Step

_STRAY = (
    "while the target answered, a wrapped client was called from a thread or task that carries no "
    "case. Open a digline.recorder.episode, and make such calls in `with recorder.attach(ep.id)`"
)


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


class Recording:
    """The calls that are made for one answer of the target, while this is entered."""

    calls: Sequence[tuple[ModelCall, bool]] = ()
    """Each with whether a provider's target, which it was made for, has billed it."""
    from_tasks: Sequence[tuple[ModelCall, "Task[object]", list["Recording"]]] = ()
    """Calls of tasks that inherited this context, each with the answers that were in progress."""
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
        self._token = _current.set(self)
        _open.add(self)

    def __exit__(self, *_: object) -> None:
        _open.remove(self)
        _current.reset(self._token)
        if self.is_used or _unowned:
            self._close()

    def _close(self) -> None:
        with _lock:
            _episodes.pop(self.episode or "", None)
            for call, task, in_progress in self.from_tasks:
                # A task that has had its reply and lives on may be a worker that they all share.
                if call.has_ended and not (task.done() or task.cancelling()):
                    _note_stray(in_progress)
            self.unowned = [call for call in _unowned if call.has_ended or not _open]
            _unowned[:] = [call for call in _unowned if call not in self.unowned]
            self.is_used |= bool(self.unowned)

    def summary(self) -> "Summary":
        """What the calls add up to. They are let go, as a task may hold this for long."""
        summary = Summary.of(self)
        self.calls = self.unowned = self.from_tasks = ()
        return summary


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
                owner.from_tasks = [*owner.from_tasks, (call, task, list(_open))]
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


class Summary(NamedTuple):
    """An answer's calls together. `bill` also has those of no answer, and `own` has not."""

    own: Call
    bill: Sequence[Call]
    latency_ms: float | None
    steps: Sequence["Step"] | None
    unknown: str | None
    config: Mapping[str, ConfigValue]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        steps: list[Step] = []
        outcomes, unbilled = [], []
        for call, is_billed in recording.calls:
            steps = _with_new_results(steps, call.messages)
            outcomes.append(outcome := call.outcome())
            steps += outcome.steps
            unbilled += [] if is_billed else [outcome.bill]
        others = [call.outcome() for call in recording.unowned]
        bill = unbilled + [outcome.bill for outcome in others]
        config = merge_recorded(outcome.config for outcome in outcomes + others)
        if recording.saw_stray:
            own = Call(None, None, unpriced=_STRAY)
            return cls(own, _by_pricing(bill or [Call(None, 0.0)]), None, None, _STRAY, config)
        if not (outcomes or recording.sees_client):  # The target may have used another client.
            own = Call(None, None)
            return cls(own, _by_pricing([own, *bill]), None, None, None, config)
        unknown = next(filter(None, (outcome.unknown for outcome in outcomes)), None)
        latency_ms = sum(outcome.latency_ms for outcome in outcomes)
        known = None if unknown else steps
        return cls(_total(unbilled), _by_pricing(bill), latency_ms, known, unknown, config)

    def completed(self, response: Response, billed: Sequence[Call]) -> Response:
        """`response`, with what it leaves out. The answer has also made the `billed` calls."""
        usage, cost, _, unpriced = _total([self.own, *billed])
        if response.cost_usd is not None or response.unpriced:
            cost, unpriced = response.cost_usd, response.unpriced
        models = {
            name: self.config[name] for name in ("model", "resolved_model") if name in self.config
        }
        return replace(
            response,
            cost_usd=cost,
            unpriced=unpriced,
            usage=usage if response.usage is None else response.usage,
            latency_ms=self.latency_ms if response.latency_ms is None else response.latency_ms,
            metadata={**models, **self._trajectory(response.metadata), **response.metadata},
        )

    def _trajectory(self, stated: Mapping[str, object]) -> Mapping[str, object]:
        """The steps as metadata, unless the target has stated that other tools were called."""
        from digline.core.steps import Trajectory, steps_metadata

        if self.steps is None:
            is_stated = states_trajectory(stated) or stated.get("messages") is not None
            return {"steps_unknown": self.unknown} if self.unknown and not is_stated else {}
        with suppress(ValueError):  # The checks will say what is wrong with what it has stated.
            trajectory, steps = Trajectory(stated), self.steps
            if trajectory.names() not in (None, [step.call.tool for step in steps if step.call]):
                return {}
            if calls := trajectory.calls():  # Its own account of the same calls.
                own = iter(calls)
                steps = [replace(s, call=next(own, None) or s.call) if s.call else s for s in steps]
            return steps_metadata(steps)
        return {}


def _with_new_results(steps: Sequence["Step"], messages: Sequence[object]) -> list["Step"]:
    """The steps, with the results that a request is the first to carry."""
    from digline.core.steps import with_results

    def waits(step: "Step") -> bool:
        return step.call is not None and step.call.status == "not_reported"

    # From the end: some servers use an id again, and a request may leave out the earlier turns.
    with suppress(Exception):  # The messages are the application's, and may hold anything.
        if any(map(waits, steps)):
            found = with_results(steps[::-1], messages[::-1])[::-1]
            return [new if waits(old) else old for old, new in zip(steps, found, strict=True)]
    return list(steps)


def _total(calls: Sequence[Call]) -> Call:
    """The sum, in which a part is unknown if it is for any call. A free call needs no tokens."""
    costs = [call.cost for call in calls if call.cost is not None]
    return Call(
        total_usage(call.usage for call in calls if call.usage or call.cost != 0),
        sum(costs, 0.0) if len(costs) == len(calls) else None,
        unpriced=next(filter(None, (call.unpriced for call in calls)), None),
    )


def _by_pricing(calls: Sequence[Call]) -> list[Call]:
    """The total of those with a cost and of those without, so that what is known is billed."""
    groups = ([c for c in calls if c.cost is not None], [c for c in calls if c.cost is None])
    return [_total(group) for group in groups if group]
