"""Calls that are out of sight do not pass for no call: an agent's last reply, unwrapped clients."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import anthropic
import boto3
import openai
import pytest

from digline.core import Contains, CostBudget, JudgeReply, MaxSteps, Never, ToolsCalled
from digline.recorder import episode, wrap
from digline.run import Response
from digline.targets import HttpTarget
from recorder.agents import GPT, chat, converse, messages, responses, seen
from support.running import rubric, run_of, statuses, suite_of

DELETE = "ask:delete:all"
NO_TOOLS = Never("delete"), ToolsCalled([]), MaxSteps(1, "model")


@pytest.fixture(params=["chat", "responses", "async", "anthropic", "bedrock"])
def unwrapped(request):
    """Asks a question through a client that is not wrapped."""
    with (
        openai.OpenAI() as gpt,
        anthropic.Anthropic() as claude,
        closing(boto3.client("bedrock-runtime")) as bedrock,
    ):

        async def ask(question):
            async with openai.AsyncOpenAI() as client:
                return await client.chat.completions.create(**chat(question))

        yield {
            "chat": lambda question: gpt.chat.completions.create(**chat(question)),
            "responses": lambda question: gpt.responses.create(**responses(question)),
            "async": lambda question: asyncio.run(ask(question)),
            "anthropic": lambda question: claude.messages.create(**messages(question)),
            "bedrock": lambda question: bedrock.converse(**converse(question)),
        }[request.param]


@pytest.fixture
def wrapped():
    with wrap(openai.OpenAI()) as client:
        yield client


def test_a_reply_is_all_the_steps_only_if_it_was_the_only_call(unwrapped):
    def target(case):
        if case.id == "c1":
            unwrapped(DELETE)
        return unwrapped("hello")

    run = run_of(suite_of(Contains("done"), *NO_TOOLS, cases=2), target, jobs=2)
    assert statuses(run) == [["pass"] * 4, ["pass", "error", "error", "error"]]
    assert '"messages"' in run.results[1].verdicts[1].reason


def test_the_last_message_s_tool_calls_are_not_those_of_a_loop():
    def target(case):
        for question in [DELETE] * (case.id == "c1") + ["hello"]:
            last = client.chat.completions.create(**chat(question)).choices[0].message
        return Response(last.content, metadata={"tool_calls": last.tool_calls})

    with openai.OpenAI() as client:
        assert statuses(run_of(suite_of(Never("delete"), cases=2), target)) == [["pass"], ["error"]]


def test_a_langchain_agent_s_last_message():
    from langchain.agents import create_agent
    from langchain_core.messages import AIMessage
    from langchain_openai import ChatOpenAI

    def delete(order: str) -> str:
        """Deletes an order."""
        return "gone"

    model = ChatOpenAI(model=GPT)
    agent, said = create_agent(model, [delete]), AIMessage("done")
    answers = {
        "c0": lambda: agent.invoke({"messages": [DELETE]})["messages"][-1],
        "c1": lambda: agent.invoke({"messages": [DELETE]}),
        "c2": lambda: model.invoke("hello"),
        "c3": lambda: said,
        "c4": lambda: Response(said, metadata={"messages": [said]}),
    }
    run = run_of(suite_of(Never("delete"), cases=5), lambda case: answers[case.id]())
    assert statuses(run) == [["error"], ["fail"], ["pass"], ["error"], ["pass"]]


def test_an_sdk_that_the_target_imports_is_watched_and_a_rejudge_knows_no_more(folder):
    source = f"""
        from digline.core import Never
        from digline.run import Case, Suite

        cases = [Case("single"), Case("loop")]
        suite = Suite("acme", "test", "support", [Never("delete")], cases, record_responses=True)

        def target(case):
            import openai

            client = openai.OpenAI()
            if case.id == "loop":
                client.chat.completions.create(**{chat(DELETE)!r})
            return client.chat.completions.create(**{chat("hello")!r})
    """
    folder.write("suite.py", source)
    folder.digline("try", "--case", "single")
    assert "saw 2 calls" in folder.digline("try", "--case", "loop", exits=2).stdout
    folder.run()
    assert "'loop'" in folder.refused("rejudge", "--run", "latest")


@pytest.mark.parametrize(
    ("request_", "paths", "status"),
    [
        ({"messages": []}, {}, "error"),
        ({"messages": []}, {"tool_calls_path": "choices.0.message.tool_calls"}, "pass"),
        (chat("hello"), {}, "pass"),
        (chat(DELETE), {}, "fail"),
    ],
)
def test_a_service_in_a_model_s_format_may_be_an_agent(server, request_, paths, status):
    url, body = f"{server.url}/chat/completions", request_ | {"model": GPT}
    target = HttpTarget(url, request=lambda case: body, output_path="", **paths)
    [verdict] = run_of(suite_of(Never("delete")), target).results[0].verdicts
    assert verdict.status == status
    assert ("tool_calls_path" in verdict.reason) == (status == "error")


def test_an_unwrapped_client_beside_a_wrapped_one(wrapped, unwrapped):
    def target(case):
        with episode(wrapped), ThreadPoolExecutor(1) as pool:
            if case.id != "c0":
                wrapped.chat.completions.create(**chat("hello"))
            if case.id != "c3":
                pool.submit(unwrapped, DELETE).result() if case.id == "c2" else unwrapped(DELETE)
        return Response("yes")

    run, _ = seen(target, Never("delete"), CostBudget(1, 0), count=4)
    assert statuses(run) == [["error", "error"]] * 3 + [["pass", "pass"]]
    assert all("not wrapped" in verdict.reason for verdict in run.results[1].verdicts)


def test_a_judge_s_client_and_one_for_embeddings_need_no_wrapping(wrapped, server):
    def judge(prompt):
        other.chat.completions.create(**chat(DELETE))
        with ThreadPoolExecutor(1) as pool:
            pool.submit(other.chat.completions.create, model=GPT, messages=[]).result()
        return JudgeReply(1, "fine")

    def target(case):
        other.post("/embeddings", cast_to=object, body={"model": GPT, "input": "hello"})
        return wrapped.chat.completions.create(**chat("hello"))

    with openai.OpenAI() as other:
        run = run_of(suite_of(rubric(judge), Never("delete"), cases=16), target, jobs=8)
    assert statuses(run) == [["pass", "pass"]] * 16


def test_a_case_that_ends_before_the_one_that_started_their_worker():
    client = wrap(openai.AsyncOpenAI())
    questions, workers, has_ended = asyncio.Queue(), [], asyncio.Event()

    async def work():
        await client.chat.completions.create(**chat(await questions.get()))
        questions.task_done()
        await asyncio.sleep(1)

    async def target(case):
        await client.chat.completions.create(**chat("hello"))
        if case.id == "c0":
            workers.append(asyncio.create_task(work()))
            await has_ended.wait()
            await asyncio.sleep(0.2)
        else:
            questions.put_nowait(DELETE)
            await questions.join()
            has_ended.set()
        return Response("yes")

    assert statuses(seen(target, Never("delete"), count=2, jobs=2)[0]) == [["error"]] * 2


def test_a_case_s_own_tasks_are_no_shared_worker():
    client = wrap(openai.AsyncOpenAI())

    async def agent(case):
        await client.chat.completions.create(**chat(case.vars["q"]))
        await asyncio.sleep(int(case.id[1:]) % 4 / 20)

    async def target(case):
        await asyncio.gather(agent(case), agent(case))
        return Response("yes")

    run, _ = seen(target, Never("delete"), MaxSteps(2, "tool"), count=16, jobs=8)
    assert statuses(run) == [["pass", "pass"]] * 16
