from types import SimpleNamespace as Fake
from typing import get_args

import pytest
from openai.types.chat.chat_completion import Choice

from digline.core import RefusedError
from digline.core.replies import CHAT_FINISHES
from digline.run import Case
from digline.targets import ModelPrice, Pricing, Usage, free
from digline_openai import NO_KEY, OpenAIJudge, OpenAITarget
from support.running import run_of, statuses, suite_of
from targets.mock_apis import VERDICT, Answer, busy, openai_reply

CASE = Case("a", {"q": "?"})
FREE = free("m")


@pytest.mark.parametrize(
    ("path", "posted"),
    [
        ("/v1/", "/v1/chat/completions"),
        ("/v1#part", "/v1/chat/completions"),
        ("/d?api-version=2024-10-21", "/d/chat/completions?api-version=2024-10-21"),
    ],
)
def test_the_endpoint_is_added_to_the_path_of_base_url(server, prompt, path, posted):
    server.answers(openai_reply("yes"))
    OpenAITarget(prompt, "m", 9, base_url=server.url + path, pricing=FREE)(CASE)
    assert server.posts[0].path == posted


def test_the_request_to_a_server_of_your_own(server, prompt, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    prompt.write_text("In JSON: {q}", encoding="utf-8")
    server.answers(openai_reply("{}", system_fingerprint="fp"))
    options = {"response_format": {"type": "json_object"}, "temperature": 0.5}
    extra = {"seed": 1, "top_k": 2}
    target = OpenAITarget(
        prompt, "m", 9, base_url=f"{server.url}/v1", pricing=FREE, extra_body=extra, **options
    )
    target(CASE)
    (post,) = server.posts
    assert (post.path, post.headers["Authorization"]) == (
        "/v1/chat/completions",
        f"Bearer {NO_KEY}",
    )
    messages = [{"role": "user", "content": "In JSON: ?"}]
    assert post.json == {"model": "m", "messages": messages, "max_tokens": 9, **options, **extra}
    recorded = {"base_url": server.host, "response_format": "json_object", "fingerprint": "fp"}
    assert target.config.items() >= (recorded | {"resolved_model": "m-1"}).items()


def test_openais_own_key_goes_to_no_other_company(monkeypatch):
    def key_for(base_url, **options):
        return (
            OpenAIJudge("m", base_url=base_url, **options).chat.client().api_key
        )  # Sends nothing.

    monkeypatch.setenv("OPENAI_API_KEY", "sk-proj-123456")
    assert key_for("https://llm.example/v1") == NO_KEY
    assert key_for("http://127.0.0.1:9") == key_for(None) == "sk-proj-123456"
    assert key_for("https://llm.example/v1", api_key_env="OPENAI_API_KEY") == "sk-proj-123456"
    monkeypatch.setenv("OPENAI_API_KEY", "router-123456")
    assert key_for("https://llm.example/v1") == "router-123456"
    with pytest.raises(RefusedError, match="variable ROUTER_KEY"):
        key_for("https://llm.example/v1", api_key_env="ROUTER_KEY")


def test_openai_itself_gets_the_newer_name_for_the_limit(server):
    server.answers(openai_reply(VERDICT))
    OpenAIJudge("gpt-6-luna")("p")
    assert server.posts[0].json["max_completion_tokens"] == 400


@pytest.mark.parametrize(
    ("write_rate", "usage"), [(4, Usage(60, 20, 30, 10, 5)), (None, Usage(70, 20, 30, 0, 5))]
)
def test_cached_tokens_are_taken_out_of_the_input(server, prompt, write_rate, usage):
    counts = {
        "prompt_tokens": 100,
        "completion_tokens": 20,
        "prompt_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 10},
        "completion_tokens_details": {"reasoning_tokens": 5},
    }
    server.answers(openai_reply("x", usage=counts))
    pricing = Pricing({"m": ModelPrice(1, 2, 3, write_rate)})
    assert OpenAITarget(prompt, "m", 9, pricing=pricing)(CASE).usage == usage


@pytest.mark.parametrize(
    ("counts", "usage"),
    [
        (
            {"prompt_tokens": 20, "completion_tokens": 424, "total_tokens": 1016},
            Usage(20, 996, 0, 0, 572),
        ),
        ({"prompt_tokens": 20, "total_tokens": 29}, Usage(20, 9, 0, 0, 9)),
        (
            {"prompt_tokens": 9, "completion_tokens": 8, "reasoning_tokens": 2, "total_tokens": 19},
            Usage(9, 10, 0, 0, 2),
        ),
        ({"prompt_tokens": 9, "completion_tokens": 1, "reasoning_tokens": 5}, Usage(9, 6, 0, 0, 5)),
        (
            {"prompt_tokens": 9, "completion_tokens": 1, "prompt_cache_hit_tokens": 4},
            Usage(5, 1, 4),
        ),
        (
            {"prompt_tokens": "9", "completion_tokens": 1.0, "prompt_tokens_details": None},
            Usage(9, 1),
        ),
        ({"input_tokens": 9, "output_tokens": 1}, Usage(9, 1)),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, None),
        ({"prompt_tokens": None, "completion_tokens": None}, None),
        ({"prompt_tokens": 9, "completion_tokens": -1}, None),
        ({}, None),
    ],
)
def test_usage_as_compatible_servers_send_it(server, prompt, counts, usage):
    server.answers(openai_reply("x", usage=counts))
    response = OpenAITarget(prompt, "m", 9, pricing=Pricing({"m": ModelPrice(1e6, 1e6)}))(CASE)
    cost = usage and usage.input_tokens + usage.output_tokens + usage.cache_read_tokens
    assert (response.output, response.usage, response.cost_usd) == ("x", usage, cost)


