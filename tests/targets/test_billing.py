"""What a run is billed for its calls to models, and the faults that stop it."""

import random
import threading
from contextlib import suppress
from dataclasses import dataclass, replace

import openai
import pytest

from digline.core import AssertionBase, Contains, NotContains
from digline.report.bill import bill_lines
from digline.run import Case, Limits, Response, RunStopped
from digline.run.engine.answers import TargetAnswers
from digline.run.engine.evaluate import Evaluator
from digline.run.engine.plan import RunContext
from digline.run.engine.runner import run_in_memory
from digline.targets import HttpTarget, ModelPrice, Pricing, ProviderTarget, Usage
from digline_openai import OpenAIJudge, OpenAITarget
from support.running import NOW, rubric, run_of, statuses, suite_of
from targets.mock_apis import APIS, KEY, VERDICT, Answer, busy, openai_reply

PRICING = Pricing({"m": ModelPrice(1, 1998)})
PRICE = 0.01
"""Of the mocks' replies, with 10 tokens in and 5 out."""


def cases(count):
    return [Case(f"c{n}", {"q": f"<{n}>"}) for n in range(count)]


def free_answer(case):
    return Response("yes", cost_usd=0)


@pytest.fixture
def target(api, prompt):
    return api.provider.target(prompt, "m", 5, pricing=PRICING)


def http_target(server, **paths):
    return HttpTarget(server.url, body={"q": "{q}"}, output_path="a", cost_path="usd", **paths)


def test_a_reply_that_is_rejected_is_on_the_bill(server, api, target):
    server.answers(api.reply("yes"), api.reply("", api.filtered), api.reply("x", api.failed))
    run = run_of(suite_of(cases=cases(3)), target, jobs=1)
    assert statuses(run) == [["pass"], ["error"], ["error"]]
    bill = run.usage.target
    assert (bill.calls, bill.tokens, bill.every_call_seen) == (3, Usage(30, 15), True)
    assert bill.spent_usd == pytest.approx(3 * PRICE)


@pytest.mark.parametrize(
    "rejected",
    [
        openai_reply("yes", model="m-2"),
        openai_reply(None),
        openai_reply({"not": "text"}),
        openai_reply("yes", choices=[]),
        openai_reply("", error={"code": 502}),
    ],
)
@pytest.mark.parametrize("side", ["target", "judge"])
def test_rejected_replies_reach_the_cap(server, prompt, rejected, side):
    server.answers(openai_reply(VERDICT), rejected)
    target, checks = OpenAITarget(prompt, "m", 5, pricing=PRICING), []
    if side == "judge":
        target, checks = free_answer, [rubric(OpenAIJudge("m", pricing=PRICING))]
    with pytest.raises(RunStopped, match=r"cap of 0\.03 USD is reached: 0\.030000 USD"):
        run_of(suite_of(*checks, cases=cases(50)), target, jobs=1, max_cost=0.03)
    assert len(server.posts) == 3


@pytest.mark.parametrize("body", [{"usd": PRICE}, {"usd": PRICE, "a": "yes", "c": "no object"}])
def test_an_applications_rejected_reply_reaches_the_cap(server, body):
    server.answers(body)
    with pytest.raises(RunStopped, match="is reached"):
        run_of(
            suite_of(cases=cases(50)), http_target(server, config_path="c"), jobs=1, max_cost=0.03
        )
    assert len(server.posts) == 3


@pytest.mark.parametrize("body", [None, b"<html>"])
def test_a_reply_that_cannot_be_priced_stops_a_capped_run_at_once(server, api, target, body):
    server.answers(body or api.reply("yes", usage=None))
    for system in (target, http_target(server)):
        with pytest.raises(RunStopped, match=r"reported no cost.* 0 of 9 cases"):
            run_of(suite_of(cases=cases(9)), system, jobs=1, max_cost=1)
    assert len(server.posts) == 2


def test_cached_tokens_without_a_rate_are_judged_and_billed_as_input(server, prompt):
    usage = {
        "prompt_tokens": 10,
        "completion_tokens": 5,
        "prompt_tokens_details": {"cached_tokens": 8},
    }
    server.answers(openai_reply("yes", usage=usage))
    run = run_of(
        suite_of(cases=cases(1)), OpenAITarget(prompt, "m", 5, pricing=PRICING), max_cost=1
    )
    assert statuses(run) == [["pass"]]
    assert list(bill_lines(run, 0)) == [
        "target: 1 call, 2 tokens in, 5 out, 8 more cached, 0.010000 USD"
    ]


