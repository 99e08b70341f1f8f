"""Judging a stored run's recorded answers again, with no call to the target."""

from collections.abc import Mapping, Sequence

from digline.core.assertions import Assertion, Need, needs
from digline.core.inputs import EvaluatorInputs
from digline.core.result import RecordedResponse
from digline.core.run import Adaptive, Run, SystemConfig
from digline.errors import RefusedError
from digline.run.case import Case, Mapper, Response, default_mapper
from digline.run.engine.answers import noting_misses, replayed
from digline.run.engine.calls import CaseCalls
from digline.run.engine.concurrency import NO_LIMITS, Limits
from digline.run.engine.evaluate import Evaluator
from digline.run.engine.plan import RunContext, samples_taken
from digline.run.engine.protocols import NoTarget
from digline.run.engine.runner import Observer, run_in_memory
from digline.run.suite import Suite
from digline.text import counted, stored

_RECORDED: dict[Need, tuple[str, ...]] = {
    "steps": ("steps",),
    "arguments": ("tool_calls", "steps"),
    "tool_calls": ("tool_calls", "tools", "steps"),
}
"""What a check may need, and the keys of a recorded answer of which any one will do."""


class ReplayError(RefusedError):
    """A stored run does not hold the answers that the suite needs."""


class Replay:
    """A stored run's recorded answers. Raises `ReplayError` if it lacks any that the suite needs.

    `unrecorded` gathers the keys of the responses' metadata that were asked for in vain.
    """

    def __init__(self, suite: Suite, source: Run) -> None:
        if source.tenant != suite.tenant:
            raise ReplayError(f"the run is of tenant {source.tenant!r}, not {suite.tenant!r}")
        kept = {stored(result.case_id): result.responses for result in source.results}
        if not (any(kept.values()) or (suite.record_responses and source.carried_over)):
            raise ReplayError(
                f"run {source.key} recorded no answers: set record_responses=True and run again"
            )
        needed = _needed(suite.assertions)
        self._answers = {}
        self.adaptive = source.adaptive and Adaptive(source.is_for_baseline)
        samples = samples_taken(suite, self.adaptive)
        for case in suite.cases:
            if case.calls_target:
                answers = kept.get(stored(case.id), ())
                # A case that was carried over from a run for a baseline has more.
                wanted = max(samples, len(answers)) if source.carried_over else samples
                if suite.case_fields:
                    needed = _needed(suite.checks_of(case))
                if source.carried_over and not answers and stored(case.id) in kept:
                    raise ReplayError(
                        f"run {source.key} has no recorded answer to the case {case.id!r}. A case "
                        "that is carried over from a baseline has none: run without --changed"
                    )
                if lack := _lack(answers, wanted, needed):
                    raise ReplayError(
                        f"for the case {case.id!r}, run {source.key} has {lack}: "
                        "run again, or suspend the case"
                    )
                self._answers[case.id] = answers
        self.source = source
        self.unrecorded: set[str] = set()
        self.target = NoTarget(suite)
        if all(answer.context is None for answers in kept.values() for answer in answers):
            self.target.never_reports = {"context": f"run {source.key} recorded none. Run again"}

    def config(self) -> SystemConfig:
        return self.source.target_config

    def samples(self, case: Case, wanted: int) -> int:
        return len(self._answers[case.id]) if case.calls_target else wanted

    def answer(self, case: Case, sample: int, calls: CaseCalls) -> Response:
        return replayed(self._answers[case.id][sample])

    def mapper(self, response: Response, case: Case) -> EvaluatorInputs:
        """`default_mapper`, whose inputs fill `unrecorded`."""
        inputs = default_mapper(response, case)
        return inputs if case.fixed_answer else noting_misses(inputs, self.unrecorded)

    def context(self, own: RunContext, key: str, judge_samples: int) -> RunContext:
        """The replay's `own` context, with the files that the answers were given under."""
        if judge_samples < 0 or judge_samples == 1:
            raise RefusedError(f"--judge-samples must be at least 2, not {judge_samples}")
        return own._replace(
            artifacts=self.source.artifacts,
            pinned=self.source.pinned,
            modules_unchecked=self.source.modules_unchecked,
            rejudged_from=key,
            judge_samples=judge_samples,
            adaptive=self.adaptive,
        )


def rejudge(
    suite: Suite,
    source: Run,
    *,
    key: str,
    created_at: str,
    mapper: Mapper = default_mapper,
    git_commit: str | None = None,
    run_metadata: Mapping[str, object] | None = None,
    pricing: str = "",
    judge_samples: int = 0,
    limits: Limits = NO_LIMITS,
    on_case: Observer | None = None,
) -> Run:
    """A replay: a new run of `suite` over the answers recorded in `source`, whose key is `key`.

    Each case needs as many complete answers as `source` took samples, with their tool calls or
    steps if a check reads them. Of a response's metadata, only what was recorded comes back.

    With `judge_samples`, each judged check is asked that many times about each answer. The verdict
    takes the first score, and its metadata gains `judge_samples`, `judge_errored`, `judge_min`,
    `judge_max` and `judge_answer`.
    """
    replay = Replay(suite, source)
    own = RunContext(created_at, pricing, git_commit, run_metadata or {})
    evaluator = Evaluator(
        suite, replay, mapper, limits, judge_samples, replay.adaptive, source.schema_version
    )
    observers = [on_case] if on_case else []
    return run_in_memory(replay.context(own, key, judge_samples), evaluator, observers)


def _needed(checks: Sequence[Assertion]) -> list[Need]:
    return [need for need in _RECORDED if any(needs(check, need) for check in checks)]


def _lack(answers: Sequence[RecordedResponse], samples: int, needed: list[Need]) -> str | None:
    if len(answers) != samples:
        return f"{counted(len(answers), 'recorded answer')}, and the suite takes {samples}"
    if any(answer.withheld for answer in answers):
        return "an answer that was withheld"
    if any(answer.oversize for answer in answers):
        return "an answer that was too long to record"
    for need in needed:
        keys = _RECORDED[need]
        if any(all(getattr(answer, key) is None for key in keys) for answer in answers):
            return f"no recorded {keys[0]}, which the suite checks"
    return None
