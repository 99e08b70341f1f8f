"""Telling a model's answer from its reasoning, a refusal and a failed generation."""

import pytest

from digline.core import Contains, NotContains, ToolCalledWith, ToolsCalled
from digline.run import Case
from digline.targets import Completion, HttpTarget, ProviderTarget, Usage, free
from digline_anthropic import AnthropicTarget
from digline_openai import OpenAIJudge, OpenAITarget
from support.running import run_of, statuses, suite_of
from targets.mock_apis import VERDICT, anthropic_reply, openai_reply

CASE = Case("a", {"q": "?"})
FREE = free("m")


@pytest.fixture
def target(api, prompt):
    return api.provider.target(prompt, "m", 9, pricing=FREE)


class Plugin(ProviderTarget):
    def _complete(self, prompt, system):
        return self.reply


@pytest.fixture
def answer(prompt):
    def answer(reply):
        plugin = Plugin(prompt, "m", pricing=FREE)
        plugin.reply = (reply, Usage(1, 1)) if isinstance(reply, str) else reply
        return plugin(CASE).output

    return answer


def test_a_reply_without_an_answer_errors_and_names_the_cause(server, api, target):
    replies = {
        "token limit, max_tokens=9": api.reply("", api.cut_short),
        "no answer came before the token limit": api.reply("<think>Lisbon, or", api.cut_short),
        "content filter": api.reply("", api.filtered),
        f"generation failed (finish {api.failed}": api.reply("Half an ans", api.failed),
        "blank": api.reply(" \n"),
        "before its reasoning does": api.reply("<think>Lisbon"),
    }
    server.answers(*replies.values())
    suite = suite_of(NotContains("sorry"), cases=[Case(cause, CASE.vars) for cause in replies])
    for case in run_of(suite, target, jobs=1).results:
        assert case.verdicts[0].status == "error"
        assert case.case_id in case.verdicts[0].reason


def test_checks_see_the_answer_alone_and_that_no_tool_was_called(server, api, target):
    server.answers(api.reply("<think>Lisbon? I doubt it.</think>\nPorto."))
    tools = ToolsCalled([]), ToolsCalled(["f"], name="f"), ToolCalledWith("f", {"a": 1})
    suite = suite_of(Contains("Lisbon"), *tools, cases=[CASE], record_responses=True)
    run = run_of(suite, target)
    assert statuses(run) == [["fail", "pass", "fail", "fail"]]
    assert run.results[0].responses[0].output == "Porto."


def test_an_answer_that_is_cut_short_is_scored_as_far_as_it_goes(server, api, target):
    server.answers(api.reply("It is Lis", api.cut_short))
    response = target(CASE)
    assert (response.output, response.metadata["finish"]) == ("It is Lis", "length")


@pytest.mark.parametrize(
    "text",
    [
        "\n<think>\nLisbon?\n</think>\n\nPorto",
        "<think></think><thinking>Lisbon?</thinking>Porto",
        "Lisbon?\n</think>\nPorto",
        'Perhaps {"city": "Lisbon"}.</think>Porto',
        "<thought>Lisbon?</thought>Porto",
        "<reasoning>Lisbon?</reasoning>Porto",
        "[THINK]Lisbon?[/THINK]Porto",
        "<|channel|>analysis<|message|>Lisbon?<|end|><|start|>assistant<|channel|>final<|message|>Porto",
    ],
)
def test_reasoning_in_the_text_is_left_out(answer, text):
    assert answer(text) == "Porto"


@pytest.mark.parametrize(
    "text",
    [
        " Porto \n",
        "Models write <think>a</think> first.",
        "It ends at the </think> tag.",
        '{"tag": "a</think>b"}',
        "```\nx</think>\n```",
    ],
)
def test_an_answer_about_tags_stays_whole(answer, text):
    assert answer(text) == text


def test_a_tag_that_the_prompt_asks_for_is_part_of_the_answer(answer, prompt):
    prompt.write_text("{q} Begin with <reasoning>.", encoding="utf-8")
    assert answer("<think>a</think><reasoning>b</reasoning>c") == "<reasoning>b</reasoning>c"


