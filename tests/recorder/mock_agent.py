"""A model behind each API, streamed or not.

Asked `ask:TOOL:ORDER` or the docs' question, it calls a tool with that order if it is offered any.
Given the result, it says `done`. Each reply counts 100 tokens in and 10 out.
"""

import base64
import json
import os
import re
import struct
import zlib

from targets.mock_apis import Answer


def stop_tracing(monkeypatch):
    """No library is to send anything elsewhere, whatever the user's environment says."""
    for name in list(os.environ):
        if re.match(r"LANGCHAIN_|LANGSMITH_|OTEL_|LOGFIRE_|DIGLINE_RECORD|(?i:.*_proxy$)", name):
            monkeypatch.delenv(name)


def answer(request):
    body, path = request.json, request.path.partition("?")[0]
    asked = re.search(r"ask:(\w+):([\w-]+)", request.text)
    has_result = re.search(r'"tool",|"tool"}|tool_result|toolResult|_call_output', request.text)
    call = None
    if asked and not has_result and (body.get("tools") or body.get("toolConfig")):
        call = asked[1], {"order": asked[2]}
    elif not has_result and (order := re.search(r"Where is order (\w+)", request.text)):
        call = "order_status", {"order": order[1]}
    if path.endswith("/chat/completions"):
        reply, events = _chat(body, call)
    elif path.endswith("/responses"):
        reply, events = _responses(body, call)
    elif "/converse" in path:
        reply, events = _converse(call)
    else:
        reply, events = _messages(body, call)
    if path.endswith("/converse-stream"):
        return _frames(item for event in events for item in event.items())
    if path.endswith("/invoke-with-response-stream"):
        chunks = (base64.b64encode(json.dumps(event).encode()).decode() for event in events)
        return _frames(("chunk", {"bytes": chunk}) for chunk in chunks)
    return sse(events) if body.get("stream") else reply


def sse(events):
    lines = (
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return Answer("".join(lines).encode(), headers={"Content-Type": "text/event-stream"})


def _frames(events):
    """AWS's event stream encoding."""
    body = b""
    for kind, event in events:
        fields = {":message-type": "event", ":event-type": kind}
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in fields.items()
        )
        payload = json.dumps(event).encode()
        prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
        body += frame + struct.pack(">I", zlib.crc32(frame))
    return Answer(body, headers={"Content-Type": "application/vnd.amazon.eventstream"})


def _halves(call):
    text = json.dumps(call[1])
    return text[:5], text[5:]


def _chat(body, call):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    facts = {"id": "chatcmpl-1", "created": 1, "model": body["model"]}
    message, finish = {"role": "assistant", "content": "done"}, "stop"
    deltas = [{"role": "assistant", "content": "do"}, {"content": "ne"}]
    if call:
        first, rest = _halves(call)
        whole = {"id": "call_1", "type": "function"}
        listed = [whole | {"function": {"name": call[0], "arguments": first + rest}}]
        message, finish = {"role": "assistant", "content": None, "tool_calls": listed}, "tool_calls"
        begun = whole | {"index": 0, "function": {"name": call[0], "arguments": first}}
        deltas = [
            {"role": "assistant", "tool_calls": [begun]},
            {"tool_calls": [{"index": 0, "function": {"arguments": rest}}]},
        ]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    reply = facts | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return reply, [facts | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]


def _responses(body, call):
    text = {"type": "output_text", "text": "done", "annotations": []}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    if call:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": call[0]}
        item["arguments"] = json.dumps(call[1])
    item["status"] = "completed"
    begun = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"]}
    begun |= {"status": "in_progress", "output": []}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage |= {"input_tokens_details": {"cached_tokens": 0}}
    reply = begun | {"status": "completed", "output": [item], "usage": usage}
    return reply, [
        {"type": "response.created", "response": begun},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": reply},
    ]


def _messages(body, call):
    block, finish = {"type": "text", "text": "done"}, "end_turn"
    begun, deltas = block | {"text": ""}, [{"type": "text_delta", "text": "done"}]
    if call:
        block = {"type": "tool_use", "id": "toolu_1", "name": call[0], "input": call[1]}
        begun, finish = block | {"input": {}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(call)]
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
    message |= {"model": body.get("model", "claude-haiku-4-5-20251001")}
    message |= {"usage": {"input_tokens": 100, "output_tokens": 1}}
    usage = {"input_tokens": 100, "output_tokens": 10}
    return message | {"content": [block], "stop_reason": finish, "usage": usage}, [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": begun},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": finish}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]


def _converse(call):
    block, finish, start, deltas = {"text": "done"}, "end_turn", [], [{"text": "done"}]
    if call:
        use = {"toolUseId": "use_1", "name": call[0]}
        block, finish = {"toolUse": use | {"input": call[1]}}, "tool_use"
        start = [{"contentBlockStart": {"contentBlockIndex": 0, "start": {"toolUse": use}}}]
        deltas = [{"toolUse": {"input": half}} for half in _halves(call)]
    usage = {"usage": {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}}
    output = {"message": {"role": "assistant", "content": [block]}}
    return {"output": output, "stopReason": finish} | usage, [
        {"messageStart": {"role": "assistant"}},
        *start,
        *({"contentBlockDelta": {"contentBlockIndex": 0, "delta": delta}} for delta in deltas),
        {"messageStop": {"stopReason": finish}},
        {"metadata": usage},
    ]