def test_without_a_cap_it_is_judged_and_the_bill_says_so(server, api, target):
    server.answers(api.reply("yes", usage=None))
    run = run_of(suite_of(cases=cases(1)), target)
    assert (statuses(run), run.usage.target.every_cost_known) == ([["pass"]], False)


@pytest.mark.parametrize(("max_cost", "estimate"), [(None, 0), (1, PRICE)])
def test_an_attempt_that_timed_out_is_counted(server, api, target, max_cost, estimate):
    server.answers(Answer(delay=9), api.reply("yes"))
    bill = run_of(suite_of(cases=cases(1)), target, timeout=0.5, max_cost=max_cost).usage.target
    assert (bill.calls, bill.counted, bill.every_cost_known) == (2, 1, False)
    assert bill.spent_usd == pytest.approx(PRICE + estimate, abs=1e-4)


def test_a_function_around_a_target_is_billed_once_even_if_it_raises(server, prompt):
    server.answers(openai_reply("yes"))
    inner = OpenAITarget(prompt, "m", 5, pricing=PRICING)

    def target(case):
        response = inner(case)
        if case.id == "c0":
            raise KeyError("answer")
        return replace(response, cost_usd=response.cost_usd + (case.id == "c1"))

    bill = run_of(suite_of(cases=cases(3)), target).usage.target
    assert (bill.calls, bill.spent_usd) == (3, pytest.approx(1 + 3 * PRICE))


