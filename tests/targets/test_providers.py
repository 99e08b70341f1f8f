"""What holds for each of the three providers, through its real SDK."""

import copy
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from digline.core import ClaimReply, JudgeAbstained, JudgeReply, LlmRubric, RefusedError
from digline.run import Case, Response, Suite, execute
from digline.targets import CLAIM_SYSTEM, ModelPrice, Pricing, Usage, free
from targets.mock_apis import KEY, VERDICT, Answer, Server

CASE = Case("a", {"q": "when?"})
PRICING = Pricing({"m": ModelPrice(1000, 2000)})


def test_a_target_reports_its_answer_and_its_cost(server, api, prompt):
    server.answers(api.reply("at nine"))
    target = api.provider.target(prompt, "m", 9, system="Be {q}", temperature=0, pricing=PRICING)
    target.preflight([CASE])
    response = target(CASE)
    assert (response.output, response.input) == ("at nine", "Question: when?")
    assert (response.usage, response.cost_usd) == (Usage(10, 5), 0.02)
    assert response.metadata.items() >= {"model": "m", "finish": "stop", "input_tokens": 10}.items()
    assert "Be when?" in server.posts[0].text
    settings = {"provider": api.provider.name, "model": "m", "max_tokens": 9, "temperature": 0}
    assert target.config.items() >= settings.items()
    assert target.artifacts() == (prompt.resolve(),)
    assert target.concurrent


def test_a_judge_keeps_its_totals_across_threads(server, api):
    server.answers(Answer(status=400), api.reply("no verdict"), api.reply(VERDICT))
    judge = api.provider.judge("m", pricing=PRICING)
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(judge, "prompt") for _ in range(20)]
    replies = [call.result() for call in calls if not call.exception()]
    assert replies == [JudgeReply(0.25, "no opening hours")] * 19
    assert (judge.calls, judge.raised_calls, judge.tokens) == (20, 1, Usage(200, 100))
    assert judge.spent_usd == pytest.approx(0.4)


def test_a_run_bills_its_judge_and_asks_it_about_half_a_character(server, api):
    server.answers(api.reply(VERDICT), api.reply(VERDICT, api.cut_short))
    check = LlmRubric("Has hours", api.provider.judge("m", pricing=PRICING), 0.5, 0.1)
    suite = Suite("t", "e", "s", cases=[Case("a"), Case("b")], assertions=[check])
    run = execute(suite, lambda _: Response("nine \ud83d"), created_at="2026-01-01T00:00:00+00:00")
    first, second = (result.verdicts[0] for result in run.results)
    assert (first.status, second.status) == ("fail", "error")
    assert "token limit" in second.reason
    assert (run.usage.judge.calls, run.usage.judge.spent_usd) == (3, 0.06)
    assert run.judge_config.identities == (f"{api.provider.name}/m",)
    assert r"nine \\ud83d" in server.posts[0].text


def test_a_claim_judge_has_its_own_instructions(server, api):
    server.answers(api.reply('{"supported": 1, "total": 2, "reason": "r"}'))
    assert api.provider.claim_judge("m", pricing=PRICING)("p") == ClaimReply(1, 2, "r")
    assert CLAIM_SYSTEM[:40] in server.posts[0].text


def test_a_reply_without_token_counts_has_a_cost_only_from_a_free_model(server, api, prompt):
    server.answers(api.reply("x", usage=None))
    assert api.provider.target(prompt, "m", 9, pricing=free("m"))(CASE).cost_usd == 0
    response = api.provider.target(prompt, "m", 9, pricing=PRICING)(CASE)
    assert (response.output, response.usage, response.cost_usd) == ("x", None, None)


@pytest.mark.parametrize("first", ["I cannot say", '{"abstain": true, "reason": "x"}', ""])
def test_a_judge_is_asked_once_more(server, api, first):
    judge = api.provider.judge("m", pricing=PRICING)
    server.answers(api.reply(first), api.reply(VERDICT), api.reply(first))
    assert (judge("p").score, judge.calls) == (0.25, 2)
    with pytest.raises((ValueError, JudgeAbstained)):
        judge("p")
    assert len(server.posts) == 4


