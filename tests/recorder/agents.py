"""An agent's turn on each API, and the means to see what a run makes of it."""

import json

from digline.run import Case, Response, default_mapper
from support.running import run_of, suite_of

GPT, CLAUDE, NOVA = "gpt-4o-mini", "claude-haiku-4-5", "amazon.nova-lite-v1:0"
CLAUDE_ON_BEDROCK = "anthropic.claude-haiku-4-5-20251001-v1:0"
# Of a reply of the mock, at the list prices.
COST = {GPT: 21e-6, CLAUDE: 150e-6, NOVA: 8.4e-6, CLAUDE_ON_BEDROCK: 150e-6}
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}


def chat(question, result=None):
    """The arguments of a turn's first call or, with the tool's `result`, of its second."""
    messages = [{"role": "user", "content": question}]
    if result:
        messages.append({"role": "tool", "tool_call_id": "call_1", "content": result})
    function = {"name": "find", "parameters": SCHEMA, "strict": True}
    tools = [{"type": "function", "function": function}]
    return {"model": GPT, "messages": messages, "tools": tools}


def responses(question, result=None):
    tools = [{"type": "function", "name": "find", "parameters": SCHEMA}]
    if result:
        output = {"type": "function_call_output", "call_id": "call_1", "output": result}
        return {"model": GPT, "tools": tools, "input": [output], "previous_response_id": "resp_1"}
    return {"model": GPT, "tools": tools, "input": question}


def messages(question, result=None):
    turns = [{"role": "user", "content": question}]
    if result:
        block = {"type": "tool_result", "tool_use_id": "toolu_1", "content": result}
        turns.append({"role": "user", "content": [block]})
    tools = [{"name": "find", "input_schema": SCHEMA}]
    return {"model": CLAUDE, "max_tokens": 50, "messages": turns, "tools": tools}


def converse(question, result=None):
    turns = [{"role": "user", "content": [{"text": question}]}]
    if result:
        block = {"toolResult": {"toolUseId": "use_1", "content": [{"text": result}]}}
        turns.append({"role": "user", "content": [block]})
    tools = [{"toolSpec": {"name": "find", "inputSchema": {"json": SCHEMA}}}]
    return {"modelId": NOVA, "messages": turns, "toolConfig": {"tools": tools}}


def invoke(question, result=None):
    body = messages(question, result)
    del body["model"]
    return {"modelId": CLAUDE_ON_BEDROCK, "body": json.dumps(body)}


def messages_on_bedrock(question, result=None):
    return messages(question, result) | {"model": CLAUDE_ON_BEDROCK}


def cases(count):
    return [Case(f"c{n}", {"q": f"ask:find{n}:c{n}"}) for n in range(count)]


def seen(target, *checks, count=1, **options):
    """The run, and each case's response as the mapper got it."""
    answers = {}

    def mapper(response, case):
        answers[case.id] = response
        return default_mapper(response, case)

    return run_of(suite_of(*checks, cases=cases(count)), target, mapper=mapper, **options), answers


def asking(ask):
    """A target that has its question asked, and states nothing but an output."""

    def target(case):
        ask(case.vars["q"])
        return Response("yes")

    return target
