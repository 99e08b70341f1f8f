"""LangChain and pydantic-ai on wrapped clients, in more ways than the docs show."""

import openai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from digline.core import Never
from digline.recorder import wrap
from digline.run import Case, Response
from recorder.agents import COST, GPT
from support.running import run_of, statuses, suite_of


def find(order: str) -> str:
    """Look an order up."""
    return f"result of {order}"


def assert_each_case_has_its_turn(target):
    cases = [Case(f"c{n}", {"q": f"ask:find:c{n}"}) for n in range(4)]
    run = run_of(suite_of(Never("delete"), cases=cases, record_responses=True), target, jobs=4)
    assert statuses(run) == [["pass"]] * 4
    for case in run.results:
        [response] = case.responses
        assert [step.actor for step in response.steps] == ["model", "tool", "model"]
        assert [call.result for call in response.tool_calls] == [f"result of {case.case_id}"]
        assert response.cost_usd == pytest.approx(2 * COST[GPT])


@pytest.mark.parametrize("use_responses_api", [False, True])
@pytest.mark.parametrize("way", ["invoke", "ainvoke", "stream", "batch"])
def test_a_langchain_agent(way, use_responses_api):
    model = ChatOpenAI(model=GPT, use_responses_api=use_responses_api, stream_usage=True)
    agent = create_agent(wrap(model), [find])

    def target(case):
        question = {"messages": [("user", case.vars["q"])]}
        if way == "stream":
            list(agent.stream(question, stream_mode="messages"))
        else:
            agent.batch([question]) if way == "batch" else agent.invoke(question)
        return Response("yes")

    async def async_target(case):
        await agent.ainvoke({"messages": [("user", case.vars["q"])]})
        return Response("yes")

    assert_each_case_has_its_turn(async_target if way == "ainvoke" else target)


@pytest.mark.parametrize(
    ("kind", "streamed"),
    [(OpenAIChatModel, False), (OpenAIChatModel, True), (OpenAIResponsesModel, False)],
)
def test_a_pydantic_ai_agent_that_is_given_a_wrapped_client(kind, streamed):
    provider = OpenAIProvider(openai_client=wrap(openai.AsyncOpenAI()))
    agent = Agent(kind(GPT, provider=provider), tools=[find])

    async def target(case):
        if not streamed:
            return Response((await agent.run(case.vars["q"])).output)
        async with agent.run_stream(case.vars["q"]) as result:
            return Response(await result.get_output())

    assert_each_case_has_its_turn(target)