@pytest.mark.parametrize(
    ("own_url", "refused", "message"),
    [
        (True, "max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."),
        (False, "max_completion_tokens", "Unrecognized request argument: max_completion_tokens"),
    ],
)
def test_the_limit_goes_by_the_name_that_the_server_takes(
    server, prompt, own_url, refused, message
):
    refusal = Answer({"error": {"message": message}}, 400)
    server.answers(lambda request: refusal if refused in request.json else openai_reply("yes"))
    options = {"base_url": server.url if own_url else None, "pricing": FREE}
    cases = [Case(str(n), CASE.vars) for n in range(20)]
    run = run_of(suite_of(cases=cases), OpenAITarget(prompt, "m", 9, **options))
    assert statuses(run) == [["pass"]] * 20
    assert len(server.posts) <= 28
    with pytest.raises(Exception, match="max_completion_tokens"):
        OpenAITarget(prompt, "m", 9, token_param=refused, **options)(CASE)


def test_a_model_that_is_gone_is_named_with_its_shutdown_date(server):
    server.answers(Answer({"error": {"code": "model_not_found"}}, 404))
    with pytest.raises(RuntimeError, match="shutdown date of gpt-5-mini is 2026-12-11"):
        OpenAIJudge("gpt-5-mini")("p")


def test_every_finish_of_the_sdk_is_known():
    assert set(get_args(Choice.model_fields["finish_reason"].annotation)) <= set(CHAT_FINISHES)


def test_tool_calls_and_refusals_are_reported(server, prompt):
    called, refused = openai_reply(None, "tool_calls"), openai_reply(None)
    called["choices"][0]["message"]["tool_calls"] = [
        {"type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}},
        {"type": "function", "function": {"name": "g", "arguments": '{"a'}},
        {"type": "custom", "custom": {"name": "h", "input": "{}"}},
    ]
    refused["choices"][0]["message"]["refusal"] = "No."
    server.answers(called, refused)
    target = OpenAITarget(prompt, "m", 9, pricing=FREE)
    metadata = target(CASE).metadata
    assert (metadata["finish"], metadata["tools"]) == ("tool_use", ["f", "g", "h"])
    assert [call["arguments"] for call in metadata["tool_calls"]] == [{"a": 1}, '{"a', "{}"]
    assert target(CASE).metadata["finish"] == "filtered"


def test_a_failure_sent_with_status_200_is_an_error(server):
    server.answers({"error": {"message": "upstream is down"}})
    with pytest.raises(ValueError, match="upstream is down"):
        OpenAIJudge("m", pricing=FREE)("p")


def test_json_mode_outlives_failures_that_are_not_about_it(server):
    server.answers(busy(), Answer({"error": "too long"}, 400), openai_reply(VERDICT))
    judge = OpenAIJudge("m", pricing=FREE)
    with pytest.raises(Exception, match="too long"):
        judge("p")
    assert judge("p").score == 0.25
    assert [post.json["response_format"] for post in server.posts] == [{"type": "json_object"}] * 3


def test_only_a_judge_does_without_json_mode_where_it_is_refused(server, prompt):
    refusal = Answer({"error": "'response_format.type' must be 'json_schema' or 'text'"}, 400)
    server.answers(lambda r: refusal if "response_format" in r.json else openai_reply(VERDICT))
    judge = OpenAIJudge("m", pricing=FREE)
    assert (judge("p").score, judge("p").score, len(server.posts)) == (0.25, 0.25, 3)
    prompt.write_text("In JSON: {q}", encoding="utf-8")
    with pytest.raises(Exception, match="response_format"):
        OpenAITarget(prompt, "m", 9, pricing=FREE, response_format={"type": "json_object"})(CASE)


def test_a_fake_client_needs_only_the_essentials(prompt):
    def create(*, model, messages, max_completion_tokens, seed):
        usage = Fake(prompt_tokens=1, completion_tokens=2)
        return Fake(choices=[Fake(message=Fake(content=f"seed {seed}"))], usage=usage)

    client = Fake(chat=Fake(completions=Fake(create=create)))
    target = OpenAITarget(prompt, "gpt-5", 9, client=client, extra_body={"seed": 3})
    assert target(CASE).output == "seed 3"


def test_one_turn_in_a_list_of_turns_is_a_conversation_and_several_are_refused(server, prompt):
    prompt.write_text("{question}", encoding="utf-8")
    server.answers(openai_reply("x"))
    turn = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
    target = OpenAITarget(prompt, "m", 9, pricing=FREE)
    target(Case("a", {"question": [turn]}))
    assert server.posts[0].json["messages"] == turn
    with pytest.raises(RefusedError, match="`question` has several turns"):
        target.preflight([Case("a", {"question": [turn, turn]})])


def test_an_admin_key_in_the_environment_is_never_sent(server, prompt, monkeypatch):
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "sk-admin-0123456789abcdef")
    prompt.write_text("{q}", encoding="utf-8")
    server.answers(openai_reply("x"))
    extra = {"seed": 1, "extra_headers": {"X-Team": "evals"}}
    OpenAITarget(prompt, "m", 9, pricing=FREE, extra_body=extra)(Case("a", {"q": "Why?"}))
    (sent,) = server.posts
    assert "sk-admin" not in str(sent.headers) and sent.headers["X-Team"] == "evals"
    assert sent.json["seed"] == 1 and "extra_headers" not in sent.json
    assert "stainless" not in str(sent.headers).lower()
