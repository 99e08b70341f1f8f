"""A provider in a package of its own, which knows only the documented base classes."""

import sys

import pytest

from digline.core import LlmRubric, RefusedError
from digline.host import load_suite
from digline.run import Case, Suite, execute
from digline.targets import (
    Completion,
    ProviderNotFound,
    ProviderTarget,
    ToolCall,
    Usage,
    endpoint_host,
    free,
    installed,
    resolve,
)

PLUGIN = """
from dataclasses import dataclass
from digline.targets import *

@dataclass(frozen=True, slots=True)
class FlatPricing(Pricing):
    fee: float = 0.5

    def cost(self, model, usage):
        return self.fee

PRICING = FlatPricing({"parrot": ModelPrice(1, 1)})

class EchoTarget(ProviderTarget):
    provider = "echo"

    def __init__(self, prompt_file, model, *, pricing=PRICING):
        super().__init__(prompt_file, model, pricing=pricing)
        self._settings = self._templates = self._problems = {}

    @property
    def config(self):
        return {**super().config, **sent(top_k=3, top_p=None)}

    def _complete(self, prompt, system):
        return prompt, Usage(1, 1)

    def parse(self, text):
        return text.upper()

class _Echo(JudgeBase):
    provider = "echo"

    def __init__(self, model):
        super().__init__(model, max_tokens=10, pricing=PRICING)
        self._settings = self._count = self._call = None

    def _complete(self, system, prompt):
        finish, raw = finish_of("done", {"done": "stop"})
        return Completion('{"score": 1, "reason": "ok"}', Usage(2, 2), finish, raw, model="p-1")

class EchoJudge(_Echo, ScoreJudge): ...
class EchoClaimJudge(_Echo, ClaimCountJudge): ...

PROVIDER = Provider("echo", EchoTarget, EchoJudge, EchoClaimJudge)
"""
ENTRY_POINTS = """[digline.providers]
echo = echo_provider:PROVIDER
alias = echo_provider:PROVIDER
broken = no_such_module:PROVIDER
"""
CASE = Case("a", {"q": "hi"})


