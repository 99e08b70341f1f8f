"""A provider's target sends a case's list of messages as a conversation."""

import json

import pytest

from digline.core import JudgeReply, MaxSteps, Never, RefusedError
from digline.run import Case
from digline.targets import ProviderTarget, Usage, free
from digline_anthropic import AnthropicTarget
from digline_openai import OpenAITarget
from support.running import rubric, run_of, statuses, suite_of
from targets.mock_apis import anthropic_reply

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "I am {name}."},
    {"role": "assistant", "content": [{"type": "text", "text": "Hello."}]},
    {"role": "user", "content": "Who am I?"},
]
TURNS = [("user", "I am {name}."), ("assistant", "Hello."), ("user", "Who am I?")]
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
WITH_TOOLS = [
    {"role": "user", "content": "Go."},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "Done."},
    {"role": "user", "content": "And?"},
]


@pytest.fixture
def target(server, api, prompt):
    def target(text, **options):
        prompt.write_text(text, encoding="utf-8")
        server.answers(api.reply("Ada."))
        return api.provider.target(prompt, "m", 9, pricing=free("m"), **options)

    return target


def sent(server):
    """The last request's instructions and turns, whichever provider it was for."""

    def text(content):
        return content if isinstance(content, str) else content[0]["text"]

    request = server.posts[-1].json
    turns = [(each["role"], text(each["content"])) for each in request["messages"]]
    system = [text(request["system"])] if "system" in request else []
    system += [said for role, said in turns if role == "system"]
    return "\n\n".join(system), [turn for turn in turns if turn[0] != "system"]


def test_a_prompt_that_is_only_the_messages(server, target):
    prompts = []
    judge = rubric(lambda prompt: prompts.append(prompt) or JudgeReply(1, "right"))
    suite = suite_of(judge, MaxSteps(1, "model"), Never("f"), cases=[Case("a", {"chat": CHAT})])
    assert statuses(run_of(suite, target("{chat}\n", system="Be kind."))) == [["pass"] * 3]
    assert sent(server) == ("Be kind.\n\nBe brief.", TURNS)
    shown = "system: Be brief.\nuser: I am {name}.\nassistant: Hello.\nuser: Who am I?"
    assert prompts[0].endswith(f"Input:\n{shown}\n\nOutput to judge:\nAda.")


@pytest.mark.parametrize("messages", [CHAT, CHAT[1:3], [{"role": "user"}, "odd"]])
def test_messages_that_the_prompt_does_not_name_are_not_sent(server, target, messages):
    case = Case("a", {"messages": messages, "q": "Who am I?"})
    for text in ("{q}", "Who am I?"):
        (chat := target(text, system="Be kind.")).preflight([case])
        chat(case)
        assert sent(server) == ("Be kind.", [("user", "Who am I?")])


def test_a_spreadsheets_cell_may_hold_the_messages(server, target):
    typed = json.dumps(CHAT).replace('"user"', "“User”")
    for cell in (json.dumps(CHAT), repr(CHAT), f" {typed}"):
        target("{messages}")(Case("a", {"messages": cell}))
        assert sent(server) == ("Be brief.", TURNS)


def test_messages_amid_a_prompts_text_are_json(server, target):
    target("Sum up {messages}")(Case("a", {"messages": CHAT[3:]}))
    assert sent(server) == ("", [("user", 'Sum up [{"content":"Who am I?","role":"user"}]')])


def test_earlier_calls_go_as_the_api_takes_them(server, api, target):
    target("{messages}")(Case("a", {"messages": WITH_TOOLS}))
    if api.package == "openai":
        assert server.posts[0].json["messages"] == WITH_TOOLS
    else:
        said = ["Go.", '[calls f({"a":1})]', "[tool result: Done.]\n\nAnd?"]
        assert sent(server)[1] == list(zip(["user", "assistant", "user"], said, strict=True))


@pytest.mark.parametrize(
    ("messages", "named"),
    [
        (CHAT[:3], "ends with the assistant's turn"),
        (CHAT[:1], "no message of the user"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], "image_url"),
        ([*WITH_TOOLS[:2], WITH_TOOLS[2] | {"content": [{"base64": "aGk="}]}], "binary data"),
        ([CHAT[1], {"role": "agent", "content": "Hello."}, CHAT[3]], "message 2"),
    ],
)
def test_what_cannot_be_sent_is_refused_before_any_call(server, prompt, messages, named):
    prompt.write_text("{messages}", encoding="utf-8")
    suite = suite_of(cases=[Case("ok", {"messages": CHAT}), Case("bad", {"messages": messages})])
    with pytest.raises(RefusedError, match=f"case 'bad'.*{named}"):
        run_of(suite, OpenAITarget(prompt, "m", 9, pricing=free("m")))
    assert not server.posts


def test_the_prefill_follows_the_conversation(server, prompt):
    prompt.write_text("{messages}", encoding="utf-8")
    server.answers(anthropic_reply(" Ada."))
    target = AnthropicTarget(prompt, "m", 9, prefill="You are", pricing=free("m"))
    assert target(Case("a", {"messages": CHAT})).output == "You are Ada."


def test_another_provider_is_given_the_transcript(prompt):
    class Echo(ProviderTarget):
        def _complete(self, prompt, system):
            return prompt, Usage(1, 1)

    prompt.write_text("{messages}", encoding="utf-8")
    output = Echo(prompt, "m", pricing=free("m"))(Case("a", {"messages": CHAT[2:]})).output
    assert output == "assistant: Hello.\nuser: Who am I?"
