"""Function targets and `HttpTarget` hand over what real SDKs gave them, as objects or as JSON."""

import json

import pytest

from digline import recorder
from digline.core import Contains, EvaluatorInputs, Message, Never, Usage
from digline.core.replies import read_usage
from digline.run import Case, Response
from digline.targets import HttpTarget
from support.running import Custom, run_of, statuses, suite_of
from targets.mock_apis import anthropic_reply, bedrock_reply, openai_reply

QUESTION = {"role": "user", "content": "Weather in Oslo?"}
OSLO = {"city": "Oslo"}
CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "weather", "arguments": json.dumps(OSLO)},
}
ASKS = openai_reply(None, id="1", created=1, object="chat.completion")
ASKS["choices"] = [
    {
        "index": 0,
        "finish_reason": "tool_calls",
        "message": {"role": "assistant", "content": None, "tool_calls": [CALL]},
    }
]
ANSWERS = openai_reply("Sunny.", id="2", created=1, object="chat.completion")
ANSWERS["choices"][0]["index"] = 0
USE = {"type": "tool_use", "id": "c1", "name": "weather", "input": OSLO}
WHOLE_TURN = ["model", ("weather", OSLO, "success", "20 C"), "model"]
REQUESTED = [("weather", OSLO, "not_reported", None)]


def weather(city: str) -> str:
    """The weather in a city."""
    return "20 C"


def seen(answer, case=Case("a")):  # noqa: B008
    """What a check is given for this answer, and the tokens on the bill. It can be recorded."""
    given = []
    check = Custom(lambda check, inputs: given.append(inputs) or check._binary(True, "seen"))
    target = answer if callable(answer) else lambda case: answer
    run = run_of(suite_of(check, cases=[case], record_responses=True), target)
    assert statuses(run) == [["pass"]], run.results[0].verdicts[0].reason
    return given[0], run.results[0].responses[0]


def brief(call):
    return call.tool, json.loads(call.arguments), call.status, call.result


def calls_of(answer):
    return list(map(brief, seen(answer)[1].tool_calls))


def steps_of(answer, **case):
    steps = seen(answer, Case("a", case))[0].metadata["response"]["steps"]
    keys = ("tool", "arguments", "status", "result")
    return ["model" if s["actor"] == "model" else tuple(s[key] for key in keys) for s in steps]


def served(server, body, **paths):
    server.answers(body)
    return HttpTarget(server.url, body={}, **{"output_path": ""} | paths)


def test_chat_completions(server):
    from openai import OpenAI

    server.answers(ASKS, ANSWERS)
    with OpenAI() as client:
        asks, answers = (
            client.chat.completions.create(model="m", messages=[QUESTION]) for _ in "ab"
        )
    first, last = asks.choices[0].message, answers.choices[0].message

    for answer in (
        asks,
        asks.model_dump(),
        asks.choices[0],
        first,
        Response(asks),
        Response(first),
    ):
        assert calls_of(answer) == REQUESTED
    for message, calls in ((first, REQUESTED), (last, [])):
        glued = Response(message.content, metadata={"tool_calls": message.tool_calls})
        assert calls_of(glued) == calls
    for answer in (answers, Response(last.content, usage=answers.usage), served(server, ANSWERS)):
        inputs, kept = seen(answer)
        assert (inputs.output, kept.usage) == ("Sunny.", Usage(10, 5))
    assert seen(Response(last, usage=[asks.usage, answers.usage]))[1].usage == Usage(20, 10)

    messages = [QUESTION, first, {"role": "tool", "tool_call_id": "c1", "content": "20 C"}, last]
    assert steps_of(Response(last, metadata={"messages": messages})) == WHOLE_TURN
    assert steps_of(messages) == WHOLE_TURN
    assert seen(Response(messages))[0].output == [
        Message("user", "Weather in Oslo?"),
        Message("assistant", '[calls weather({"city":"Oslo"})]'),
        Message("tool", "20 C"),
        Message("assistant", "Sunny."),
    ]
    assert (
        seen(Response("x", [QUESTION, last]))[0].input
        == "user: Weather in Oslo?\nassistant: Sunny."
    )

    paths = {"output_path": "choices.0.message.content", "usage_path": "usage"}
    for body, calls in ((ASKS, REQUESTED), (ANSWERS, [])):
        assert (
            calls_of(served(server, body, tool_calls_path="choices.0.message.tool_calls", **paths))
            == calls
        )


