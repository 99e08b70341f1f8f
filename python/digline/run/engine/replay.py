"""Judging a stored run's recorded answers again, with no call to the target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from digline.core.checks.tools import ToolCalledWith, ToolsCalled
from digline.core.inputs import EvaluatorInputs
from digline.core.result import RecordedResponse
from digline.core.run import Run
from digline.core.verdict import Verdict
from digline.errors import RefusedError
from digline.run.case import Case
from digline.run.engine.answers import replayed
from digline.run.engine.calls import CaseCalls
from digline.run.engine.concurrency import NO_LIMITS, Limits, is_thread_safe
from digline.run.engine.evaluate import Evaluator, Judging
from digline.run.engine.protocols import judges, preflight
from digline.run.engine.runner import OnCase, Runner, blank_run
from digline.run.response import Mapper, Response, default_mapper
from digline.run.suite import Suite
from digline.text import counted, stored


class ReplayError(RefusedError):
    """A stored run does not hold the answers that the suite needs."""


class Replay:
    """A target that gives each case's recorded answers in turn. Raises `ReplayError` if it can't.

    `unrecorded` gathers the keys of the responses' metadata that were asked for in vain.
    """

    def __init__(self, suite: Suite, source: Run) -> None:
        if source.tenant != suite.tenant:
            raise ReplayError(f"the run is of tenant {source.tenant!r}, not {suite.tenant!r}")
        kept = {stored(result.case_id): result.responses for result in source.results}
        if not any(kept.values()):
            raise ReplayError(
                f"run {source.key} recorded no answers: set record_responses=True and run again"
            )
        needs_calls = any(isinstance(c, ToolsCalled | ToolCalledWith) for c in suite.assertions)
        self._answers = {}
        for case in suite.cases:
            if case.calls_target:
                answers = kept.get(stored(case.id), ())
                if lack := _lack(answers, suite.samples, needs_calls):
                    raise ReplayError(
                        f"for the case {case.id!r}, run {source.key} has {lack}: "
                        "run again, or suspend the case"
                    )
                self._answers[case.id] = iter(answers)
        self.source = source
        self.unrecorded: set[str] = set()
        found = judges(suite.assertions)
        self.concurrent = bool(found) and all(map(is_thread_safe, found))

    def __call__(self, case: Case) -> Response:
        return replayed(next(self._answers[case.id]))


def rejudge(
    suite: Suite,
    source: Run | Replay,
    *,
    key: str,
    created_at: str,
    mapper: Mapper = default_mapper,
    git_commit: str | None = None,
    run_metadata: Mapping[str, object] | None = None,
    pricing: str = "",
    judge_samples: int = 0,
    limits: Limits = NO_LIMITS,
    on_case: OnCase | None = None,
) -> Run:
    """A new run of `suite` over the answers in `source`, the run filed under `key`.

    With `judge_samples`, each judged check is asked that many times about each answer.
    """
    check_judge_samples(judge_samples)
    replay = source if isinstance(source, Replay) else Replay(suite, source)
    original = replay.source
    blank = blank_run(
        suite,
        pricing=pricing,
        created_at=created_at,
        git_commit=git_commit,
        run_metadata=run_metadata,
        artifacts=original.artifacts,
        pinned=original.pinned,
        modules_unchecked=original.modules_unchecked,
    )

    def watched(response: Response, case: Case) -> EvaluatorInputs:
        inputs = mapper(response, case)
        if mapper is not default_mapper or case.calibration:
            return inputs
        reported = _Watched(response.metadata, replay.unrecorded)
        return replace(inputs, metadata={**inputs.metadata, "response": reported})

    runner = Runner(_Rejudging(suite, replay, watched, limits, judge_samples))
    preflight(suite, replay)
    run = runner.run(replace(blank, rejudged_from=key, judge_samples=judge_samples), {}, on_case)
    return replace(run, target_config=original.target_config)


def check_judge_samples(judge_samples: int) -> None:
    if judge_samples < 0 or judge_samples == 1:
        raise RefusedError(f"--judge-samples must be at least 2, not {judge_samples}")


def _lack(answers: Sequence[RecordedResponse], samples: int, needs_calls: bool) -> str | None:
    if len(answers) != samples:
        return f"{counted(len(answers), 'recorded answer')}, and the suite takes {samples}"
    if any(answer.withheld for answer in answers):
        return "an answer that was withheld"
    if any(answer.oversize for answer in answers):
        return "an answer that was too long to record"
    if needs_calls and any(answer.tool_calls is None for answer in answers):
        return "no recorded tool_calls, which the suite checks"
    return None


class _Rejudging(Evaluator):
    def __init__(
        self, suite: Suite, replay: Replay, mapper: Mapper, limits: Limits, judge_samples: int
    ) -> None:
        super().__init__(suite, replay, mapper, limits)
        self._replay = replay
        self._judge_samples = judge_samples

    def answer(self, case: Case, calls: CaseCalls) -> Response:
        return self._replay(case)

    def verdict(
        self, judging: Judging, answers: Sequence[EvaluatorInputs], calls: CaseCalls
    ) -> Verdict:
        times = self._judge_samples
        if not (times and judging.judged):
            return super().verdict(judging, answers, calls)
        rounds = [[self.ask(judging, answer, calls) for _ in range(times)] for answer in answers]
        firsts = [next((v for v in each if v.status != "error"), each[0]) for each in rounds]
        verdict = self.folded(judging, firsts)
        scores = [[s for v in each if (s := v.score.score) is not None] for each in rounds]
        spread: dict[str, object] = {
            "judge_samples": times,
            "judge_errored": times * len(answers) - sum(map(len, scores)),
        }
        if ranges := [(min(s), max(s), n) for n, s in enumerate(scores, 1) if len(s) > 1]:
            low, high, position = max(ranges, key=lambda found: round(found[1] - found[0], 6))
            spread |= {"judge_min": low, "judge_max": high, "judge_answer": position}
        metadata = {**(verdict.score.metadata or {}), **spread}
        return replace(verdict, score=replace(verdict.score, metadata=metadata))


class _Watched(dict[str, Any]):
    """A response's metadata, which notes each key that is looked for and is not there."""

    def __init__(self, values: Mapping[str, object], missed: set[str]) -> None:
        super().__init__(values)
        self._missed = missed

    def __contains__(self, key: object) -> bool:
        found = super().__contains__(key)
        if not found and key not in ("tools", "tool_calls"):
            self._missed.add(str(key))
        return found

    def __getitem__(self, key: str) -> Any:
        self.__contains__(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401
