"""Every way of calling the three SDKs gives the case its steps, and changes nothing else."""

import asyncio
import json
import logging
import threading
from contextlib import suppress
from unittest import mock

import anthropic
import boto3
import openai
import pydantic
import pytest
from botocore.config import Config

from digline.core import CostBudget, MaxSteps, Never, Usage
from digline.core.awaiting import awaited
from digline.recorder import attach, episode, wrap
from digline.run import Response
from recorder.agents import (
    CLAUDE_ON_BEDROCK,
    COST,
    GPT,
    NOVA,
    asking,
    chat,
    converse,
    invoke,
    messages,
    messages_on_bedrock,
    responses,
    seen,
)
from recorder.mock_agent import answer, sse
from support.running import statuses
from targets.mock_apis import Answer, busy

OURS = {"suite": "support", "digline_vars": {"customer": 7}}
COUNTED = {"stream_options": {"include_usage": True}}


def bedrock():
    return boto3.client("bedrock-runtime", config=Config(max_pool_connections=32))


def anthropic_bedrock():
    url = bedrock().meta.endpoint_url
    keys = {"aws_access_key": "dummy", "aws_secret_key": "dummy"}
    return anthropic.AnthropicBedrock(base_url=url, aws_region="us-east-1", **keys)


def azure():
    url = str(openai.OpenAI().base_url)
    return openai.AzureOpenAI(azure_endpoint=url, api_key="dummy", api_version="2024-10-21")


def drained(manager, events=iter):
    with manager as stream:
        return list(events(stream))


async def read(stream):
    return [event async for event in await stream]


async def drained_async(manager):
    async with manager as stream:
        return [event async for event in stream]


O, A = openai.OpenAI, anthropic.Anthropic  # noqa: E741
SYNC = {
    "chat": (O, chat, lambda c, a: c.chat.completions.create(**a)),
    "chat-parse": (O, chat, lambda c, a: c.chat.completions.parse(**a)),
    "chat-streamed": (
        O,
        chat,
        lambda c, a: list(c.chat.completions.create(**a, stream=True, **COUNTED)),
    ),
    "chat-stream": (O, chat, lambda c, a: drained(c.chat.completions.stream(**a, **COUNTED))),
    "chat-beta": (O, chat, lambda c, a: c.beta.chat.completions.parse(**a)),
    "with-options": (
        O,
        chat,
        lambda c, a: c.with_options(timeout=60).copy().chat.completions.create(**a),
    ),
    "raw": (O, chat, lambda c, a: c.chat.completions.with_raw_response.create(**a).parse()),
    "raw-streamed": (
        O,
        responses,
        lambda c, a: list(c.with_raw_response.responses.create(**a, stream=True).parse()),
    ),
    "streaming-response": (
        O,
        chat,
        lambda c, a: drained(
            c.chat.completions.with_streaming_response.create(**a), lambda r: r.iter_lines()
        ),
    ),
    "azure": (azure, chat, lambda c, a: c.chat.completions.create(**a)),
    "responses": (O, responses, lambda c, a: c.responses.create(**a)),
    "responses-parse": (O, responses, lambda c, a: c.responses.parse(**a)),
    "responses-stream": (O, responses, lambda c, a: drained(c.responses.stream(**a))),
    "messages": (A, messages, lambda c, a: c.messages.create(**a)),
    "messages-streamed": (A, messages, lambda c, a: list(c.messages.create(**a, stream=True))),
    "messages-stream": (A, messages, lambda c, a: drained(c.messages.stream(**a))),
    "messages-raw": (A, messages, lambda c, a: c.messages.with_raw_response.create(**a).parse()),
    "messages-beta": (A, messages, lambda c, a: c.beta.messages.create(**a)),
    "messages-beta-stream": (A, messages, lambda c, a: drained(c.beta.messages.stream(**a))),
    "messages-middleware": (
        A,
        messages,
        lambda c, a: drained(c.with_middleware(lambda r, send: send(r)).messages.stream(**a)),
    ),
    "messages-on-bedrock": (
        anthropic_bedrock,
        messages_on_bedrock,
        lambda c, a: drained(c.messages.stream(**a)),
    ),
    "converse": (bedrock, converse, lambda c, a: c.converse(**a)["output"]),
    "converse-stream": (bedrock, converse, lambda c, a: list(c.converse_stream(**a)["stream"])),
    "invoke": (bedrock, invoke, lambda c, a: json.load(c.invoke_model(**a)["body"])),
    "invoke-stream": (
        bedrock,
        invoke,
        lambda c, a: list(c.invoke_model_with_response_stream(**a)["body"]),
    ),
}
AO, AA = openai.AsyncOpenAI, anthropic.AsyncAnthropic
ASYNC = {
    "chat": (AO, chat, lambda c, a: c.chat.completions.create(**a)),
    "chat-parse": (AO, chat, lambda c, a: c.chat.completions.parse(**a)),
    "raw": (AO, chat, lambda c, a: c.with_options().with_raw_response.chat.completions.create(**a)),
    "responses-streamed": (AO, responses, lambda c, a: read(c.responses.create(**a, stream=True))),
    "responses-stream": (AO, responses, lambda c, a: drained_async(c.responses.stream(**a))),
    "messages": (AA, messages, lambda c, a: c.messages.create(**a)),
    "messages-stream": (AA, messages, lambda c, a: drained_async(c.messages.stream(**a))),
}


