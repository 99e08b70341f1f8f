import asyncio
import contextvars
import json
import signal
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from digline.core import JudgeReply, LatencyBudget, Usage, run_to_json
from digline.run import Response, call_timeout
from support.running import rubric, run_of, statuses, suite_of, wait_until, yes


class Crowd:
    """Counts how many are inside at once."""

    def __init__(self):
        self.inside = self.most = 0
        self.lock = threading.Lock()

    def __enter__(self):
        with self.lock:
            self.inside += 1
            self.most = max(self.most, self.inside)

    def __exit__(self, *error):
        with self.lock:
            self.inside -= 1


def meeting(size, answer):
    """A function that returns only when `size` calls of it are in flight together."""
    barrier, crowd = threading.Barrier(size), Crowd()

    def function(argument):
        with crowd:
            barrier.wait(timeout=30)
        return answer

    function.crowd = crowd
    return function


def test_a_plain_function_is_called_on_the_callers_thread():
    threads = set()
    run_of(suite_of(cases=3), lambda case: threads.add(threading.get_ident()) or yes(case))
    assert threads == {threading.get_ident()}


def test_jobs_is_the_number_in_flight():
    target = meeting(5, Response("yes"))
    assert statuses(run_of(suite_of(cases=15), target, jobs=5)) == [["pass"]] * 15
    assert target.crowd.most == 5


def test_a_target_that_says_it_is_concurrent_gets_eight():
    target = meeting(8, Response("yes"))
    target.concurrent = True
    assert statuses(run_of(suite_of(cases=16), target)) == [["pass"]] * 16
    assert target.crowd.most == 8


@pytest.mark.parametrize(("checks", "most"), [((), 8), ((LatencyBudget(100, 0.1),), 1)])
def test_async_targets_overlap_on_one_loop_unless_latency_is_measured(checks, most):
    crowd, loops, barrier = Crowd(), set(), asyncio.Barrier(most)

    async def target(case):
        loops.add(asyncio.get_running_loop())
        with crowd:
            await asyncio.wait_for(barrier.wait(), 30)
            await asyncio.sleep(0.002)
        return Response("yes", latency_ms=1)

    async def judge(prompt):
        loops.add(asyncio.get_running_loop())
        return JudgeReply(1, "fine")

    run = run_of(suite_of(rubric(judge), *checks, cases=16), target)
    assert {status for case in statuses(run) for status in case} == {"pass"}
    assert (crowd.most, len(loops)) == (most, 1)


def test_a_plain_judge_is_entered_by_one_thread_unless_jobs_is_given():
    crowd = Crowd()

    async def target(case):
        return yes(case)

    def judge(prompt):
        with crowd:
            time.sleep(0.003)
        return JudgeReply(1, "fine")

    run_of(suite_of(rubric(judge), cases=16), target)
    assert crowd.most == 1
    together = meeting(4, JudgeReply(1, "fine"))
    assert statuses(run_of(suite_of(rubric(together), cases=4), target, jobs=4)) == [["pass"]] * 4


def test_the_run_does_not_depend_on_jobs():
    def target(case):
        n = int(case.id[1:])
        time.sleep(n * 7 % 5 / 1000)
        if n % 9 == 4:
            raise ValueError(n)
        # A latency that is not reported is measured, and that depends on the machine.
        return Response("yes" * (n % 2), cost_usd=n / 7e5, latency_ms=n, usage=Usage(n, 1))

    suite = suite_of(cases=40, samples=2, min_agreement=1, record_responses=True)
    one, many = (run_of(suite, target, jobs=jobs) for jobs in (1, 16))
    assert (run_to_json(one), one.usage) == (run_to_json(many), many.usage)


def test_an_exit_on_a_thread_ends_the_run_and_no_more_calls_start():
    calls, ended, left = [], threading.Event(), threading.Event()

    def target(case):
        if case.id == "c1":
            raise SystemExit(3)
        calls.append(case.id)
        ended.wait(30)
        left.set()
        return yes(case)

    before = set(threading.enumerate())
    with pytest.raises(SystemExit):
        run_of(suite_of(cases=9, samples=3, min_agreement=1), target, jobs=2)
    ended.set()
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
    assert calls in ([], ["c0"])


def test_a_call_that_takes_too_long_errors_its_case_or_its_verdict():
    over, cancelled = threading.Event(), threading.Event()

    def target(case):
        over.wait(60 if case.id == "c0" else 0)
        return Response(case.id)

    async def judge(prompt):
        try:
            await asyncio.sleep(60 if prompt.endswith("c1") else 0)
        except asyncio.CancelledError:
            cancelled.set()
            raise
        return JudgeReply(1, "fine")

    run = run_of(suite_of(rubric(judge), cases=3), target, timeout=1, jobs=3)
    over.set()
    assert statuses(run) == [["error"], ["error"], ["pass"]]
    assert all("--timeout of 1 s" in case.verdicts[0].reason for case in run.results[:2])
    assert [case.error_kind for case in run.results] == ["raised", None, None]
    assert cancelled.is_set()
    assert run.usage.judge.every_call_seen is False