class Mix:
    """A server that fails at random, and charges for whatever a model worked on."""

    def __init__(self, seed, reply, filtered, unpriced):
        self.random, self.lock = random.Random(seed), threading.Lock()
        self.charged, self.answered = 0, set()
        self.replies = {
            "answer": (50, reply("yes")),
            "rate limit": (12, busy(429)),
            "error": (12, busy(500)),
            "timeout": (4, Answer(reply("yes"), delay=9)),
            "empty": (10, reply("")),
            "filtered": (10, filtered),
            "unpriced": (seed % 2 * 4, unpriced),
        }

    def __call__(self, request):
        with self.lock:
            weights = [weight for weight, _ in self.replies.values()]
            (kind,) = self.random.choices(list(self.replies), weights)
            self.charged += kind not in ("rate limit", "error")
            if kind == "answer":
                self.answered.add("c" + request.text.partition("<")[2].partition(">")[0])
        return self.replies[kind][1]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "kind", [*APIS, None], ids=lambda api: api.provider.name if api else "http"
)
def test_no_mix_of_failures_outruns_the_cap_or_is_scored(server, prompt, kind, seed):
    if api := kind:
        target = api.provider.target(prompt, "m", 5, pricing=PRICING)
        mix = Mix(seed, api.reply, api.reply("", api.filtered), api.reply("yes", usage=None))
    else:
        content = "choices.0.message.content"
        target = HttpTarget(server.url, body={"q": "{q}"}, output_path=content, cost_path="usd")
        filtered = openai_reply("", "content_filter", usd=PRICE)
        mix = Mix(seed, lambda text: openai_reply(text, usd=PRICE), filtered, openai_reply("yes"))
    server.answers(mix)
    jobs, ended = (1, 4)[seed // 2], []
    suite, limits = suite_of(NotContains("sorry"), cases=cases(200)), Limits(jobs, 0.4, 20 * PRICE)
    evaluator = Evaluator(suite, TargetAnswers(target), limits=limits)
    with pytest.raises(RunStopped):
        run_in_memory(RunContext(NOW), evaluator, [ended.append])
    assert 0 < mix.charged <= 20 + jobs - 1
    scored = {case.result.case_id for case in ended if case.result.verdicts[0].status != "error"}
    assert scored <= mix.answered
    assert (
        sum(call.cost is not None for case in ended for call in case.target_calls if call)
        <= 20 + jobs
    )


def error(status, message="no", code=None):
    return Answer(
        {"error": {"message": message, "code": code}, "message": f"{code} {message}"}, status
    )


FAULTS = {
    "credentials are refused (status 401)": error(401, f"Incorrect API key {KEY}"),
    "no credit or quota left (status 429)": error(429, code="insufficient_quota"),
    "no credit or quota left (status 402)": error(402),
    "model or URL is unknown (status 404)": error(404, code="model_not_found"),
}
LIKELY_FAULTS = {
    "credentials are refused (status 403)": error(403),
    "credentials are refused (status 400)": error(400, "API key not valid"),
    "no credit or quota left (status 400)": error(400, "Your credit balance is too low"),
    "model or URL is unknown (status 400)": error(400, "The provided model identifier is invalid"),
    "settings is refused (status 400)": error(400, "`temperature` is deprecated for this model"),
    "a pause of 3600 s (status 429)": busy(429, "3600"),
}


def stopped(server, suite, target, **limits):
    """Why the run stopped, and after how many requests."""
    before = len(server.posts)
    with pytest.raises(RunStopped) as stop:
        run_of(suite, target, **limits)
    assert KEY not in str(stop.value)
    return stop.value.fault.summary, len(server.posts) - before


def test_a_fault_that_will_not_pass_stops_the_run(server, api, target):
    judged = suite_of(rubric(api.provider.judge("m", pricing=PRICING)), cases=cases(99))
    for cause, answer in (FAULTS | LIKELY_FAULTS).items():
        server.answers(answer)
        for side, suite, system in [
            ("target", suite_of(cases=cases(99)), target),
            ("judge", judged, free_answer),
        ]:
            summary, requests = stopped(server, suite, system, jobs=1)
            assert summary.startswith(f"the {side} cannot") and summary.endswith(cause)
            assert requests == (1 if cause in FAULTS else 5)


@pytest.mark.parametrize("limits", [{"jobs": 8}, {"jobs": 1, "timeout": 60}])
def test_whatever_makes_the_call_is_stopped(server, prompt, limits):
    server.answers(error(401))
    provided = OpenAITarget(prompt, "m", 5, pricing=PRICING)

    with openai.OpenAI(max_retries=0) as client:

        def function(case):
            try:
                client.chat.completions.create(model="m", messages=[{"content": ""}], max_tokens=1)
            except openai.OpenAIError as failure:
                raise RuntimeError("the application failed") from failure

        async def coroutine(case):
            with suppress(Exception):
                return provided(case)

        class Plugin(ProviderTarget):
            def _complete(self, prompt, system):
                return function(None)

        given = OpenAITarget(prompt, "m", 5, pricing=PRICING, client=client)
        plugin = Plugin(prompt, "m", pricing=PRICING)
        for target in (function, coroutine, given, plugin, http_target(server)):
            summary, requests = stopped(server, suite_of(cases=cases(99)), target, **limits)
            assert "credentials" in summary
            assert requests <= 4 + limits["jobs"]


def test_failures_that_are_about_one_case_stop_nothing(server, prompt):
    flagged, quoting = error(403, "flagged by moderation"), error(400, "my credit balance")
    server.answers(*[flagged] * 6, *[error(400, "too long")] * 6, quoting, openai_reply("yes"))
    run = run_of(suite_of(cases=cases(14)), OpenAITarget(prompt, "m", 5, pricing=PRICING), jobs=1)
    assert statuses(run) == [["error"]] * 13 + [["pass"]]
    yes = {"a": "yes", "usd": 0}
    server.answers(*[error(401)] * 4, yes, *[error(404)] * 6, error(401), yes)
    run = run_of(suite_of(cases=cases(13)), http_target(server), jobs=1)
    assert statuses(run).count(["pass"]) == 2


GLOBAL_JUDGES = {}


def grade(text):
    return GLOBAL_JUDGES["tone"](text)


@dataclass(frozen=True)
class Tone(AssertionBase):
    KIND = "judged"

    name: str = "tone"
    threshold: float = 0.1
    tolerance: float = 0.0

    def __call__(self, inputs):
        reply = grade(inputs.output)
        return self._graded(reply.score, reply.reason)


def test_a_judge_that_a_check_holds_as_a_global_is_reported_and_capped(server, api, monkeypatch):
    monkeypatch.setitem(GLOBAL_JUDGES, "tone", api.provider.judge("m", pricing=PRICING))
    server.answers(api.reply(VERDICT))
    run = run_of(suite_of(Tone(), Contains("yes"), cases=2), free_answer, max_cost=1)
    assert run.judge_config.identities == (f"{api.provider.name}/m",)
    assert (run.usage.judge.calls, run.usage.judge.every_cost_known) == (2, True)
    with pytest.raises(RunStopped, match=r"0\.030000 USD spent, 3 of 9"):
        run_of(suite_of(Tone(), cases=9), free_answer, max_cost=0.03)