def model_of(arguments):
    return arguments("").get("model") or arguments("")["modelId"]


def assert_whole_turns(run, answers, count, model):
    assert statuses(run) == [["pass"]] * count
    for n in range(count):
        response = answers[f"c{n}"]
        call = {"tool": f"find{n}", "arguments": {"order": f"c{n}"}, "status": "success"}
        call |= {"result": f"result of c{n}", "result_absence": None}
        assert response.metadata["steps"] == [
            {"index": 0, "actor": "model", "finish": "tool_use"},
            {"index": 1, "actor": "tool", **call},
            {"index": 2, "actor": "model", "finish": "stop"},
        ]
        assert response.metadata["tool_calls"] == [call]
        assert (response.metadata["tools"], response.metadata["finish"]) == ([f"find{n}"], "stop")
        assert response.usage == Usage(200, 20)
        assert response.cost_usd == pytest.approx(2 * COST[model])
        assert response.latency_ms > 0
    bill = run.usage.target
    assert (bill.calls, bill.tokens) == (count, Usage(200 * count, 20 * count))
    assert bill.spent_usd == pytest.approx(2 * count * COST[model], abs=1e-6)
    assert bill.every_cost_known and run.target_config.values["model"] == model


@pytest.mark.parametrize("way", SYNC)
def test_a_turn_gives_its_steps_and_is_sent_and_answered_as_without_wrapping(way, server):
    make, arguments, call = SYNC[way]
    client, replies = wrap(make()), []

    def target(case):
        replies.append(call(client, arguments(case.vars["q"]) | OURS))
        call(client, arguments(case.vars["q"], f"result of {case.id}"))
        return Response("yes")

    assert_whole_turns(*seen(target), 1, model_of(arguments))
    outside_a_run = call(client, arguments("ask:find0:c0") | OURS)
    assert replies[0] == outside_a_run == call(make(), arguments("ask:find0:c0"))
    assert server.posts[0].json == server.posts[2].json == server.posts[3].json


def answering_together(server, count):
    """No request is answered until `count` are in flight."""
    barrier = threading.Barrier(count, timeout=60)
    server.answers(lambda request: (barrier.wait(), answer(request))[1])