def test_a_target_that_asks_for_the_timeout_is_left_to_enforce_it():
    def retrying(case):
        time.sleep(call_timeout() * 1.5)
        return yes(case)

    assert statuses(run_of(suite_of(), retrying, timeout=0.5)) == [["pass"]]
    assert call_timeout() is None


THREAD_BOUND = """
    import asyncio, functools, signal, sqlite3, threading

    from digline.core import Contains
    from digline.run import Case, Response, Suite

    db, local = sqlite3.connect(":memory:"), threading.local()
    local.answer = "yes"
    connect_later = functools.cache(lambda: sqlite3.connect(":memory:"))


    def target(case):
    {body}


    suite = Suite("acme", "test", "bound", [Contains("yes")], [Case(str(n)) for n in range(6)])
"""
BODIES = {
    "sqlite": """
        try:
            return Response(db.execute("select 'yes'").fetchone()[0])
        except Exception:
            return Response("sorry")
    """,
    "thread-local": """
        return Response(getattr(local, "answer", "sorry"))
    """,
    "signal handler": """
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        return Response("yes")
    """,
    "event loop": """
        return Response(asyncio.get_event_loop().run_until_complete(asyncio.sleep(0, "yes")))
    """,
}
needs_signals = pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="POSIX signals")


def passes(folder, key):
    document = json.loads((folder.path / f".digline/acme/runs/bound/{key}.json").read_bytes())
    return [case["verdicts"][0]["status"] == "pass" for case in document["results"]]


@pytest.mark.parametrize("flag", ["--jobs=3", pytest.param("--timeout=60", marks=needs_signals)])
@pytest.mark.parametrize("kind", BODIES)
def test_a_target_that_needs_the_main_thread_gets_the_same_verdicts(folder, kind, flag):
    source = THREAD_BOUND.format(body=BODIES[kind])
    if kind == "event loop":
        source += "    asyncio.set_event_loop(asyncio.new_event_loop())\n"
    folder.write("suite.py", source)
    done = folder.digline("run", flag)
    assert passes(folder, done.stdout.strip()) == [True] * 6
    assert ("cases ran one at a time" in done.stderr) == (flag == "--jobs=3")


def test_state_that_a_worker_thread_took_for_itself_stops_the_run_until_it_has_one_job(folder):
    body = """
        with first_two:
            db = connect_later()
        if case.id in "01" and threading.current_thread().daemon:
            together.wait(30)
        return Response(db.execute("select 'yes'").fetchone()[0])
    """
    shared = "    first_two, together = threading.Lock(), threading.Barrier(2)\n"
    folder.write("suite.py", THREAD_BOUND.format(body=body) + shared)
    assert "it needs --jobs 1" in folder.digline("run", "--jobs=2", exits=2).stderr
    assert passes(folder, folder.run("--resume", "--keep-errors")) == [True] * 6


@needs_signals
def test_a_late_call_is_interrupted_where_it_is_and_the_next_has_its_state():
    calls, cleaned = contextvars.ContextVar("calls", default=0), []

    def target(case):
        calls.set(calls.get() + 1)
        while case.id == "c0":
            try:
                time.sleep(60)
            except Exception:
                continue
            finally:
                cleaned.append(case.id)
        return Response("yes" if calls.get() == 2 else "no")

    before = signal.getsignal(signal.SIGURG)
    run = run_of(suite_of(cases=2), target, timeout=0.5)
    assert (statuses(run), cleaned) == ([["error"], ["pass"]], ["c0"])
    assert "--timeout of 0.5 s" in run.results[0].verdicts[0].reason
    assert signal.getsignal(signal.SIGURG) == before


def test_state_that_any_thread_can_use_keeps_the_jobs():
    db, local = sqlite3.connect(":memory:", check_same_thread=False), threading.local()
    together = meeting(3, Response("yes"))
    with closing(db):
        run = run_of(suite_of(cases=3), lambda case: db and local and together(case), jobs=3)
    assert statuses(run) == [["pass"]] * 3


@needs_signals
def test_ctrl_c_ends_a_run_whose_threads_are_all_matching_a_slow_pattern(folder, project, start):
    folder.edit("suite.py", "import Accuracy,", "import Regex, Accuracy,")
    folder.edit("suite.py", '[Contains("yes"),', '[Regex("^(a|aa)+$"), Contains("yes"),')
    folder.edit("suite.py", 'Response(f"', 'Response("a" * 80 + f"')
    process = start("digline", "run", "--suite", "suite.py", "--jobs", "4")
    wait_until(lambda: len(project.calls()) >= 4)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
