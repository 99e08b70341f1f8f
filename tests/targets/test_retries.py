"""Retries, time limits and latency, which are the same for every target."""

import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from threading import Barrier
from types import SimpleNamespace

import pytest

from digline.core import Contains
from digline.run import Case, Suite, execute
from digline.run.engine.concurrency import Limits
from digline.run.engine.failures import failure_of_status
from digline.targets import HttpTarget, free, retries
from digline.targets.retries import ATTEMPTS, pause_after
from targets.mock_apis import APIS, Answer, busy

CASE = Case("a", {"q": "?"})


@pytest.fixture(params=[None, *APIS], ids=lambda api: api.provider.name if api else "http")
def system(request, server, prompt):
    """A target, and the body with which its server says "yes"."""
    if api := request.param:
        return api.provider.target(prompt, "m", 9, pricing=free("m")), api.reply("yes")
    return HttpTarget(server.url, body={}, output_path="a"), {"a": "yes"}


@pytest.fixture
def clock(monkeypatch):
    """The time that retries go by, which only their pauses move."""
    clock = SimpleNamespace(
        perf_counter=time.perf_counter, now=0.0, monotonic=lambda: clock.now, time=time.time
    )
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(retries, "time", clock)
    return clock


def numbered(count):
    return [Case(str(n), CASE.vars) for n in range(count)]


def verdicts(target, cases, **limits):
    suite = Suite("t", "e", "s", cases=cases, assertions=[Contains("yes")])
    run = execute(suite, target, created_at="2026-01-01T00:00:00+00:00", limits=Limits(**limits))
    return [result.verdicts[0] for result in run.results]


def test_the_same_request_is_repeated_after_the_pause_that_was_asked_for(server, system):
    target, yes = system
    server.answers(Answer(status=0), busy(503), busy(429, "0.2"), yes)
    response = target(CASE)
    finished = time.monotonic()
    assert response.output == "yes"
    assert [post.text for post in server.posts] == [server.posts[0].text] * 4
    assert server.posts[3].time - server.posts[2].time >= 0.2
    assert 0 < response.latency_ms / 1000 <= finished - server.posts[2].time - 0.2


def test_there_is_one_layer_of_retries(server, system):
    server.answers(busy(500))
    with pytest.raises(Exception, match="500"):
        system[0](CASE)
    assert len(server.posts) == ATTEMPTS


def test_the_headers_and_the_conflict_that_the_sdks_honour(server, system, clock):
    target, yes = system
    in_ms = Answer({}, 429, {"retry-after-ms": "1500", "retry-after": "9"})
    should_retry = Answer({}, 400, {"x-should-retry": "true", "retry-after": "0"})
    server.answers(
        in_ms, busy(409, "0"), should_retry, yes, Answer({}, 503, {"x-should-retry": "false"})
    )
    assert (target(CASE).output, clock.now) == ("yes", 1.5)
    with pytest.raises(Exception, match="503"):
        target(CASE)
    assert len(server.posts) == 5


def test_a_bad_request_is_not_repeated(server, system):
    server.answers(busy(400))
    with pytest.raises(Exception, match="400"):
        system[0](CASE)
    assert len(server.posts) == 1


def test_a_call_that_times_out_is_tried_once_more(server, system):
    target, yes = system
    server.answers(Answer(yes, delay=5))
    (verdict,) = verdicts(target, [CASE], timeout=0.15)
    assert verdict.status == "error"
    assert "timed out twice" in verdict.reason
    assert len(server.posts) == 2


def test_a_trickle_does_not_outlast_the_timeout(server):
    server.answers(Answer({"a": "y" * 500}, pace=0.01))
    with pytest.raises(RuntimeError, match="timed out twice"):
        HttpTarget(server.url, body={}, output_path="a", timeout=0.1)(CASE)


def test_a_flaky_server_errors_no_case(server, system):
    target, yes = system
    count = 2000 if isinstance(target, HttpTarget) else 100
    failures = random.Random(1).choices([busy(429), busy(500), yes], [4, 4, 92], k=2 * count)
    server.answers(*failures, yes)
    found = verdicts(target, numbered(count))
    assert [verdict.status for verdict in found] == ["pass"] * count
    assert len(server.posts) > count


def test_no_pool_holds_calls_back(server, system):
    target, yes = system
    everyone = Barrier(128, timeout=60)
    server.answers(lambda _: (everyone.wait(), yes)[1])
    with ThreadPoolExecutor(128) as pool:
        assert {response.output for response in pool.map(target, [CASE] * 128)} == {"yes"}


@pytest.mark.parametrize("retry_after", ["", "0", "1"])
def test_most_of_a_minute_of_rate_limits_errors_no_case(server, system, clock, retry_after):
    target, yes = system
    server.answers(lambda _: busy(429, retry_after) if clock.now < 55 else yes)
    assert [verdict.status for verdict in verdicts(target, numbered(3), jobs=1)] == ["pass"] * 3
    assert len(server.posts) < 30


@pytest.mark.parametrize("failure", [Answer(status=0), Answer({}, 503), Answer({}, 429)])
def test_a_server_that_stays_down_is_not_waited_for_again(server, system, clock, failure):
    target, yes = system
    server.answers(yes, failure)
    found = verdicts(target, numbered(16), jobs=1)
    assert [verdict.status for verdict in found] == ["pass"] + ["error"] * 15
    waited, asked = clock.now, len(server.posts)
    assert 30 < waited < (210 if failure.status == 429 else 62)

    # One attempt each finds the server back, and then retries are as before.
    server.answers(failure, yes, failure, yes)
    found = verdicts(target, numbered(3), jobs=1)
    assert [verdict.status for verdict in found] == ["error", "pass", "pass"]
    assert len(server.posts) == asked + 4


def test_cases_that_break_the_server_cost_no_other_case_its_retries(server, clock):
    server.answers(*([Answer({}, 500)] * (2 * ATTEMPTS + 1) + [{"a": "yes"}]) * 4)
    found = verdicts(HttpTarget(server.url, body={}, output_path="a"), numbered(12), jobs=1)
    assert [verdict.status for verdict in found] == ["error", "error", "pass"] * 4


def test_a_server_that_hangs_is_left_alone_for_a_while(server, clock):
    server.answers(lambda _: (clock.sleep(30), Answer(delay=5))[1])
    target = HttpTarget(server.url, body={}, output_path="a", timeout=0.15)
    found = verdicts(target, numbered(50), jobs=1)
    assert {verdict.status for verdict in found} == {"error"}
    assert "not sent" in found[-1].reason
    assert len(server.posts) <= 6

    server.answers({"a": "yes"})
    clock.sleep(30)
    target.timeout = None
    assert target(CASE).output == "yes"


def test_pauses_grow_and_a_server_may_set_them():
    def pause(attempts, status, retry_after, waited=0):
        failure = failure_of_status(status, {"retry-after": retry_after})
        return pause_after([failure] * attempts, waited)

    assert 0.125 <= pause(1, 500, "") <= 0.25
    assert 4 <= pause(6, 500, "soon") <= 8
    assert 50 < pause(1, 429, formatdate(time.time() + 60, usegmt=True)) <= 60
    assert pause(1, 429, "-5") == 0
    assert 4 <= pause(20, 429, "0", waited=59) <= 8
    assert pause(20, 429, "0", waited=60) == pause(7, 500, "") == math.inf


def test_a_pause_of_an_hour_is_not_waited_for(server, system):
    server.answers(busy(429, "3600"))
    with pytest.raises(Exception, match="429"):
        system[0](CASE)
    assert len(server.posts) == 1