def test_a_plugins_reply_is_read_like_any_other(answer):
    for reply in ("", Completion("Half", Usage(1, 1), "other", "ERROR")):
        with pytest.raises(ValueError, match=r"blank|generation failed"):
            answer(reply)
    assert answer(Completion("", None, "tool_use")) == ""


def test_a_prefill_alone_is_no_answer(server, prompt):
    server.answers(anthropic_reply("", content=[]))
    with pytest.raises(ValueError, match="blank"):
        AnthropicTarget(prompt, "m", 9, prefill="At ", pricing=FREE)(CASE)


@pytest.fixture(params=["provider", "http"])
def chat(request, server, prompt):
    """A target that reads chat completions."""
    if request.param == "provider":
        return OpenAITarget(prompt, "m", 9, pricing=FREE)
    return HttpTarget(server.url, body={}, output_path="choices.0.message.content")


def choice(message, finish="stop", **fields):
    return openai_reply(None, choices=[{"message": message, "finish_reason": finish} | fields])


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Lisbon?"}]}
CALL = {"name": "f", "arguments": "{}"}


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        (choice({"content": "Porto", "reasoning_content": "Lisbon?", "tool_calls": []}), "Porto"),
        (choice({"content": "Porto", "reasoning": "Lisbon?", "refusal": ""}, "eos"), "Porto"),
        (choice({"content": [THINKING, {"type": "text", "text": "Porto"}]}), "Porto"),
        (choice({"content": None, "refusal": "I will not."}), "I will not."),
        (choice({"content": [{"type": "refusal", "refusal": "I will not."}]}), "I will not."),
        (choice({"tool_calls": [{"type": "function", "function": CALL}]}, "tool_calls"), ""),
        (choice({"content": None, "function_call": CALL}, "function_call"), ""),
    ],
)
def test_answers_as_compatible_servers_send_them(server, chat, reply, output):
    server.answers(reply)
    assert chat(CASE).output == output


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (choice({"content": None, "reasoning_content": "Lisbon, or"}, "length"), "token limit"),
        (choice({"content": "", "reasoning": "Lisbon."}), "blank"),
        (choice({"content": [THINKING]}, "model_length"), "token limit"),
        (choice({"role": "assistant"}, "content_filter"), "content filter"),
        (choice({"content": "The first half"}, "content_filter"), "content filter"),
        (choice(None, "content_filter: PROHIBITED_CONTENT"), "content filter"),
        (choice({}, "function_call_filter: MALFORMED_FUNCTION_CALL"), "generation failed"),
        (choice({"content": "The first half"}, "abort"), "generation failed"),
        (choice({"content": None}, "tool_calls"), "blank"),
        (choice({"content": ""}, "error", error={"code": 400, "message": "too long"}), "too long"),
        (openai_reply(None, choices=[]), "choices"),
    ],
)
def test_failed_generations_as_compatible_servers_send_them(server, chat, reply, cause):
    server.answers(reply)
    with pytest.raises(ValueError, match=cause):
        chat(CASE)
    assert len(server.posts) == 1


def test_an_error_in_a_successful_reply_is_retried_as_its_code_says(server, chat):
    upstream = choice({"content": "Half"}, "error", error={"code": 502, "message": "upstream"})
    server.answers(upstream, {"error": {"code": "rate_limit_exceeded"}}, openai_reply("Porto"))
    assert (chat(CASE).output, len(server.posts)) == ("Porto", 3)


def test_a_judge_reads_the_same_shapes_but_takes_no_refusal_for_a_verdict(server):
    judge = OpenAIJudge("m", pricing=FREE)
    parts = [THINKING, {"type": "text", "text": f"[THINK]{{'score': 1}}[/THINK]{VERDICT}"}]
    server.answers(choice({"content": parts}), choice({"refusal": VERDICT}))
    assert judge("p").score == 0.25
    with pytest.raises(ValueError, match="withheld"):
        judge("p")


CUT = "Lisbon, or perhaps"