@pytest.mark.parametrize("timeout", [None, 600])
@pytest.mark.parametrize("way", ["chat-streamed", "messages", "converse-stream"])
def test_with_32_cases_in_flight_no_step_lands_on_another_case(way, timeout, server):
    make, arguments, call = SYNC[way]
    client = wrap(make())
    answering_together(server, 32)

    def target(case):
        call(client, arguments(case.vars["q"]))
        call(client, arguments(case.vars["q"], f"result of {case.id}"))
        return Response("yes")

    assert_whole_turns(*seen(target, count=64, jobs=32, timeout=timeout), 64, model_of(arguments))


@pytest.mark.parametrize("way", ASYNC)
def test_an_async_client_with_32_cases_in_flight(way, server):
    make, arguments, call = ASYNC[way]
    client = wrap(make())
    answering_together(server, 32)

    async def target(case):
        await call(client, arguments(case.vars["q"]) | OURS)
        second = call(client, arguments(case.vars["q"], f"result of {case.id}"))
        await asyncio.ensure_future(second)
        return Response("yes")

    assert_whole_turns(*seen(target, count=32, jobs=32), 32, model_of(arguments))
    awaited(client.close())


@pytest.mark.parametrize("stream", [False, True])
def test_anthropic_s_tool_runner(stream, monkeypatch):
    @anthropic.beta_tool
    def find0(order: str) -> str:
        """Look an order up."""
        return f"result of {order}"

    def ask(question):
        request = messages(question) | OURS | {"tools": [find0], "stream": stream}
        client.beta.messages.tool_runner(**request).until_done()

    monkeypatch.setattr("targets.mock_apis.refusal_of", lambda request: None)  # It knows no beta.
    client = wrap(A())
    assert_whole_turns(*seen(asking(ask)), 1, messages("")["model"])


def first_of(stream, count):
    for _ in zip(range(count), stream, strict=False):
        pass


