"""Whose a wrapped call is, what it adds to the response and the bill, and where the model goes."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import anthropic
import openai
import pytest

from digline.core import CostBudget, JudgeReply, MaxSteps, Never, ToolsCalled, Usage
from digline.core.awaiting import awaited
from digline.recorder import attach, episode, wrap
from digline.run import CostCeilingReached, Response, RunStopped
from digline.targets import free
from digline_openai import OpenAIJudge, OpenAITarget
from recorder.agents import CLAUDE, COST, GPT, asking, chat, messages, seen
from recorder.mock_agent import answer
from support.running import rubric, run_of, statuses, suite_of, wait_until
from targets.mock_apis import VERDICT, openai_reply


@pytest.fixture
def client():
    with wrap(openai.OpenAI()) as client:
        yield client


@pytest.fixture
def ask(client):
    return lambda question, **more: client.chat.completions.create(**chat(question) | more)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.mark.parametrize("jobs", [1, 8])
def test_a_call_on_the_application_s_own_thread_passes_no_check_and_is_billed(ask, pool, jobs):
    def target(case):
        ask("hello")
        pool.submit(ask, "ask:delete:all").result()
        return Response("yes")

    run, _ = seen(
        target, Never("delete"), MaxSteps(1, "model"), CostBudget(1, 0), count=8, jobs=jobs
    )
    assert statuses(run) == [["error"] * 3] * 8
    assert all("recorder.attach" in verdict.reason for verdict in run.results[0].verdicts)
    assert run.usage.target.spent_usd == pytest.approx(16 * COST[GPT])


@pytest.mark.parametrize("with_block", [True, False])
def test_attach_carries_a_case_to_a_shared_pool(client, ask, pool, with_block):
    def work(id, question):
        if not with_block:
            attach(id)
            return ask(question)
        with attach(id):
            return ask(question)

    def target(case):
        with episode(client, suite="support", case=case.vars) as turn:
            pool.submit(work, turn.id, case.vars["q"]).result()
        return Response("yes")

    _, answers = seen(target, count=32, jobs=32)
    assert [answers[f"c{n}"].metadata["tools"] for n in range(32)] == [
        [f"find{n}"] for n in range(32)
    ]


def test_an_attachment_does_not_stay_on_a_pool_s_thread(client, ask):
    with ThreadPoolExecutor(1) as pool:

        def target(case):
            with episode(client) as turn:
                pool.submit(lambda: attach(turn.id) and None).result()
                pool.submit(ask, "ask:delete:all").result()
            return Response("yes")

        assert statuses(seen(target, Never("delete"))[0]) == [["error"]]


def test_a_worker_task_that_an_earlier_case_started_carries_no_case(ask):
    questions, workers = asyncio.Queue(), []

    async def work():
        for _ in range(2):
            await asyncio.to_thread(ask, await questions.get())
            questions.task_done()

    async def target(case):
        workers[:] = workers or [asyncio.create_task(work())]
        await asyncio.to_thread(ask, "hello")
        questions.put_nowait("ask:delete:all")
        await questions.join()
        return Response("yes")

    assert statuses(seen(target, Never("delete"), count=2, jobs=1)[0]) == [["fail"], ["error"]]


@pytest.mark.parametrize(("attaches", "expected"), [(False, "error"), (True, "pass")])
def test_a_worker_task_that_cases_in_flight_share_needs_attach(attaches, expected):
    client = wrap(openai.AsyncOpenAI())
    questions, workers, all_in = asyncio.Queue(), [], asyncio.Barrier(4)

    async def work():
        while job := await questions.get():
            with attach(job[0]) if attaches else nullcontext():
                await client.chat.completions.create(**chat(job[1]))
            questions.task_done()

    async def target(case):
        workers[:] = workers or [asyncio.create_task(work())]
        await all_in.wait()
        with episode() as turn:
            questions.put_nowait((turn.id, case.vars["q"]))
            await all_in.wait()
            await questions.join()
        return Response("yes")

    async def stop():
        questions.put_nowait(None)
        await workers[0]

    run, _ = seen(target, MaxSteps(1, "tool"), count=4, jobs=4)
    awaited(stop())
    assert statuses(run) == [[expected]] * 4


def test_a_late_call_of_an_attached_thread_is_not_the_next_case_s(client, ask, pool):
    ids = []

    def late():
        with attach(ids[0]):
            ask("ask:delete:all")

    def target(case):
        with episode(client) as turn:
            ids.append(turn.id)
            ask("hello")
            if case.id == "c1":
                pool.submit(late).result()
        return Response("yes")

    run, answers = seen(target, Never("delete"), count=2)
    assert statuses(run) == [["pass"], ["pass"]]
    assert answers["c1"].cost_usd == pytest.approx(COST[GPT])
    assert run.usage.target.spent_usd == pytest.approx(3 * COST[GPT])


def test_a_case_that_timed_out_and_goes_on_calling_disturbs_no_other(ask):
    ask("the first call loads what it needs")
    may_go_on, went_on = threading.Event(), threading.Event()
    errored = []

    def target(case):
        if case.id == "c0":
            may_go_on.wait(60)
            ask("ask:delete:all")
            went_on.set()
        else:
            may_go_on.set()
            ask("hello")
            went_on.wait(60)
        return Response("yes")

    # Off the main thread, a late call is left behind and not interrupted.
    def run():
        errored.extend(statuses(seen(target, Never("delete"), count=2, timeout=3)[0]))

    (thread := threading.Thread(target=run)).start()
    thread.join()
    assert errored == [["error"], ["pass"]]


def test_a_call_that_is_in_flight_when_the_target_answers_passes_no_check(
    client, ask, pool, server
):
    may_answer = threading.Event()
    server.answers(lambda request: (may_answer.wait(60), answer(request))[1])

    def work(id):
        with attach(id):
            ask("ask:delete:all")

    def target(case):
        with episode(client) as turn:
            pool.submit(work, turn.id)
            wait_until(lambda: server.posts)
        return Response("yes")

    run, _ = seen(target, Never("delete"), CostBudget(1, 0))
    may_answer.set()
    assert statuses(run) == [["error", "error"]]


def test_each_sample_has_its_own_steps(ask):
    suite = suite_of(MaxSteps(1, "model"), samples=3, min_agreement=1, record_responses=True)
    run = run_of(suite, lambda case: Response("yes") if ask("ask:find:a") else None)
    assert statuses(run) == [["pass"]]
    assert [len(response.steps) for response in run.results[0].responses] == [2, 2, 2]


def test_no_call_is_unknown_unless_an_episode_says_that_there_was_none(client):
    def episode_of(client):
        def target(case):
            with episode(client):
                return Response("yes")

        return target

    checks = Never("delete"), CostBudget(1, 0)
    assert statuses(seen(lambda case: Response("yes"), *checks)[0]) == [["error", "error"]]
    assert statuses(seen(episode_of(object()), *checks)[0]) == [["error", "error"]]
    assert statuses(seen(episode_of(client), *checks)[0]) == [["pass", "pass"]]


def test_a_judge_s_calls_are_no_case_s_steps_or_cost(client, ask, pool):
    def attached(id):
        with attach(id):
            ask("ask:delete:all")

    def judge(prompt):
        ask("ask:delete:all", model="the-judge")
        with episode(client) as turn:
            pool.submit(attached, turn.id).result()
        return JudgeReply(1, "fine")

    run, _ = seen(asking(ask), rubric(judge), Never("delete"), count=16, jobs=8)
    assert statuses(run) == [["pass", "pass"]] * 16
    assert run.usage.target.spent_usd == pytest.approx(16 * COST[GPT])
    assert run.target_config.values["model"] == GPT


def test_a_provider_s_target_and_judge_on_a_wrapped_client_are_billed_once(
    client, ask, server, tmp_path
):
    (prompt := tmp_path / "prompt.txt").write_text("{q}", encoding="utf-8")
    provider = OpenAITarget(prompt, GPT, 50, client=client)
    run, _ = seen(provider)
    assert (run.usage.target.calls, run.usage.target.spent_usd) == (1, pytest.approx(COST[GPT]))
    assert "source" not in run.target_config.values

    guard = OpenAIJudge(GPT, client=client)
    server.answers(answer, answer, openai_reply(VERDICT))

    def target(case):
        provider(case), ask("hello"), guard("Is it kind?")
        return Response("yes")

    run, answers = seen(target)
    assert answers["c0"].cost_usd == run.usage.target.spent_usd == pytest.approx(2 * COST[GPT])
    assert len(answers["c0"].metadata["steps"]) == 2
    assert run.usage.judge.calls == 1


def test_what_the_response_states_wins(ask):
    def target(case):
        ask(case.vars["q"], model="unpriced")
        stated = {"tools": ["other"], "model": "mine"}
        return Response("yes", None, 0.5, 7, Usage(1, 2), stated)

    run, answers = seen(target, ToolsCalled(["other"]), count=2, max_cost=5)
    assert statuses(run) == [["pass"]] * 2
    response = answers["c0"]
    assert (response.cost_usd, response.latency_ms, response.usage) == (0.5, 7, Usage(1, 2))
    assert "steps" not in response.metadata and response.metadata["model"] == "mine"
    assert (run.usage.target.spent_usd, run.usage.target.tokens) == (1, Usage(2, 4))


def test_steps_are_added_to_stated_calls_that_agree_with_them(ask):
    def target(case):
        ask(case.vars["q"])
        return Response("yes", metadata={"tool_calls": [{"tool": "find0", "result": "mine"}]})

    run, answers = seen(target, MaxSteps(1, "model"))
    assert statuses(run) == [["pass"]]
    assert answers["c0"].metadata["steps"][1]["result"] == "mine"


@pytest.mark.parametrize("as_answer", [lambda reply: reply, Response])
def test_the_last_reply_as_the_answer_hides_no_earlier_call(ask, pool, as_answer):
    def target(case):
        ask("ask:delete:all") if case.id == "c0" else pool.submit(ask, "ask:delete:all").result()
        return as_answer(ask("hello"))

    run, answers = seen(target, Never("delete"), count=2)
    assert statuses(run) == [["fail"], ["error"]]
    output = answers["c0"].output  # A mapper of one's own gets a Response's output as it was given.
    text = output.choices[0].message.content if as_answer is Response else output
    assert (text, answers["c0"].usage) == ("done", Usage(200, 20))
    assert run.usage.target.spent_usd == pytest.approx(4 * COST[GPT])


def test_the_cost_cap_stops_a_run(ask, server):
    with pytest.raises(CostCeilingReached):
        seen(asking(ask), count=10, max_cost=2.5 * COST[GPT])
    assert len(server.posts) == 3


def test_an_unpriced_model_is_an_unknown_cost_until_it_is_given_a_price(client, ask):
    target = asking(lambda question: (ask(question), ask(question, model="llama")))
    run, answers = seen(target, CostBudget(1, 0))
    assert "no price is known for the model 'llama'" in run.results[0].verdicts[0].reason
    assert (answers["c0"].cost_usd, answers["c0"].usage) == (None, Usage(200, 20))
    bill = run.usage.target
    assert (bill.spent_usd, bill.every_cost_known) == (pytest.approx(COST[GPT]), False)
    with pytest.raises(RunStopped, match=r"llama.*cannot be enforced"):
        seen(target, count=2, max_cost=1)
    wrap(client, pricing=free("llama"))
    assert seen(target)[1]["c0"].cost_usd == pytest.approx(COST[GPT])


def test_the_config_has_every_model_unless_the_target_has_its_own(ask, server):
    claude = wrap(anthropic.Anthropic())

    def target(case):
        ask("hello") if case.id == "c0" else claude.messages.create(**messages("hello"))
        return Response("yes")

    models = f"{CLAUDE}, {GPT}"
    assert seen(target, count=2)[0].target_config.values == {
        "provider": "anthropic, openai",
        "model": models,
        "resolved_model": models,
        "base_url": server.host,
        "source": "recorder",
    }
    target.config = {"provider": "mine", "model": "router"}
    assert seen(target, count=2)[0].target_config.values == target.config


def test_the_config_has_no_credential(server):
    url = f"http://someone:hunter2-secret@{server.host}/tenant-path/v1"
    client = wrap(openai.OpenAI(base_url=url, default_query={"key": "query-secret"}))
    run, _ = seen(asking(lambda question: client.chat.completions.create(**chat(question))))
    assert run.target_config.values["base_url"] == server.host


def test_around_target_is_called_for_each_answer_and_its_calls_are_the_target_s(ask):
    def around(target, case):
        ask("ask:guard:a")
        return Response(target(case).output + "!")

    response = seen(asking(ask), around_target=around)[1]["c0"]
    assert (response.output, response.metadata["tools"]) == ("yes!", ["guard", "find0"])