def response_of(*output, status="completed", **fields):
    usage = {"input_tokens": 10, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 4}}
    return {"object": "response", "status": status, "output": list(output), "usage": usage} | fields


def said(text, **fields):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content} | fields


def test_the_responses_api(server):
    from openai import OpenAI

    call = {"type": "function_call", "id": "fc", "call_id": "c1", **CALL["function"]}
    thought = {"type": "reasoning", "id": "r", "summary": []}
    search = {"type": "web_search_call", "status": "completed", "action": {"type": "search"}}
    server.answers(
        response_of(thought, call),
        response_of(said("Looking.", phase="commentary"), search, said("Sunny.")),
        response_of(
            thought, status="incomplete", incomplete_details={"reason": "max_output_tokens"}
        ),
    )
    with OpenAI() as client:
        asks, answers, cut = (client.responses.create(model="m", input="?") for _ in "abc")

    for answer in (asks, Response(asks.output), Response("", metadata={"tool_calls": asks.output})):
        assert calls_of(answer) == REQUESTED
    inputs, kept = seen(answers)
    assert (inputs.output, kept.usage) == ("Sunny.", Usage(6, 5, 4))
    result = {"type": "function_call_output", "call_id": "c1", "output": "20 C"}
    items = [QUESTION, *asks.output, result, *answers.output]
    assert steps_of(Response(answers, metadata={"messages": items})) == [
        *WHOLE_TURN,
        ("web_search", {"type": "search"}, "success", None),
    ]
    assert "token limit" in run_of(suite_of(), lambda case: cut).results[0].verdicts[0].reason


def test_anthropic(server):
    from anthropic import Anthropic

    usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 4}
    facts = {"role": "assistant", "type": "message", "usage": usage}
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Looking."}, USE]
    body = anthropic_reply("", "tool_use", content=blocks, **facts)
    server.answers(body, anthropic_reply("Sunny.", **facts))
    with Anthropic() as client:
        asks, answers = (
            client.messages.create(model="m", max_tokens=9, messages=[QUESTION]) for _ in "ab"
        )

    for answer in (
        asks,
        Response(asks.content),
        Response("", metadata={"tool_calls": asks.content}),
    ):
        assert calls_of(answer) == REQUESTED
    assert seen(asks)[0].output == "Looking."
    assert seen(Response("", usage=answers.usage))[1].usage == Usage(10, 5, 4)
    failure = {"type": "tool_result", "tool_use_id": "c1", "is_error": True, "content": blocks[1:2]}
    messages = [QUESTION, {"role": "assistant", "content": asks.content}]
    messages += [{"role": "user", "content": [failure]}, answers]
    steps = steps_of(Response(answers, metadata={"messages": messages}))
    assert steps == ["model", ("weather", OSLO, "error", "Looking."), "model"]
    paths = {"output_path": "content.1.text", "tool_calls_path": "content", "usage_path": "usage"}
    assert calls_of(served(server, body, **paths)) == REQUESTED


def test_bedrock(server):
    import boto3

    use = {"toolUse": {"toolUseId": "c1", "name": "weather", "input": OSLO}}
    asking = {"message": {"role": "assistant", "content": [use]}}
    server.answers(bedrock_reply("", "tool_use", output=asking), bedrock_reply("Sunny."))
    client = boto3.client("bedrock-runtime")
    asks, answers = (client.converse(modelId="m") for _ in "ab")
    client.close()

    assert calls_of(asks) == REQUESTED
    assert (
        seen(answers)[1].usage
        == seen(Response("", usage=answers["usage"]))[1].usage
        == Usage(10, 5)
    )
    result = {"toolResult": {"toolUseId": "c1", "content": [{"text": "20 C"}]}}
    messages = [asks["output"]["message"], {"role": "user", "content": [result]}]
    assert steps_of([*messages, answers["output"]["message"]]) == WHOLE_TURN