@pytest.mark.parametrize(
    "reply",
    [
        openai_reply(CUT, "length", "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B"),
        openai_reply(CUT, "length", "Qwen/Qwen3-30B-A3B-Thinking-2507"),
        openai_reply(
            CUT, "length", usage={"prompt_tokens": 1, "completion_tokens": 9, "reasoning_tokens": 9}
        ),
        openai_reply(f"Okay, the user asks for a capital. {CUT}", "length"),
    ],
)
def test_cut_reasoning_that_the_chat_template_opened_is_no_answer(server, chat, reply):
    server.answers(reply)
    with pytest.raises(ValueError, match=r"still reasoning.*raise max_tokens"):
        chat(CASE)


@pytest.mark.parametrize(
    "reply",
    [
        openai_reply(f"Hm.\n</think>\n{CUT}", "length", "deepseek-r1"),
        choice({"content": CUT, "reasoning_content": "Hm."}, "length") | {"model": "deepseek-r1"},
        openai_reply(
            CUT,
            "length",
            "qwq",
            usage={"prompt_tokens": 1, "completion_tokens": 9, "reasoning_tokens": 4},
        ),
        openai_reply(CUT, "length", "qwen3-8b"),
    ],
)
def test_a_cut_answer_after_the_reasoning_is_scored(server, chat, reply):
    server.answers(reply)
    assert chat(CASE).output == CUT


APART = openai_reply("Lisbon", model="m")
APART["choices"][0]["message"]["reasoning_content"] = "Porto?"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("whole", [openai_reply("Porto?</think>Lisbon", model="m"), APART])
def test_another_reply_shows_that_the_template_opens_the_reasoning(server, chat, whole, order):
    server.answers(*[whole, openai_reply(CUT, "length", "m")][::order])
    suite = suite_of(Contains("Lisbon"), cases=[Case(name, CASE.vars) for name in "ab"])
    run = run_of(suite, chat, jobs=1)
    assert statuses(run) == [["pass"], ["error"]]
    assert "raise max_tokens" in run.results[1].verdicts[0].reason


@pytest.mark.parametrize(("cut_model", "status"), [("m", "error"), ("another", "pass")])
def test_a_functions_replies_show_it_for_the_model_that_gave_them(cut_model, status):
    replies = {
        "a": openai_reply("Porto?</think>Lisbon", model="m"),
        "b": openai_reply(CUT, "length", cut_model),
    }
    suite = suite_of(Contains("Lisbon"), cases=[Case("a"), Case("b")])
    assert statuses(run_of(suite, lambda case: replies[case.id])) == [["pass"], [status]]


@pytest.mark.parametrize("order", [1, -1])
def test_no_later_run_scores_or_keeps_the_cut_reasoning(folder, order):
    replies = [openai_reply("Porto?</think>Lisbon"), openai_reply(CUT, "length")][::order]
    source = f"""
        from digline.core import Contains
        from digline.run import Case, Suite

        suite = Suite("acme", "test", "support", [Contains("Lisbon")], [Case("0"), Case("1")])

        def target(case):
            return {replies!r}[int(case.id)]
    """
    folder.write("suite.py", source)
    folder.run()
    assert "Raise max_tokens" in folder.refused("run", "--retry-errors")
    assert "all 2 cases" in folder.digline("run", "--changed").stderr
    folder.digline("explain", exits=2)


def test_a_model_that_reasons_apart_and_only_at_times_has_its_cut_answer_scored():
    replies = {"c0": APART | {"model": "gemini-3"}, "c1": openai_reply(CUT, "length", "gemini-3")}
    run = run_of(suite_of(Contains("Lisbon"), cases=2), lambda case: replies[case.id])
    assert statuses(run) == [["pass"], ["pass"]]


def test_a_path_to_the_text_of_any_models_reply_leads_to_its_answer(server):
    facts = {"role": "assistant", "model": "deepseek-r1"}
    server.answers(
        anthropic_reply("Lisbon?</think>Porto", **facts),
        anthropic_reply(CUT, "max_tokens", **facts),
    )
    target = HttpTarget(server.url, body={}, output_path="content.0.text")
    assert target(CASE).output == "Porto"
    with pytest.raises(ValueError, match="still reasoning"):
        target(CASE)
