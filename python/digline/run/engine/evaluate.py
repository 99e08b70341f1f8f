"""One case, from the target's answers to its verdicts. Nothing here touches a store."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

from digline.core.assertions import Assertion, innermost, is_judged, needs
from digline.core.awaiting import awaited
from digline.core.inputs import EvaluatorInputs
from digline.core.judge import judge_caller, question_in
from digline.core.provenance import VariablesRead
from digline.core.records import SCHEMA, ParsedCase
from digline.core.result import CalibrationBand, CaseResult, ErrorKind, RecordedResponse, Reviewed
from digline.core.run import Adaptive, ConfigValue
from digline.core.sampling import combine_samples, counting_judgements, with_judge_range
from digline.core.schemas import WITH_JUDGEMENTS, WITH_STEPS, schema_to_replay
from digline.core.verdict import Verdict
from digline.run.case import Case, Mapper, Response, ReviewedAnswer, default_mapper
from digline.run.engine import sanitize
from digline.run.engine.answers import (
    AnswerSource,
    Cause,
    NoAnswer,
    declared_answer,
    noting_misses,
    recorded,
    replayed,
)
from digline.run.engine.billing import (
    Call,
    CostCap,
    Meter,
    current_ledger,
    has_counters,
    latency_of,
)
from digline.run.engine.calls import CaseCalls, Halted
from digline.run.engine.concurrency import NO_LIMITS, Limits, is_thread_safe
from digline.run.engine.failures import FaultDetector
from digline.run.engine.plan import samples_taken
from digline.run.engine.preflight import ContextWatch
from digline.run.engine.protocols import held_judges, is_built_in, judges, judges_of, merge_recorded
from digline.run.suite import Suite
from digline.secrets import Secrets
from digline.text import stored


class Task(NamedTuple):
    """A case to evaluate. `earlier` is a result of it whose recorded answers are reused.

    A re-ask has its number, from 1, and takes one sample for the `checks` with these stored ids.
    """

    case: Case
    earlier: CaseResult | None = None
    reask: int = 0
    checks: Sequence[str] = ()


class Evaluated(NamedTuple):
    """A case's result, as JSON and as Rust read that, its calls, and each answer's latency.

    A re-ask has its task's number, and tells observers how many `suspects` were still open.
    """

    result: CaseResult
    text: str
    parsed: ParsedCase
    cause: Cause
    target_calls: Sequence[Call | None]
    judge_calls: Sequence[Call | None]
    latencies: Sequence[float] = ()
    reask: int = 0
    suspects: int = 0

    def scores(self) -> dict[str, float | None]:
        """By the checks' stored ids, with None for an error."""
        return {stored(str(v.assertion_id)): v.score.score for v in self.result.verdicts}


class Judging(NamedTuple):
    """A check, with what the run needs to know about its judges.

    `asked` is the check itself or, if it has a `FromCase`, its copy for one case.
    """

    check: Assertion
    asked: Assertion
    judged: bool
    reads_question: bool
    meters: list[Meter]
    lock: AbstractContextManager[Any]