def test_langchain(server):
    from langchain.agents import create_agent
    from langchain_core.load import dumpd
    from langchain_core.messages import AIMessage, message_to_dict
    from langchain_openai import ChatOpenAI

    server.answers(ASKS, ANSWERS)
    history = [("user", "Hello"), ("assistant", "Hi"), QUESTION]
    state = create_agent(ChatOpenAI(model="m"), [weather]).invoke({"messages": history})
    messages = state["messages"]

    assert steps_of(state, messages=history) == WHOLE_TURN
    assert steps_of(state) == ["model", *WHOLE_TURN]
    inputs, kept = seen(state, Case("a", {"messages": history}))
    assert (inputs.output, kept.usage) == ("Sunny.", Usage(20, 10))
    inputs, kept = seen(Response(state, context=["A forecast."]))
    assert (inputs.output, kept.context, kept.tools) == ("Sunny.", ("A forecast.",), ("weather",))
    asks = messages[3]
    assert (
        calls_of(asks)
        == calls_of(Response("", metadata={"tool_calls": asks.tool_calls}))
        == REQUESTED
    )
    assert seen(Response("", usage=asks.usage_metadata))[1].usage == Usage(10, 5)
    for dump in (dumpd, message_to_dict, lambda message: message.model_dump()):
        body = {"messages": list(map(dump, messages[2:]))}
        assert steps_of(served(server, body)) == WHOLE_TURN
        target = served(server, body | {"a": "x"}, output_path="a", steps_path="messages")
        assert steps_of(target) == WHOLE_TURN

    twice = AIMessage([USE], tool_calls=[{"name": "weather", "args": OSLO, "id": "c1"}])
    assert calls_of(twice) == REQUESTED
    broken = AIMessage("", invalid_tool_calls=[{"name": "delete", "args": "{", "id": "c2"}])
    assert seen(broken)[0].metadata["response"]["tools"] == ["delete"]


def test_pydantic_ai(server):
    from pydantic import BaseModel
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import RequestUsage

    class Forecast(BaseModel):
        sky: str

    async def model(messages, info):
        final = [ToolCallPart(tool.name, {"sky": "sunny"}) for tool in info.output_tools]
        parts = final or [TextPart("Sunny.")] if messages[1:] else [ToolCallPart("weather", OSLO)]
        usage = RequestUsage(input_tokens=10, output_tokens=5, cache_read_tokens=4)
        return ModelResponse(parts, usage=usage, finish_reason="tool_call" if final else None)

    results = []
    for output_type, output in ((Forecast, {"sky": "sunny"}), (str, "Sunny.")):
        agent = Agent(FunctionModel(model), tools=[weather], output_type=output_type)

        async def target(case, agent=agent):
            results.append(await agent.run("Weather in Oslo?"))
            return results[-1]

        inputs, kept = seen(target)
        assert (inputs.output, kept.usage) == (output, Usage(12, 10, 8, 0, 0))
        assert steps_of(Response(results[-1])) == WHOLE_TURN
        body = {"a": "x", "messages": json.loads(results[-1].all_messages_json())}
        target = served(server, body, output_path="a", steps_path="messages")
        assert steps_of(target) == WHOLE_TURN
    roles = [turn.role for turn in seen(results[-1].all_messages())[0].output]
    assert roles == ["user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 3, "output_tokens": 5, "cache_read_tokens": 4, "cache_write_tokens": 2},
        {
            "inputTokens": 3,
            "outputTokens": 5,
            "cacheReadInputTokens": 4,
            "cacheWriteInputTokens": 2,
        },
        {
            "input_tokens": 3,
            "output_tokens": 5,
            "cache_read_input_tokens": 4,
            "cache_creation_input_tokens": 2,
        },
        {
            "prompt_tokens": 9,
            "completion_tokens": 5,
            "prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 2},
        },
        {
            "input_tokens": 9,
            "output_tokens": 5,
            "total_tokens": 14,
            "input_token_details": {"cache_read": 4, "cache_creation": 2},
        },
        {
            "input_tokens": 9,
            "output_tokens": 5,
            "cache_read_tokens": 4,
            "cache_write_tokens": 2,
            "details": {},
        },
    ],
)
def test_the_caches_tokens_are_counted_once(server, usage):
    target = served(server, {"a": "x", "u": usage}, output_path="a", usage_path="u")
    assert read_usage(usage) == target(Case("a")).usage == Usage(3, 5, 4, 2)


