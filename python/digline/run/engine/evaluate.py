"""One case, from the target's answers to its verdicts. Nothing here touches a store."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias

from digline.core.assertions import Assertion, innermost, is_judged
from digline.core.awaiting import awaited
from digline.core.inputs import EvaluatorInputs
from digline.core.judge import judge_caller
from digline.core.result import CalibrationBand, CaseResult, ErrorKind, RecordedResponse
from digline.core.sampling import combine_samples
from digline.core.verdict import Verdict
from digline.run.case import Case
from digline.run.engine import sanitize
from digline.run.engine.answers import recorded
from digline.run.engine.billing import Call, Meter, current_ledger, has_counters
from digline.run.engine.calls import CaseCalls, Halted
from digline.run.engine.concurrency import CostCap, Limits, is_thread_safe
from digline.run.engine.protocols import judges, judges_of
from digline.run.response import Mapper, Response, Target
from digline.run.suite import Suite
from digline.secrets import Secrets

Cause: TypeAlias = Literal["", "target", "mapper", "assertion", "stopped"]
"""Why a case has an errored verdict. One that was `stopped` at the cost cap is still to be done."""


class Evaluated(NamedTuple):
    """A case's result, the same as JSON, and the calls that it took."""

    result: CaseResult
    text: str
    cause: Cause
    target_calls: Sequence[Call]
    judge_calls: Sequence[Call]


class NoAnswer(Exception):
    """A case has no answer to judge. The message is the reason for each of its verdicts."""

    def __init__(self, reason: str, cause: Cause, kind: ErrorKind) -> None:
        super().__init__(reason)
        self.cause: Cause = cause
        self.kind: ErrorKind = kind


class Judging(NamedTuple):
    """A check, with what the run needs to know about its judges."""

    check: Assertion
    judged: bool
    meters: list[Meter]
    turn: AbstractContextManager[Any]