class Evaluator:
    """Evaluates the cases of one suite. Any number of threads may share it.

    With `judge_samples`, each judged check is asked that many times about each answer. Paths in
    the cases' variables count as relative to `folder`, the project's. `schema` is the oldest that
    the run is written at.
    """

    folder = ""

    def __init__(
        self,
        suite: Suite,
        answers: AnswerSource,
        mapper: Mapper = default_mapper,
        limits: Limits = NO_LIMITS,
        judge_samples: int = 0,
        adaptive: Adaptive | None = None,
        schema: int = SCHEMA,
    ) -> None:
        self.suite = suite
        self.answers = answers
        self.mapper = mapper
        self.limits = limits
        self.adaptive = adaptive
        self.schema = max(
            schema, schema_to_replay(suite.assertions if suite.record_responses else ())
        )
        self._for_baseline = bool(adaptive and adaptive.for_baseline)
        self._samples = samples_taken(suite, adaptive)
        self._judge_samples = judge_samples
        self.recorded_config: Mapping[str, ConfigValue] = {}
        """The models that the target has called through wrapped clients."""
        self._config_lock = threading.Lock()
        every_judge = judges(suite.assertions)
        self.secrets = Secrets([answers.target, *every_judge])
        self._faults = FaultDetector(self.secrets.mask)
        meters = {id(judge): Meter(judge) for judge in every_judge if has_counters(judge)}
        one_at_a_time = threading.Lock()
        self._checks: dict[str, Judging] = {}
        for check in suite.assertions:
            own = judges_of(check)
            entered = held_judges(check) or [innermost(check)]
            free = limits.jobs is not None or all(map(is_thread_safe, entered))
            self._checks[check.identity] = Judging(
                check,
                check,
                is_judged(check),
                is_judged(check) or needs(check, "input") or _is_wrapper(check),
                [meters[id(judge)] for judge in own if id(judge) in meters],
                nullcontext() if free else one_at_a_time,
            )
        self._context = ContextWatch.of(suite) if mapper is default_mapper else None
        self._reads_variables = bool(suite.case_fields) or not all(
            is_built_in(type(innermost(check)).__module__) for check in suite.assertions
        )

    def __call__(self, task: Task, cap: CostCap) -> Evaluated:
        """Whatever users' code raises ends in errored verdicts, unless it means to exit."""
        case, calls = task.case, CaseCalls(cap, self._faults, self.limits.timeout)
        ledger, caller = current_ledger.set(calls), judge_caller.set(calls.ask_judge)
        counting = counting_judgements.set(self.schema >= WITH_JUDGEMENTS)
        cause: Cause = ""
        read = VariablesRead(case.vars, self.folder) if self._reads_variables else None
        try:
            result, cause = self._judged_again(task, read, calls) or self._result(task, read, calls)
        except NoAnswer as error:
            result, cause = self.unanswered(case, str(error), error.kind), error.cause
        except Halted as halt:
            result, cause = self.unanswered(case, str(halt), None), "stopped"
        except Exception as error:  # An answer so odd that even describing it raised.
            reason = f"the case could not be evaluated: {sanitize.describe(error)}"
            result, cause = self.unanswered(case, reason, "shape"), "target"
        finally:
            counting_judgements.reset(counting)
            judge_caller.reset(caller)
            current_ledger.reset(ledger)
        if calls.recorded_config:
            self.add_recorded_config(calls.recorded_config)
        if self.adaptive and case.group is not None:  # Each group has a test of its own.
            result = replace(result, group=case.group)
        if self._context and (lack := self._context.reason_to_stop()):
            cap.stop(lack)
        if read is not None and read.digests:
            result = replace(result, variable_digests=read.digests)
        evaluated = self.adopt(
            result, cause, calls.target_calls, calls.judge_calls, calls.latencies
        )
        return evaluated._replace(reask=task.reask) if task.reask else evaluated

    def add_recorded_config(self, config: Mapping[str, ConfigValue]) -> None:
        with self._config_lock:
            self.recorded_config = merge_recorded([self.recorded_config, config])

    def adopt(
        self,
        result: CaseResult,
        cause: Cause = "",
        target_calls: Sequence[Call | None] = (),
        judge_calls: Sequence[Call | None] = (),
        latencies: Sequence[float] = (),
    ) -> Evaluated:
        """A result, from wherever it came, made fit for the journal and the run."""
        result, text, parsed = sanitize.storable(result, self.secrets)
        cause = cause or ("assertion" if sanitize.has_error(result) else "")
        return Evaluated(result, text, parsed, cause, target_calls, judge_calls, latencies)

    def unanswered(self, case: Case, reason: str, kind: ErrorKind | None) -> CaseResult:
        """The result of a case on which every check errors, for this reason."""
        errors = [self._error(judging, reason) for judging in self._checks_of(case)]
        return self._in_role(
            case, CaseResult(case.id, errors, None, (), bool(case.canary), None, kind)
        )

    def _verdict(
        self, judging: Judging, case: Case, answers: Sequence[EvaluatorInputs], calls: CaseCalls
    ) -> Verdict:
        """One check's verdict on all the answers to a case."""
        if judging.reads_question and case.fixed_answer is None:
            answers = [_with_question(answer, case, self.suite) for answer in answers]
        times = self._judge_samples
        if times and judging.judged:
            rounds = [[self._ask(judging, one, calls) for _ in range(times)] for one in answers]
            firsts = [next((v for v in each if v.status != "error"), each[0]) for each in rounds]
            return with_judge_range(self._combined(judging, firsts), rounds)
        if len(answers) == 1:
            return self._combined(judging, [self._ask(judging, answers[0], calls)])
        return self._combined(judging, [self._ask(judging, one, calls) for one in answers])

    def _ask(self, judging: Judging, answer: EvaluatorInputs, calls: CaseCalls) -> Verdict:
        """One check's verdict on one answer."""
        with judging.lock:
            if judging.judged:
                calls.admit()
            if not judging.meters:
                return sanitize.asked(judging.asked, answer, self.secrets)
            with calls.metered(judging.meters):
                return sanitize.asked(judging.asked, answer, self.secrets)

    def _combined(self, judging: Judging, samples: Sequence[Verdict]) -> Verdict:
        check, verdict = judging.check, samples[0]
        if len(samples) > 1 or verdict.score.name != check.name:
            verdict = self._folded(check, samples)
        if (
            judging.asked is not check
            and verdict.assertion_id == judging.asked.identity != check.identity
        ):
            verdict = replace(verdict, assertion_id=check.identity)  # It computes its own id.
        return verdict.as_judged() if judging.judged else verdict

    def _folded(self, check: Assertion, samples: Sequence[Verdict]) -> Verdict:
        agreement = self.suite.min_agreement or 0.0
        if self._for_baseline:
            # Samples may disagree, but one or two would be too few to hold later runs to.
            errors = [sample for sample in samples if sample.status == "error"]
            samples, agreement = errors[:1] if 2 * len(errors) > len(samples) else samples, 0.0
        try:
            return sanitize.misnamed(check, samples) or combine_samples(
                samples, min_agreement=float(agreement)
            )
        except Exception as error:
            reason = f"the check's verdicts cannot be combined: {sanitize.describe(error)}"
            return sanitize.failure(check, reason, self.secrets)

    def _result(
        self, task: Task, read: VariablesRead | None, calls: CaseCalls
    ) -> tuple[CaseResult, Cause]:
        case = task.case
        if case.suspended is not None:
            return CaseResult(case.id, suspended=str(case.suspended), canary=bool(case.canary)), ""
        checks = self._filled_in(case, read)  # before the target can change the case
        answers, kept, known = [], [], case.fixed_answer
        for sample in range(1 if task.reask else self.answers.samples(case, self._samples)):
            if known:
                response = declared_answer(known, self.suite.check_named(known.check))
            else:
                started = perf_counter()
                response = self.answers.answer(case, sample, calls)
                calls.latencies.append(latency_of(response.latency_ms, perf_counter() - started))
                if self._context:
                    self._context.saw(response.context)
            answers.append(self._mapped(response, case, read))
            if self.suite.record_responses and not (known or task.reask):
                kept.append(_recorded(response, self.schema))
        return self._judged(task, checks, answers, kept, {}, calls)

    def _judged_again(
        self, task: Task, read: VariablesRead | None, calls: CaseCalls
    ) -> tuple[CaseResult, Cause] | None:
        """The earlier result with its judges' errors made good, unless that takes a new answer."""
        case, earlier = task.case, task.earlier
        if earlier is None or self.mapper is not default_mapper:
            return None
        missed: set[str] = set()
        responses = map(replayed, earlier.responses)
        answers = [
            noting_misses(self._mapped(response, case, read), missed) for response in responses
        ]
        scored = {str(v.assertion_id): v for v in earlier.verdicts if v.status != "error"}
        if read is not None:  # The checks that have scored are not asked again.
            read.digests.update(earlier.variable_digests or {})
        outcome = self._judged(
            task, self._filled_in(case, read), answers, earlier.responses, scored, calls
        )
        return None if missed else outcome

    def _judged(
        self,
        task: Task,
        checks: Sequence[Judging],
        answers: Sequence[EvaluatorInputs],
        kept: Sequence[RecordedResponse],
        scored: Mapping[str, Verdict],
        calls: CaseCalls,
    ) -> tuple[CaseResult, Cause]:
        """The result of putting the answers to each check that has not `scored` them yet."""
        case, found = task.case, []
        if task.reask:
            checks = [each for each in checks if stored(each.check.identity) in task.checks]
        cause: Cause = ""
        for judging in checks:
            try:
                verdict = scored.get(judging.check.identity) if scored else None
                found.append(verdict or self._verdict(judging, case, answers, calls))
            except Halted as halt:  # What was paid for is kept for the resume.
                found.append(self._error(judging, str(halt)))
                cause = "stopped"
        found = sanitize.reconciled(found, [judging.check for judging in checks])
        return self._in_role(case, CaseResult(case.id, found, None, kept, bool(case.canary))), cause

    def _error(self, judging: Judging, reason: str) -> Verdict:
        return replace(sanitize.failure(judging.check, reason, self.secrets), judged=judging.judged)

    def _mapped(
        self, response: Response, case: Case, read: VariablesRead | None
    ) -> EvaluatorInputs:
        try:
            inputs = awaited(self.mapper(response, case))
        except Exception as error:
            reason = f"the mapper raised {sanitize.describe(error)}"
            raise NoAnswer(reason, "mapper", "raised") from None
        if read is not None and getattr(inputs, "vars", None) is case.vars:
            object.__setattr__(inputs, "vars", read)
        return inputs

    def _filled_in(self, case: Case, read: VariablesRead | None) -> list[Judging]:
        """The checks of the case, with its values in place of their `FromCase` arguments."""
        checks = self._checks_of(case)
        if read is None or not self.suite.case_fields:
            return checks
        from digline.core.from_case import cell, for_case

        for name in self.suite.case_fields:
            read.note(name, cell(case, name))
        return [each._replace(asked=for_case(each.check, case)) for each in checks]

    def _checks_of(self, case: Case) -> list[Judging]:
        if case.fixed_answer is None and not self.suite.case_fields:
            return list(self._checks.values())
        return [self._checks[check.identity] for check in self.suite.checks_of(case)]

    def _in_role(self, case: Case, result: CaseResult) -> CaseResult:
        """`result` with the band or the review that a fixed answer is held to."""
        if (known := case.calibration or case.reviewed_answer) is None:
            return result
        identity = self.suite.check_named(known.check).identity
        if isinstance(known, ReviewedAnswer):
            return replace(result, reviewed=Reviewed(known.check, identity, known.good))
        band = CalibrationBand(known.check, known.low, known.high, identity)
        return replace(result, calibration=band)


def _is_wrapper(check: Assertion) -> bool:
    return getattr(innermost(check), "KIND", None) == "wrapper"


def _with_question(answer: EvaluatorInputs, case: Case, suite: Suite) -> EvaluatorInputs:
    """The answer with the case's question as its input, if the target reported none."""
    if isinstance(answer, EvaluatorInputs) and answer.input is None:
        return replace(answer, input=question_in(case.vars, suite.case_fields))
    return answer


def _recorded(response: Response, schema: int) -> RecordedResponse:
    try:
        return recorded(response, stores_steps=schema >= WITH_STEPS)
    except Exception as error:
        raise NoAnswer.malformed(f"an answer that cannot be recorded: {error}") from None