def test_a_call_is_not_taken_for_a_block_of_text():
    call = {"type": "text", "name": "weather", "args": OSLO}
    assert calls_of(Response("x", metadata={"tool_calls": [call]})) == REQUESTED


def test_a_mapping_in_a_response_stays_the_structured_output():
    message = {"role": "assistant", "content": "Sunny."}
    assert (seen(Response(message))[0].output, seen(message)[0].output) == (message, "Sunny.")


@pytest.mark.parametrize("messages", [[QUESTION], [], "Hello", [{"note": "mine"}], 3])
def test_messages_without_a_reply_do_not_say_that_no_tool_was_called(messages):
    assert seen(Response("x", metadata={"messages": messages}))[1].tool_calls is None


SUNNY = {"role": "assistant", "content": "Sunny."}


@pytest.mark.parametrize(
    "metadata",
    [
        {"messages": [{"role": "tool", "tool_call_id": "c1", "content": "20 C"}, SUNNY]},
        {"messages": [{"role": "assistant", "tool_calls": 3}, SUNNY]},
        {"messages": [{"role": "assistant", "tool_calls": [{"odd": "weather"}]}, SUNNY]},
        {"messages": [{"role": "model", "parts": [{"functionCall": {"name": "weather"}}]}]},
        {"messages": [{"role": "assistant", "parts": [{"type": "tool-weather"}]}]},
        {"messages": [Message("user", "Weather?"), Message("assistant", "Sunny.")]},
        {"tool_calls": ["weather"]},
        {"tool_calls": None, "tools": None},
    ],
)
def test_calls_that_cannot_be_read_error_only_the_checks_of_calls(metadata):
    suite = suite_of(Contains("Sunny"), Never("weather"))
    run = run_of(suite, lambda case: Response("Sunny.", metadata=metadata))
    assert statuses(run) == [["pass", "error"]]


def test_wrapped_clients_know_more_than_the_last_reply(server):
    from openai import OpenAI

    def target(case):
        server.answers(ASKS, ANSWERS)
        return [client.chat.completions.create(model="m", messages=[QUESTION]) for _ in "ab"][1]

    with OpenAI() as client:
        recorder.wrap(client)
        inputs, kept = seen(target)
    assert (inputs.output, kept.usage) == ("Sunny.", Usage(20, 10))
    assert inputs.metadata["response"]["tools"] == ["weather"]


def test_calls_that_the_target_states_come_before_those_of_its_last_reply():
    from openai.types.chat import ChatCompletion

    answer = Response(ChatCompletion.construct(**ANSWERS), metadata={"tool_calls": [CALL]})
    assert calls_of(answer) == REQUESTED


def test_a_reply_without_an_answer_is_an_error_and_is_billed():
    blank = Response([{"type": "text", "text": ""}], cost_usd=0.5)
    run = run_of(suite_of(), lambda case: blank)
    assert (statuses(run), run.usage.target.spent_usd) == ([["error"]], 0.5)


def test_a_check_or_a_mapper_may_be_written_for_the_mappings_that_the_target_gave():
    messages = [QUESTION, {"role": "assistant", "content": "Sunny.", "mood": "glad"}]
    assert seen(Response(messages))[0].output[-1]["content"] == "Sunny."
    run = run_of(
        suite_of(Contains("glad")),
        lambda case: Response(messages),
        mapper=lambda response, case: EvaluatorInputs(response.output[-1]["mood"]),
    )
    assert statuses(run) == [["pass"]]


@pytest.mark.parametrize(
    "image",
    [
        {"image": {"format": "png", "source": {"bytes": b"\x89PNG" * 20_000}}},
        {"type": "image", "source": {"media_type": "image/png", "data": "iVBO" * 20_000}},
        {"type": "input_image", "image_url": "data:image/png;base64," + "iVBO" * 20_000},
        {"type": "image", "mime_type": "image/png", "base64": "iVBO" * 20_000},
    ],
)
def test_an_image_in_a_tools_result_is_recorded_without_its_body(image):
    row = {"json": {"data": "abcd", "bytes": 12}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [row, image]}
    messages = [{"role": "assistant", "content": [USE]}, {"role": "user", "content": [result]}]
    [call] = seen(Response("Sunny.", metadata={"messages": messages}))[1].tool_calls
    assert json.loads(call.result)[0] == row
    assert "[binary data]" in call.result and len(call.result) < 200
