from typing import get_args

import pytest
from anthropic.types import StopReason

from digline.core.replies import ANTHROPIC_FINISHES as FINISHES
from digline.run import Case
from digline.targets import Usage, finish_of, free
from digline_anthropic import AnthropicJudge, AnthropicTarget
from targets.mock_apis import VERDICT, Answer, anthropic_reply

CASE = Case("a", {"q": "?"})
FREE = free("m")


def test_the_request_and_its_prefill(server, prompt):
    server.answers(anthropic_reply("nine"))
    options = {"system": "Be brief", "temperature": 0.5}
    assert (
        AnthropicTarget(prompt, "m", 50_000, prefill="At ", pricing=FREE, **options)(CASE).output
        == "At nine"
    )
    messages = [{"role": "user", "content": "Question: ?"}, {"role": "assistant", "content": "At "}]
    assert server.posts[0].json == {
        "model": "m",
        "max_tokens": 50_000,
        "messages": messages,
        **options,
    }


@pytest.mark.parametrize(
    ("prefill", "text", "answer"), [("At ", "At nine", "At nine"), ("[", "[1]]", "[[1]]")]
)
def test_a_prefill_that_the_server_repeats_is_not_doubled(server, prompt, prefill, text, answer):
    server.answers(anthropic_reply(text))
    assert AnthropicTarget(prompt, "m", 9, prefill=prefill, pricing=FREE)(CASE).output == answer


def test_only_a_temperature_takes_the_older_version_of_the_api(server):
    server.answers(anthropic_reply(VERDICT))
    for temperature in (0, None):
        AnthropicJudge("m", temperature=temperature, pricing=FREE)("p")
    older, newer = (post.headers["anthropic-version"] for post in server.posts)
    assert older == "2023-06-01" != newer


def test_tokens_text_and_tools_are_told_apart(server, prompt):
    usage = {"input_tokens": 9, "output_tokens": 5, "output_tokens_details": {"thinking_tokens": 1}}
    usage |= {"cache_read_input_tokens": 3, "cache_creation_input_tokens": 2}
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    content = [
        {"type": "thinking", "thinking": "hm"},
        {"type": "text", "text": "a"},
        {"type": "server_tool_use", "id": "1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "1", "content": failure},
        {"type": "server_tool_use", "id": "2", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "2", "content": []},
        {"type": "text", "text": "b"},
        {"type": "tool_use", "id": "3", "name": "f", "input": {"x": 1}},
    ]
    server.answers(anthropic_reply("", content=content, usage=usage))
    response = AnthropicTarget(prompt, "m", 9, pricing=FREE)(CASE)
    assert (response.output, response.usage) == ("ab", Usage(9, 5, 3, 2, 1))
    statuses = [call["status"] for call in response.metadata["tool_calls"]]
    assert statuses == ["error", "success", "not_reported"]


def test_the_stop_reasons_of_the_sdk():
    assert set(FINISHES) <= set(get_args(StopReason))
    assert finish_of("pause_turn", FINISHES) == ("other", "pause_turn")


def test_a_judge_continues_its_prefill(server):
    server.answers(anthropic_reply(VERDICT.removeprefix("{")))
    assert AnthropicJudge("m", pricing=FREE)("p").score == 0.25


def test_a_judge_does_without_prefill_on_a_model_that_refuses_it(server):
    refusal = Answer({"error": {"message": "This model does not support prefill."}}, 400)
    server.answers(lambda r: refusal if r.json["messages"][1:] else anthropic_reply(VERDICT))
    judge = AnthropicJudge("m", pricing=FREE)
    assert (judge("p").score, judge("p").score, len(server.posts)) == (0.25, 0.25, 3)