@pytest.fixture
def _plugin(tmp_path, monkeypatch):
    info = tmp_path / "echo_provider-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: echo-provider\nVersion: 1.0\n", encoding="utf-8")
    (info / "entry_points.txt").write_text(ENTRY_POINTS, encoding="utf-8")
    (tmp_path / "echo_provider.py").write_text(PLUGIN, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("echo_provider", None)


@pytest.mark.usefixtures("_plugin")
def test_it_loads_through_its_entry_point_and_runs(prompt):
    assert {"echo", "openai"} <= set(installed())
    assert "echo_provider" not in sys.modules
    echo = resolve("echo")
    target, check = echo.target(prompt, "parrot"), LlmRubric("r", echo.judge("parrot"), 0.5, 0.1)
    suite = Suite("t", "e", "s", cases=[CASE], assertions=[check], record_responses=True)
    run = execute(suite, target, created_at="2026-01-01T00:00:00+00:00")
    assert run.results[0].verdicts[0].status == "pass"
    assert run.results[0].responses[0].output == "QUESTION: HI"
    assert run.target_config.values == {"provider": "echo", "model": "parrot", "top_k": 3}
    assert run.judge_config.values["resolved_model"] == "p-1"
    assert (run.usage.target.spent_usd, run.usage.judge.spent_usd) == (0.5, 0.5)
    assert not target.concurrent


@pytest.mark.usefixtures("_plugin")
@pytest.mark.parametrize(
    ("name", "message"),
    [("eco", "there are: .*echo"), ("alias", "named 'alias'"), ("broken", "no_such_module")],
)
def test_a_provider_that_is_not_there_is_refused(name, message):
    with pytest.raises(ProviderNotFound, match=message):
        resolve(name)


class Scripted(ProviderTarget):
    provider = "scripted"

    def answered_by(self, model, fingerprint):
        self.reply = Completion("x", Usage(1, 1), model=model, fingerprint=fingerprint)
        self(CASE)
        return self.config.get("resolved_model"), self.config.get("fingerprint")

    def _complete(self, prompt, system):
        return self.reply


def test_one_model_answers_a_run_and_its_resumption(prompt):
    target, resumed = (Scripted(prompt, "m", pricing=free("m")) for _ in range(2))
    assert target.answered_by(None, None) == (None, None)
    assert target.answered_by("m-1", "a") == ("m-1", "a")
    assert target.answered_by("m-1", "b") == ("m-1", None)
    assert target.answered_by("m-1", "a") == ("m-1", None)
    resumed.seed_observed(target.config)
    assert resumed.answered_by("m-1", "a") == ("m-1", None)
    with pytest.raises(ValueError, match="is 'm-2', but this run began with 'm-1'"):
        resumed.answered_by("m-2", "a")


def test_two_system_prompts_are_refused(prompt):
    with pytest.raises(RefusedError, match="not both"):
        Scripted(prompt, "m", pricing=free("m"), system="a", system_file=prompt)


def test_a_completion_must_agree_with_itself():
    with pytest.raises(ValueError, match="same tools"):
        Completion("", Usage(1, 1), tools=("g",), tool_calls=(ToolCall("f", None, "success"),))
    with pytest.raises(ValueError, match="not both"):
        ToolCall("f", None, "success", "result", "not_recorded")


@pytest.mark.parametrize(
    ("url", "host"),
    [("HTTP://u:p@Ab.c:80/x", "ab.c:80"), ("ab.c/x", "ab.c"), ("http://a:x", None), (None, None)],
)
def test_only_the_host_of_an_address_is_recorded(url, host):
    assert endpoint_host(url) == host


UNPRICED = """
    from digline.core import CostBudget, LlmRubric, Usage
    from digline.run import Case, Suite
    from digline.targets import Completion, ModelPrice, Pricing, ProviderTarget, ScoreJudge

    PRICING = Pricing({"m": ModelPrice(1, 1)})
    USAGE = {"none": None, "cached": Usage(1, 1, cache_write_tokens=1)}


    class Target(ProviderTarget):
        def _complete(self, prompt, system):
            unpriced = "a tool's tokens are not counted" if prompt == "tool" else None
            return Completion(prompt, USAGE.get(prompt, Usage(1, 1)), unpriced=unpriced)


    class Judge(ScoreJudge):
        def _complete(self, system, prompt):
            return '{"score": 1, "reason": "ok"}', USAGE.get(prompt.split()[-1], Usage(1, 1))


    target = Target("prompt.txt", "m", pricing=PRICING)
    judge = Judge("m", max_tokens=9, pricing=PRICING)
    cases = [Case(q, {"q": q}) for q in ("none", "cached", "tool", "priced")]
    checks = [LlmRubric("Be kind.", judge, 0.5, 0.1), CostBudget(1, 0.1)]
    suite = Suite("acme", "test", "s", checks, cases)
"""


def test_a_call_without_a_cost_is_judged_and_says_why(folder, monkeypatch):
    folder.write("prompt.txt", "{q}")
    folder.write("suite.py", UNPRICED)
    reasons = [
        "a reply of 'm' reported no token counts",
        "the price of 'm' has no cache_write_per_mtok, and the call used such tokens",
        "a tool's tokens are not counted",
    ]
    assert folder.json("run", "--json")["unpriced"] == sorted(reasons)
    monkeypatch.chdir(folder.path)
    suite, loaded = load_suite("suite.py")
    target, judge = loaded.module.target, loaded.module.judge
    assert judge.every_cost_known
    run = execute(suite, target, created_at="2026-03-02T09:00:00+00:00")
    assert [case.verdicts[0].status for case in run.results] == ["pass"] * 4
    assert [case.verdicts[1].reason for case in run.results[:3]] == [
        f"the call has no cost: {reason}" for reason in reasons
    ]
    assert (judge.uncounted_calls, judge.unpriced_calls, judge.every_cost_known) == (1, 2, False)
    assert judge.pricing.why_unpriced("m", Usage(1, 1)) is None
    assert free("m").why_unpriced("m", None) is None
    with pytest.raises(KeyError, match="no price is known"):
        judge.pricing.why_unpriced("other", None)
