"""Streamed and plain-text replies to `HttpTarget`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import Faithfulness, MaxSteps, RefusedError, ToolCalledWith, Usage
from digline.core.replies import UnusableReply, read_completion
from digline.core.streams import Stream
from digline.run import Case
from digline.targets import HttpTarget, transport
from support.running import run_of, suite_of
from targets.mock_apis import Answer

CASE = Case("a")
SSE = {"Content-Type": "text/event-stream"}


def sse(*events):
    """Each event is its data, or its name and its data."""
    lines = []
    for event in events:
        name, data = event if isinstance(event, tuple) else (None, event)
        data = data if isinstance(data, str) else json.dumps(data)
        lines += [f"event: {name}\n"] * bool(name) + [f"data: {data}\n\n"]
    return "".join(lines).encode()


@pytest.fixture
def ask(server):
    def ask(body, output_path="", headers=SSE, pace=0, **options):
        server.answers(Answer(body, headers=headers, pace=pace))
        return HttpTarget(server.url, body={}, output_path=output_path, **options)(CASE)

    return ask


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def block(index, **delta):
    return {"type": "content_block_delta", "index": index, "delta": delta}


TOKENS = {"input_tokens": 10, "output_tokens": 5}
CHAT = [
    {"choices": []},
    chunk(role="assistant", reasoning_content="Rain?"),
    chunk(content="Sun"),
    chunk(content="ny."),
    chunk(tool_calls=[{"index": 0, "id": "c", "function": {"name": "f", "arguments": '{"a"'}}]),
    chunk(tool_calls=[{"index": 0, "function": {"arguments": ": 1}"}}]),
    chunk("tool_calls") | {"usage": {"prompt_tokens": 10, "completion_tokens": 5}},
]
MESSAGES = [
    {"type": "message_start", "message": {"content": [], "usage": TOKENS | {"output_tokens": 1}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    block(0, text="Sun"),
    {"type": "ping"},
    block(0, text="ny."),
    {
        "type": "content_block_start",
        "index": 1,
        "content_block": {"type": "tool_use", "name": "f", "input": {}},
    },
    block(1, partial_json='{"a"'),
    block(1, partial_json=": 1}"),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}},
]
OUTPUT = [
    {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Sunny."}],
    },
    {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a": 1}'},
]
RESPONSES = [
    {"type": "response.output_text.delta", "delta": "Sunny."},
    {
        "type": "response.completed",
        "response": {
            "object": "response",
            "status": "completed",
            "output": OUTPUT,
            "usage": TOKENS,
        },
    },
]
CONVERSE = [
    {"messageStart": {"role": "assistant"}},
    {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "Sunny."}}},
    {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"name": "f"}}}},
    {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolUse": {"input": '{"a": 1}'}}}},
    {"metadata": {"usage": {"inputTokens": 10, "outputTokens": 5}}},
    {"messageStop": {"stopReason": "tool_use"}},
]


@pytest.mark.parametrize(
    ("events", "paths"),
    [
        (CHAT, ["choices.0.delta.content", "choices.0.message.content"]),
        (MESSAGES, ["delta.text", "content.0.text"]),
        (RESPONSES, ["delta"]),
        (CONVERSE, ["contentBlockDelta.delta.text"]),
    ],
)
def test_a_models_stream_is_read_whole_or_not_at_all(ask, events, paths):
    response = ask(sse(*events))
    assert (response.output, response.usage) == ("Sunny.", Usage(10, 5))
    assert [(c["tool"], c["arguments"]) for c in response.metadata["tool_calls"]] == [
        ("f", {"a": 1})
    ]
    assert response.metadata["finish"] == "tool_use"
    for path in paths:
        response = ask(sse(*events), path, usage_path="usage")
        assert (response.output, response.usage) == ("Sunny.", Usage(10, 5))
    for kept in range(len(events)):
        with pytest.raises(ValueError, match="cut"):
            ask(sse(*events[:kept]), paths[0])
    with pytest.raises(ValueError, match="cut"):
        ask(sse(*events)[:-9])


@given(st.lists(st.text(), min_size=1), st.integers(1, 3))
def test_a_call_is_the_same_however_its_arguments_are_split(values, size):
    stream = Stream()
    for value in values:  # With one index for all, as Gemini sends them.
        stream.add(chunk(tool_calls=[{"index": 0, "function": {"name": "f"}}]))
        text = json.dumps({"v": value})
        for start in range(0, len(text), size):
            piece = {"arguments": text[start : start + size]}
            stream.add(chunk(tool_calls=[{"index": 0, "function": piece}]))
    with pytest.raises(UnusableReply, match="cut"):
        stream.reply()
    stream.done()
    assert [call.arguments["v"] for call in read_completion(stream.reply()).tool_calls] == values


SUN, NY = {"token": "Sun"}, {"token": "ny."}


@pytest.mark.parametrize(
    ("body", "path", "options"),
    [
        (sse(SUN, NY, "[DONE]"), "token", {}),
        (sse(SUN, NY, "[DONE]").replace(b"\n", b"\r\n").rstrip(), "token", {}),
        (b": hello\n\n" + sse(SUN, NY, ("end", "")), "token", {"headers": {"Content-Type": ""}}),
        (sse("Sun", "ny.", "[DONE]"), "", {}),
        (sse('"Sun"', '"ny."', ("done", "{}")), "", {}),
        (sse(("sources", ["x"]), ("token", "Sun"), ("token", "ny."), ("done", "")), "", {}),
        (sse(("log", "x"), ("token", "Sun"), ("token", "ny."), ("done", "")), "token", {}),
        (sse(("log", SUN), ("text", SUN), ("text", NY), "[DONE]"), "text.token", {}),
        (sse(SUN | {"type": "reasoning"}, SUN, NY, {"type": "finish"}), "token", {}),
        (sse(SUN, NY, {"done": True, "token": "Sunny."}), "token", {}),
        (sse({"token": "Sunny."}, ("done", {"token": "Sunny."})), "token", {}),
        (
            sse({"token": "S"}, SUN, {"token": "Sunny."}, "[DONE]"),
            "token",
            {"stream_pieces": {"token": "cumulative"}},
        ),
        (sse(SUN, NY, ("bye", "")), "token", {"stream_end": "bye"}),
        (sse(SUN, ("tool_error", {"error": "busy"}), NY, "[DONE]"), "token", {}),
        (sse(SUN, NY), "token", {"stream_end": "EOF"}),
        (
            b'{"token": "Sun", "done": false}\n{"token": "ny.", "done": true}\n',
            "token",
            {"headers": {"Content-Type": "application/x-ndjson"}},
        ),
    ],
)
def test_an_applications_own_stream(ask, body, path, options):
    assert ask(body, path, **options).output == "Sunny."


def test_pieces_stay_text(ask):
    body = sse("4", "2", " ", "true", "", "[1]", "[1]", "[DONE]") + b": bye\n\n"
    assert ask(body).output == "42 true[1][1]"
    assert ask(b"data: a\ndata: b\n\ndata: [DONE]\n\n").output == "a\nb"


def test_the_other_paths_are_looked_for_in_each_event(ask):
    calls = [("tool", {"call": {"name": name, "args": {}}}) for name in "ffg"]
    body = sse({"docs": [{"text": "a"}, "b"]}, *calls, SUN, {"usd": 1}, {"usd": 2, "done": True})
    response = ask(body, "token", context_path="docs", tool_calls_path="call", cost_path="usd")
    assert (response.context, response.cost_usd) == (("a", "b"), 2)
    assert response.metadata["tools"] == ["f", "f", "g"]


@pytest.mark.parametrize(
    ("body", "options", "named"),
    [
        (sse(SUN), {}, "cut.*stream_end"),
        (b"", {}, "cut"),
        (sse(SUN, ("end", ""), NY), {}, "cut"),
        (sse(SUN, "[DONE]"), {"stream_end": "bye"}, "cut"),
        (sse(SUN, NY)[:-5], {"stream_end": "EOF"}, "cut"),
        (sse(SUN, '{"token": "n', NY, "[DONE]"), {}, "not JSON"),
        (sse(SUN, ("error", "it broke"), "[DONE]"), {}, "it broke"),
        (sse(SUN, {"error": {"message": "it broke"}}, "[DONE]"), {}, "it broke"),
        (sse(SUN, {"type": "error", "errorText": "it broke"}, "[DONE]"), {}, "it broke"),
        (sse(SUN, "[ERROR] it broke", "[DONE]"), {}, "it broke"),
        (sse(SUN, {"type": "finish", "finishReason": "error"}), {}, "error"),
        (sse(SUN, {"status": "failed", "done": True}), {}, "failed"),
        (sse(("log", SUN), ("text", NY), "[DONE]"), {}, "put one's name before the path"),
        (sse({"text": "Sun"}, "[DONE]"), {}, "no event has a value"),
        (sse(SUN, "[DONE]"), {"output_path": ""}, "set output_path"),
        (sse(chunk(content="Sun"), chunk("error"), "[DONE]"), {"output_path": ""}, "failed"),
        (sse(*CHAT, {"error": "it broke"}), {"output_path": ""}, "it broke"),
    ],
)
def test_a_stream_that_is_cut_or_fails_is_no_short_answer(ask, body, options, named):
    with pytest.raises(ValueError, match=named):
        ask(body, **{"output_path": "token"} | options)


def test_an_error_event_is_retried_as_its_code_says(server):
    overloaded = ("error", {"type": "error", "error": {"type": "overloaded_error"}})
    server.answers(
        *(Answer(body, headers=SSE) for body in (sse(*MESSAGES[:3], overloaded), sse(*MESSAGES)))
    )
    assert HttpTarget(server.url, body={}, output_path="")(CASE).output == "Sunny."


def test_limits_of_time_and_size_hold(ask, monkeypatch):
    with pytest.raises(RuntimeError, match="timed out"):
        ask(b": ping\n\n" * 500, pace=0.005, timeout=0.05)
    monkeypatch.setattr(transport, "LONGEST_REPLY", 2**20)
    with pytest.raises(ValueError, match="over 1 MiB"):
        ask(b": ping\n\n" * 2**18)


@pytest.mark.parametrize(
    ("kind", "body", "output"),
    [
        ("text/plain", " Søl.\n".encode(), " Søl.\n"),
        ("text/plain; charset=iso-8859-1", "Søl".encode("latin-1"), "Søl"),
        ("text/plain", b'{"a": 1}', '{"a": 1}'),
        ("text/plain", b"data: none was found\n", "data: none was found\n"),
        ("", b"42", "42"),
        ("application/json", b'"Sunny."', "Sunny."),
        ("application/json", b'{"a": 1}', {"a": 1}),
    ],
)
def test_the_whole_reply_as_the_output(ask, kind, body, output):
    assert ask(body, headers={"Content-Type": kind}).output == output


@pytest.mark.parametrize(
    ("kind", "body", "path", "named"),
    [
        ("text/plain", b"Sunny.", "answer", 'set output_path=""'),
        ("text/plain", b"\n", "", "blank"),
        ("text/plain", b"\xf8", "", "cannot be read"),
        ("text/html", b"<p>Log in</p>", "", "text/html"),
        ("application/json", b'{"error": "it broke"}', "", "it broke"),
    ],
)
def test_a_whole_reply_that_is_no_answer(ask, kind, body, path, named):
    with pytest.raises(ValueError, match=named):
        ask(body, path, {"Content-Type": kind})


@pytest.mark.parametrize(
    ("check", "path"),
    [
        (MaxSteps(1, "tool"), "steps_path"),
        (ToolCalledWith("f", {"a": 1}), "tool_calls_path"),
        (Faithfulness(print, 0.5, 0.1), "context_path"),
    ],
)
def test_a_check_without_its_path_is_refused_before_any_call(server, check, path):
    with pytest.raises(RefusedError, match=path):
        run_of(suite_of(check), HttpTarget(server.url, body={}, output_path="a", tools_path="t"))
    assert not server.posts


@pytest.mark.parametrize(
    ("parts", "names"),
    [
        ([("c", "del"), (None, "ete")], ["delete"]),
        ([("c", "del"), ("c", "e"), ("c", "te")], ["delete"]),
        ([("c", "delete"), ("c", "delete")], ["delete"]),
        ([("c", "find"), ("d", "delete")], ["find", "delete"]),
        ([(None, "find"), (None, "delete")], ["find", "delete"]),
    ],
)
def test_a_tools_name_may_come_in_pieces(parts, names):
    stream = Stream()
    for call_id, name in parts:
        stream.add(chunk(tool_calls=[{"index": 0, "id": call_id, "function": {"name": name}}]))
    stream.add(chunk(finish="tool_calls"))
    assert list(read_completion(stream.reply()).tools) == names


def tokens(*pieces):
    return sse(*({"token": piece} for piece in pieces), "[DONE]")


@pytest.mark.parametrize(
    "pieces",
    [
        ["a", "ab"],
        ["1", "1"],
        ["1", "10", "100"],
        ["S", "S", "Sun", "Sunny."],
        ["S", "S\ufffd", "Sø", "Søl"],
        ["Sun", "ny. ", "Sunny."],
    ],
)
def test_pieces_that_could_be_deltas_or_cumulative_need_the_setting(ask, pieces):
    with pytest.raises(ValueError, match='stream_pieces to map "token"'):
        ask(tokens(*pieces), "token")
    for how, text in (("delta", "".join(pieces)), ("cumulative", pieces[-1])):
        assert ask(tokens(*pieces), "token", stream_pieces={"token": how}).output == text


def test_a_text_that_grows_word_by_word_is_cumulative(ask):
    body = tokens("It", "It is", "It is sun", "It is sunny.")
    assert ask(body, "token").output == "It is sunny."


def test_a_repeated_token_among_others_is_a_delta(ask):
    assert ask(tokens("ha", "ha", "hah", "!"), "token").output == "hahahah!"


def test_the_last_token_may_come_with_the_end(ask):
    body = sse({"token": "1"}, {"token": "1", "done": True})
    with pytest.raises(ValueError, match="stream_pieces"):
        ask(body, "token")
    assert ask(body, "token", stream_pieces={"token": "delta"}).output == "11"


def test_each_path_has_its_own_kind_of_pieces(ask):
    body = sse(SUN | {"docs": ["a"]}, NY | {"docs": ["a", "b"]}, "[DONE]")
    with pytest.raises(ValueError, match='stream_pieces to map "docs"'):
        ask(body, "token", context_path="docs")
    response = ask(body, "token", context_path="docs", stream_pieces={"docs": "cumulative"})
    assert (response.output, response.context) == ("Sunny.", ("a", "b"))
    twice = sse(SUN, *[{"call": {"name": "f", "args": {}}}] * 2, "[DONE]")
    assert ask(twice, "token", tool_calls_path="call").metadata["tools"] == ["f", "f"]


@pytest.mark.parametrize("pieces", ["delta", {"token": "deltas"}, {"text": "delta"}])
def test_a_setting_that_would_do_nothing_is_refused(ask, pieces):
    with pytest.raises(RefusedError, match='"token": "delta"'):
        ask(b"", "token", stream_pieces=pieces)


@pytest.mark.parametrize("events", [MESSAGES, [{"type": "response.created"}, *RESPONSES], CONVERSE])
def test_a_later_reply_in_a_stream_hides_no_earlier_one(ask, events):
    with pytest.raises(ValueError, match="several replies"):
        ask(sse(*events, *events))