@pytest.mark.parametrize(
    ("make", "abandon"),
    [
        (O, lambda c, q: first_of(c.chat.completions.create(**chat(q), stream=True, **COUNTED), 1)),
        (O, lambda c, q: first_of(c.responses.create(**responses(q), stream=True), 2)),
        (A, lambda c, q: drained(c.messages.stream(**messages(q)), lambda s: [next(s), next(s)])),
        (bedrock, lambda c, q: first_of(c.converse_stream(**converse(q))["stream"], 2)),
    ],
)
def test_an_abandoned_stream_has_the_calls_that_began_and_an_unknown_cost(make, abandon, server):
    def the_start_only(request):
        whole = answer(request)
        if "converse" not in request.path:  # botocore reads ahead of the events that it gives.
            whole.headers["Content-Length"] = len(whole.body)
            whole.body = whole.body[: len(whole.body) * 3 // 5]
        return whole

    server.answers(the_start_only)
    client = wrap(make())
    run, answers = seen(asking(lambda q: abandon(client, q)), Never("find0"), CostBudget(1, 0))
    assert statuses(run) == [["fail", "error"]]
    assert [step["actor"] for step in answers["c0"].metadata["steps"]] == ["model", "tool"]
    assert (answers["c0"].usage, run.usage.target.every_cost_known) == (None, False)


def test_a_stream_that_was_not_asked_for_its_usage_says_how_to_get_a_cost():
    client = wrap(O())
    target = asking(lambda q: list(client.chat.completions.create(**chat(q), stream=True)))
    run, _ = seen(target, MaxSteps(1, "tool"), CostBudget(1, 0))
    assert statuses(run) == [["pass", "error"]]
    assert "include_usage" in run.results[0].verdicts[1].reason


def test_a_cut_stream_in_which_the_provider_could_run_a_tool_has_unknown_steps(server):
    server.answers(sse([{"type": "response.created", "response": {"id": "resp_1"}}]))
    client, hosted = wrap(O()), [{"type": "web_search"}]
    target = asking(
        lambda q: list(client.responses.create(model=GPT, input=q, tools=hosted, stream=True))
    )
    assert statuses(seen(target, Never("web_search"))[0]) == [["error"]]


@pytest.mark.parametrize(
    "reply",
    [
        {"id": "resp_1", "status": "queued", "output": []},
        {"error": {"message": "the gateway is down"}},
        {"choices": [{"message": {"tool_calls": 7}}]},
        [],
        Answer(b"<html>", headers={"Content-Type": "text/html"}),
    ],
)
def test_a_reply_that_cannot_be_read_reaches_the_application_and_passes_no_check(reply, server):
    server.answers(reply)
    client = wrap(O())
    target = asking(lambda q: client.responses.create(**responses(q)))
    run, answers = seen(target, Never("delete"), CostBudget(1, 0))
    assert (statuses(run), answers["c0"].output) == ([["error", "error"]], "yes")


def test_a_hosted_agent_s_steps_are_unknown_and_so_is_the_cost_of_an_image(server):
    client = wrap(O())

    def turn(path):
        server.answers(answer, {})
        client.chat.completions.create(**chat("hello"))
        client.post(path, cast_to=object, body={})

    for path, expected in {
        "/threads/thread_A1/runs": ["error", "error"],
        "/images/generations": ["pass", "error"],
        "/moderations": ["pass", "pass"],
    }.items():
        run, _ = seen(asking(lambda _, path=path: turn(path)), Never("delete"), CostBudget(1, 0))
        assert statuses(run) == [expected]
        assert run.usage.target.spent_usd == pytest.approx(COST[GPT])


@pytest.mark.parametrize("path", ["chat/completions", "{base}/chat/completions?a=1"])
def test_a_call_is_seen_however_its_path_is_spelt(path):
    client = wrap(O())
    url = path.format(base=str(client.base_url).rstrip("/"))
    with_post = asking(lambda q: client.post(url, cast_to=object, body=chat(q)))
    assert statuses(seen(with_post, Never("find0"))[0]) == [["fail"]]


def test_a_stream_that_is_read_as_raw_bytes_passes_no_check():
    create = wrap(O()).chat.completions.with_streaming_response.create

    def relay(question):
        with create(**chat(question), stream=True) as reply:
            return list(reply.http_response.iter_raw())

    assert statuses(seen(asking(relay), Never("find0"))[0]) == [["error"]]


def test_the_tool_calls_of_every_choice_are_steps(server):
    def two_choices(request):
        reply = answer(request)
        reply["choices"].insert(0, {"message": {"content": "no"}, "finish_reason": "stop"})
        return reply

    server.answers(two_choices)
    client = wrap(O())
    target = asking(lambda q: client.chat.completions.create(**chat(q), n=2))
    assert statuses(seen(target, Never("find0"))[0]) == [["fail"]]


def test_a_reply_that_parse_refuses_is_billed_and_a_refused_call_is_free(server):
    class Order(pydantic.BaseModel):
        number: int

    server.answers(busy(500), answer)
    client = wrap(O(max_retries=0))

    def target(case):
        request = {"model": GPT, "messages": [{"role": "user", "content": "hello"}]}
        with suppress(openai.InternalServerError):
            client.chat.completions.create(**request)
        client.chat.completions.parse(**request, response_format=Order)

    run, _ = seen(target)
    assert "ValidationError" in run.results[0].verdicts[0].reason
    bill = run.usage.target
    assert (bill.spent_usd, bill.tokens) == (pytest.approx(COST[GPT]), Usage(100, 10))


def test_a_tool_s_error_is_its_status_and_an_id_may_be_used_again():
    client = wrap(A())

    def target(case):
        for order, failed in [("a", True), ("b", False)]:
            client.messages.create(**messages(f"ask:find:{order}"))
            request = messages("", f"result of {order}")
            request["messages"][1]["content"][0]["is_error"] = failed
            client.messages.create(**request)
        return Response("yes")

    calls = seen(target)[1]["c0"].metadata["tool_calls"]
    assert [(call["status"], call["result"]) for call in calls] == [
        ("error", "result of a"),
        ("success", "result of b"),
    ]


def test_a_model_of_bedrock_with_a_format_of_its_own_has_its_tokens_from_the_headers(server):
    counts = {"x-amzn-bedrock-input-token-count": 100, "x-amzn-bedrock-output-token-count": 10}
    server.answers(Answer({"generation": "done"}, headers=counts))
    client = wrap(bedrock())
    target = asking(lambda q: client.invoke_model(modelId=NOVA, body=json.dumps({"prompt": q})))
    response = seen(target)[1]["c0"]
    assert (response.cost_usd, response.metadata["tools"]) == (pytest.approx(COST[NOVA]), [])


def test_an_arn_is_priced_by_its_profile_and_stored_without_the_account():
    arn = f"arn:aws:bedrock:us-east-1:123456789012:inference-profile/{CLAUDE_ON_BEDROCK}"
    client = wrap(bedrock())
    run, answers = seen(asking(lambda q: client.converse(**converse(q) | {"modelId": arn})))
    assert answers["c0"].cost_usd == pytest.approx(COST[CLAUDE_ON_BEDROCK])
    assert run.target_config.values["model"] == arn.replace("123456789012", "<account>")


@pytest.mark.parametrize("make", [O, A, bedrock])
def test_the_wrapped_client_is_the_client(make):
    client = make()
    kind = type(client)
    assert wrap(client, app="shop", tenant="acme", root=".") is client
    assert type(client) is kind


def test_wrapping_twice_or_after_use_counts_a_call_once():
    client = O()
    client.chat.completions.with_raw_response.create(**chat("hello"))
    wrap(wrap(client))
    create = client.chat.completions.with_raw_response.create
    assert seen(asking(lambda q: create(**chat(q), **OURS)))[1]["c0"].usage == Usage(100, 10)


def test_a_patch_of_the_sdk_s_class_still_takes_effect(server):
    client = wrap(O())
    with mock.patch("openai.resources.chat.completions.Completions.create", return_value="fake"):
        assert client.chat.completions.create(**chat("hello"), **OURS) == "fake"
    assert not server.posts


def test_what_is_no_client_is_returned_with_a_warning(caplog):
    fake = mock.MagicMock()
    with caplog.at_level(logging.WARNING):
        assert wrap(fake) is fake
    assert "MagicMock is no OpenAI, Anthropic or Bedrock client" in caplog.text


def test_outside_a_run_an_episode_has_an_id_and_changes_nothing():
    client = O()
    with episode(client, suite="support", case={"q": 1}) as turn, attach(turn.id):
        turn.output(client.chat.completions.create(**chat("hello"), **OURS).choices[0])
    assert len(bytes.fromhex(turn.id)) == 16


PRODUCTION = """
import json, sys
before = set(sys.modules)
from digline import recorder
print(json.dumps(sorted(name for name in set(sys.modules) - before if "digline" in name)))
import openai
for _ in range(2):
    client = recorder.wrap(openai.OpenAI(), app="shop", tenant="acme")
    with recorder.episode(client) as turn, recorder.attach(turn.id):
        client.chat.completions.create(model="m", messages=[], suite="support")
assert "digline.core" not in sys.modules and "openai.resources.beta" not in sys.modules
"""


@pytest.mark.parametrize(
    ("variable", "file", "warnings"),
    [("", None, 0), ("1", None, 1), ("", "on = true", 1), ("1", "on = false", 0), ("", "?", 0)],
)
def test_production_loads_no_engine_and_is_told_once_that_nothing_is_recorded(
    folder, variable, file, warnings
):
    if file:
        folder.write(".digline/acme/recorder.toml", file)
    before = list(folder.path.rglob("*"))
    done = folder.call("python", "-c", PRODUCTION, env={"DIGLINE_RECORD": variable})
    assert json.loads(done.stdout) == ["digline", "digline._native", "digline.recorder"]
    assert done.stderr.count("records no traffic") == len(done.stderr.splitlines()) == warnings
    assert list(folder.path.rglob("*")) == before