def test_so_it_is_after_a_reply_that_is_not_json(server, api):
    judge = api.provider.judge("m", pricing=PRICING)
    server.answers(b"<html>", api.reply(VERDICT))
    assert (judge("p").score, judge.calls, judge.raised_calls) == (0.25, 2, 0)


def limit_of(request):
    return int(re.search(r'"max_?(?:completion_)?[tT]okens": ?(\d+)', request.text)[1])


def test_a_judges_default_limit_rises_for_a_model_that_thinks(server, api):
    cut = api.reply("", api.cut_short)
    server.answers(lambda request: cut if limit_of(request) < 3000 else api.reply(VERDICT))
    judge = api.provider.judge("m", pricing=PRICING)
    assert (judge("p").score, judge("p").score, judge.config["max_tokens"]) == (0.25, 0.25, 400)
    with pytest.raises(ValueError, match="token limit, max_tokens=400"):
        api.provider.judge("m", max_tokens=400, pricing=PRICING)("p")
    assert list(map(limit_of, server.posts)) == [400, 8192, 8192, 400, 400]


def test_a_limit_that_the_model_refuses_falls_again(server, api):
    refusal = Answer({"message": "max_tokens is too large"}, 400)
    server.answers(api.reply("", api.cut_short), refusal, api.reply(VERDICT))
    judge = api.provider.judge("m", pricing=PRICING)
    assert (judge("p").score, judge("p").score) == (0.25, 0.25)
    assert list(map(limit_of, server.posts)) == [400, 8192, 400, 400]


def test_preflight_lists_every_problem(api, prompt, monkeypatch):
    monkeypatch.setitem(sys.modules, api.package, None)
    unpriced = f"no price is known for the model 'm'.*pip install {api.package}"
    with pytest.raises(RefusedError, match=unpriced + r".*\{q\} of .*prompt\.txt in case 'b'"):
        api.provider.target(prompt, "m", 9).preflight([CASE, Case("b")])
    with pytest.raises(RefusedError, match=unpriced):
        api.provider.judge("m").preflight()


def test_a_missing_key_is_refused_before_any_call(server, api, monkeypatch):
    monkeypatch.delenv(api.key_variable)
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(RefusedError, match=api.key_variable):
        api.provider.judge("m", pricing=PRICING).preflight()
    assert server.posts == []


def test_a_key_that_the_server_echoes_is_masked(server, api):
    server.answers(Answer({"message": f"bad key {KEY}"}, 401))
    with pytest.raises(RuntimeError, match=r"bad key \*\*\*") as error:
        api.provider.judge("m", pricing=PRICING)("p")
    assert error.value.__suppress_context__


def test_a_redirect_takes_no_key_elsewhere(server, api):
    with Server() as other:
        server.answers(Answer({}, 307, {"Location": other.url}))
        with pytest.raises(Exception, match="307"):
            api.provider.judge("m", pricing=PRICING)("p")
        assert other.posts == []


def test_a_fake_client_is_not_put_on_threads(api):
    assert not api.provider.judge("m", client=object()).concurrent


def test_a_judge_can_be_copied(api):
    judge = api.provider.judge("m")
    assert copy.deepcopy(judge).config == judge.config


def test_declaring_a_suite_imports_no_library_and_needs_no_key(prompt, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    script = """if True:
        import sys
        from digline.targets import HttpTarget, resolve
        HttpTarget("http://127.0.0.1:1", body={}, output_path="a", headers_from_env={"A": "B"})
        for name in ("openai", "anthropic", "bedrock"):
            provider = resolve(name)
            provider.target("prompt.txt", "m", 9).price_digest, provider.judge("m")
        print(*sys.modules)
    """
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    libraries = {"openai", "anthropic", "boto3", "botocore", "httpx2"}
    assert not {*libraries, "importlib.metadata"} & set(loaded)