class Evaluator:
    """Evaluates the cases of one suite. Any number of threads may share it."""

    def __init__(self, suite: Suite, target: Target, mapper: Mapper, limits: Limits) -> None:
        self.suite = suite
        self.target = target
        self.mapper = mapper
        self.limits = limits
        every_judge = judges(suite.assertions)
        self.secrets = Secrets([target, *every_judge])
        meters = {id(judge): Meter(judge) for judge in every_judge if has_counters(judge)}
        one_at_a_time = threading.Lock()
        self._checks: dict[str, Judging] = {}
        for check in suite.assertions:
            own = judges_of(check)
            free = limits.jobs is not None or all(map(is_thread_safe, own or [innermost(check)]))
            self._checks[check.identity] = Judging(
                check,
                is_judged(check),
                [meters[id(judge)] for judge in own if id(judge) in meters],
                nullcontext() if free else one_at_a_time,
            )

    def __call__(self, case: Case, cap: CostCap) -> Evaluated:
        """Whatever users' code raises ends in errored verdicts, unless it means to exit."""
        calls = CaseCalls(cap, self.limits.timeout)
        ledger, caller = current_ledger.set(calls), judge_caller.set(calls.ask_judge)
        cause: Cause = ""
        try:
            result = self._result(case, calls)
        except NoAnswer as error:
            result, cause = self.unanswered(case, str(error), error.kind), error.cause
        except Halted as halt:
            result, cause = self.unanswered(case, str(halt), None), "stopped"
        except Exception as error:  # An answer so odd that even describing it raised.
            reason = f"the case could not be evaluated: {sanitize.describe(error)}"
            result, cause = self.unanswered(case, reason, "shape"), "target"
        finally:
            judge_caller.reset(caller)
            current_ledger.reset(ledger)
        return self.adopt(result, cause, calls.target_calls, calls.judge_calls)

    def adopt(
        self,
        result: CaseResult,
        cause: Cause = "",
        target_calls: Sequence[Call] = (),
        judge_calls: Sequence[Call] = (),
    ) -> Evaluated:
        """A result, from wherever it came, made fit for the journal and the run."""
        result, text = sanitize.storable(result, self.secrets)
        cause = cause or ("assertion" if sanitize.has_error(result) else "")
        return Evaluated(result, text, cause, target_calls, judge_calls)

    def unanswered(self, case: Case, reason: str, kind: ErrorKind | None) -> CaseResult:
        """The result of a case on which every check errors, for this reason."""
        errors = [
            replace(sanitize.failure(judging.check, reason, self.secrets), judged=judging.judged)
            for judging in self._checks_of(case)
        ]
        return CaseResult(case.id, errors, None, (), bool(case.canary), self._band(case), kind)

    def answer(self, case: Case, calls: CaseCalls) -> Response:
        """One answer of the target, put on the bill. Raises `NoAnswer`."""
        try:
            response = calls.make(self.target, case)
        except Exception as error:
            calls.add_target_call(None)
            reason = f"the target raised {sanitize.describe(error)}"
            raise NoAnswer(reason, "target", "raised") from None
        if not isinstance(response, Response):
            calls.add_target_call((None, None))
            raise _misshapen(f"{type(response).__name__}: wrap it in Response(output=...)")
        usage, cost = calls.add_target_call((response.usage, response.cost_usd)) or (None, None)
        if cost is None and response.cost_usd is not None:
            raise _misshapen(f"cost_usd={response.cost_usd!r}, which is no amount of money")
        if usage is None and response.usage is not None:
            kind = type(response.usage).__name__
            raise _misshapen(f"a {kind} as usage: give Usage(input_tokens, output_tokens)")
        return response

    def verdict(
        self, judging: Judging, answers: Sequence[EvaluatorInputs], calls: CaseCalls
    ) -> Verdict:
        """One check's verdict on all the answers to a case."""
        return self.folded(judging, [self.ask(judging, answer, calls) for answer in answers])

    def ask(self, judging: Judging, answer: EvaluatorInputs, calls: CaseCalls) -> Verdict:
        """One check's verdict on one answer."""
        with judging.turn:
            if judging.judged:
                calls.admit()
            if not judging.meters:
                return sanitize.asked(judging.check, answer, self.secrets)
            with calls.metered(judging.meters):
                return sanitize.asked(judging.check, answer, self.secrets)

    def folded(self, judging: Judging, samples: Sequence[Verdict]) -> Verdict:
        check, agreement = judging.check, self.suite.min_agreement or 0.0
        try:
            verdict = sanitize.misnamed(check, samples) or combine_samples(
                samples, min_agreement=float(agreement)
            )
        except Exception as error:
            reason = f"the check's verdicts cannot be combined: {sanitize.describe(error)}"
            verdict = sanitize.failure(check, reason, self.secrets)
        return replace(verdict, judged=True) if judging.judged and not verdict.judged else verdict

    def _result(self, case: Case, calls: CaseCalls) -> CaseResult:
        if case.suspended is not None:
            return CaseResult(case.id, suspended=str(case.suspended), canary=bool(case.canary))
        answers, kept = [], []
        for _ in range(self.suite.samples):
            known = case.calibration
            response = Response(known.output, known.input) if known else self.answer(case, calls)
            answers.append(self._mapped(response, case))
            if self.suite.record_responses and not known:
                kept.append(_recorded(response))
        checks = self._checks_of(case)
        found = [self.verdict(judging, answers, calls) for judging in checks]
        found = sanitize.reconciled(found, [judging.check for judging in checks])
        return CaseResult(case.id, found, None, kept, bool(case.canary), self._band(case))

    def _mapped(self, response: Response, case: Case) -> EvaluatorInputs:
        try:
            return awaited(self.mapper(response, case))
        except Exception as error:
            reason = f"the mapper raised {sanitize.describe(error)}"
            raise NoAnswer(reason, "mapper", "raised") from None

    def _checks_of(self, case: Case) -> list[Judging]:
        if case.calibration is None:
            return list(self._checks.values())
        return [self._checks[self.suite.check_named(case.calibration.check).identity]]

    def _band(self, case: Case) -> CalibrationBand | None:
        if (known := case.calibration) is None:
            return None
        identity = self.suite.check_named(known.check).identity
        return CalibrationBand(known.check, known.low, known.high, identity)


def _recorded(response: Response) -> RecordedResponse:
    try:
        return recorded(response)
    except Exception as error:
        raise _misshapen(f"an answer that cannot be recorded: {error}") from None


def _misshapen(what: str) -> NoAnswer:
    return NoAnswer(f"the target returned {what}", "target", "shape")
