import gzip

import pytest

from digline.core import RefusedError
from digline.run import Calibration, Case
from digline.targets import HttpTarget, Usage
from targets.mock_apis import KEY, Answer, Server, closed_port

CASE = Case("a", {"q": "é", "x.y": 2}, context=("c",), metadata={"m": None})
CONFIG = {"provider": "p", "model": "m"}


@pytest.fixture
def target(server):
    return lambda **given: HttpTarget(**{"url": server.url, "body": {}, "output_path": "a"} | given)


def test_the_body_is_filled_at_any_depth_and_is_the_input(server, target):
    server.answers({"a": "yes"})
    body = {
        "z": [{"content": "case.vars.q"}, "case.id"],
        "a": {"n": "case.vars.x.y", "c": "case.context", "m": "case.metadata.m", "t": "a case.id"},
    }
    response = target(body=body)(CASE)
    sent = '{"a": {"c": ["c"], "m": null, "n": 2, "t": "a case.id"}, '
    sent += '"z": [{"content": "\\u00e9"}, "a"]}'
    assert (server.posts[0].text, response.input, response.output) == (sent, sent, "yes")
    assert server.posts[0].headers["Content-Type"] == "application/json"
    assert response.latency_ms > 0


def test_placeholders_in_the_body_are_filled_as_text(server, target):
    server.answers({"a": "yes"})
    graphql = 'query { ask(text: "{{q}}") { q } }'
    system = target(body={"a": "{{q}}", "b": ["{ q }: {x.y} {other}"], "query": graphql})
    system.preflight([CASE])
    system(CASE)
    filled = {"a": "é", "b": ["é: 2 {other}"], "query": 'query { ask(text: "é") { q } }'}
    assert server.posts[0].json == filled
    with pytest.raises(RefusedError, match=r"no value for \{q\} in case 'b'"):
        system.preflight([CASE, Case("b")])


def test_a_variable_that_would_be_sent_as_written_is_refused(server, target):
    for given in (
        {"body": {"a": "Answer case.vars.q"}},
        {"body": {"a": "{{ q | trim }}"}},
        {"url": server.url + "/{q}"},
        {"headers": {"X-Q": "{{q}}"}},
    ):
        with pytest.raises(RefusedError, match="would be sent as written"):
            target(**given).preflight([CASE])


def test_a_compressed_reply_is_read(server, target):
    server.answers(Answer(gzip.compress(b'{"a": "x"}'), headers={"Content-Encoding": "gzip"}))
    assert target()(CASE).output == "x"


def test_a_function_may_build_the_request(server, target):
    server.answers(lambda request: {"a": request.json})
    built = target(body=None, request=lambda case: {"id": case.id}, headers={"content-type": "x/y"})
    assert built(CASE).output == {"id": "a"}
    assert server.posts[0].headers.get_all("Content-Type") == ["x/y"]


def test_every_path_is_read(server, target):
    calls = [{"tool": "f", "status": "error", "result": 404}]
    usage = {"input_tokens": 3, "output_tokens": 2, "thinking_tokens": 1}
    server.answers({"a": [{"0": "x"}], "usd": 1, "ms": 0, "u": usage, "t": ["f"], "c": calls})
    paths = {"cost_path": "usd", "latency_from_response": "ms", "usage_path": "u"}
    response = target(output_path="a.0.0", tools_path="t", tool_calls_path="c", **paths)(CASE)
    assert (response.output, response.cost_usd, response.latency_ms) == ("x", 1.0, 0.0)
    assert response.usage == Usage(3, 2, thinking_tokens=1)
    call = calls[0] | {"result": "404", "arguments": None, "result_absence": None}
    assert response.metadata == {"tools": ["f"], "tool_calls": [call]}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("output_path", None, "found null"),
        ("output_path", 5, "found the number 5"),
        ("cost_path", True, "found a boolean"),
        ("cost_path", "1", "found a string"),
        ("cost_path", float("nan"), "not a finite number"),
        ("usage_path", {"input_tokens": 1}, "output_tokens must be given"),
        ("usage_path", {"input_tokens": 1, "output_tokens": 1.5}, "a whole number"),
        ("usage_path", {"input_tokens": 1, "output_tokens": 1, "total": 2}, "'total' is none of"),
        ("tools_path", [""], "non-empty"),
        ("tool_calls_path", [{"tool": "f"}], "status must be given"),
        ("tool_calls_path", [{"tool": "f", "status": "ok"}], "status must be one of"),
        ("config_path", {"provider": "p"}, "model must be"),
        ("config_path", CONFIG | {"api_key": KEY}, "'api_key' is none of"),
        ("config_path", CONFIG | {"seed": [1]}, "seed must be"),
    ],
)
def test_a_wrong_value_is_an_error_that_names_its_path(server, target, path, value, message):
    server.answers({"a": "x", "v": value})
    with pytest.raises(ValueError, match=f"{server.host}, at 'v': .*{message}"):
        target(**{path: "v"})(CASE)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"b": 1}, r"no key 'a' among \['b'\]"),
        ({"a": []}, "no position 0 in an array of 0"),
        ({"a": "text"}, "no key '0' in a string"),
        (b"<html>", "not UTF-8 JSON"),
        (b'{"a": "\xe9"}', "not UTF-8 JSON"),
    ],
)
def test_a_reply_without_the_answer_is_an_error(server, target, body, message):
    server.answers(body)
    with pytest.raises(ValueError, match=message):
        target(output_path="a.0")(CASE)


def test_tools_must_agree_with_the_calls(server, target):
    server.answers({"a": "x", "t": ["f"], "c": []})
    with pytest.raises(ValueError, match=r"lists the tools \['f'\]"):
        target(tools_path="t", tool_calls_path="c")(CASE)


def test_the_first_config_holds_for_the_run_and_its_resumption(server, target):
    first = CONFIG | {"seed": None, "base_url": "https://u:pw@LLM.example:8/v1"}
    server.answers({"a": "x", "c": first}, {"a": "x", "c": first | {"model": "n"}})
    original, resumed = target(config_path="c"), target(config_path="c")
    original(CASE)
    assert original.config == CONFIG | {"base_url": "llm.example:8"}
    resumed.seed_observed(original.config)
    for system in (original, resumed):
        with pytest.raises(ValueError, match="model is 'n', but this run began with 'm'"):
            system(CASE)


def test_an_unexpected_config_is_not_the_runs(server, target):
    server.answers({"a": "x", "c": CONFIG})
    system = target(config_path="c", expect_config={"model": "n"})
    with pytest.raises(ValueError, match="model is 'm', but expect_config has 'n'"):
        system(CASE)
    assert system.config == {}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"body": None}, "exactly one"),
        ({"request": dict}, "exactly one"),
        ({"url": "localhost:8080/ask"}, "must begin with http"),
        ({"url": "http://user:pw@/ask"}, "must have a host"),
        ({"body": {"a": ["case.var.q"]}}, "refers to 'case.var.q'"),
        ({"body": {"a": "case.vars."}}, "refers to"),
        ({"expect_config": CONFIG}, "needs config_path"),
        ({"config_path": "c", "expect_config": {}}, "is empty"),
        ({"config_path": "c", "expect_config": {"model": None}}, "no value for model"),
        ({"config_path": "c", "expect_config": {"modle": "m"}}, "'modle' is none of"),
        ({"headers": {"X-Key": "a\nb"}}, "X-Key must be one line"),
        ({"timeout": 0}, "above 0"),
    ],
)
def test_what_cannot_work_is_refused_at_once(target, given, message):
    with pytest.raises(RefusedError, match=message):
        target(**given)


def test_preflight_sends_one_bare_head_and_skips_cases_that_are_never_sent(server, target):
    calibration = Calibration(output="x", check="llm_rubric", low=0.2, high=0.8)
    cases = [CASE, Case("s", suspended="why"), Case("c", calibration=calibration)]
    target(body={"q": "case.vars.q"}, headers={"X-Key": KEY}).preflight(cases)
    assert [head.headers["X-Key"] for head in server.heads] == [None]


def test_preflight_lists_every_problem(target):
    host = f"127.0.0.1:{closed_port()}"
    system = target(
        url=f"http://me:{KEY}@{host}/",
        body={"q": "case.vars.q"},
        headers_from_env={"X-Key": "APP_KEY"},
    )
    with pytest.raises(RefusedError) as refusal:
        system.preflight([Case(str(n)) for n in range(12)])
    for part in (f"nothing answers at {host}", "variable APP_KEY", "q in cases '0',", "2 more"):
        assert part in str(refusal.value)
    assert KEY not in str(refusal.value)


def test_a_header_is_read_from_the_environment_when_it_is_sent(server, target, monkeypatch):
    server.answers({"a": "x"})
    system = target(headers_from_env={"Authorization": "APP_KEY"})
    monkeypatch.setenv("APP_KEY", f"Bearer {KEY}\n")
    system(CASE)
    assert server.posts[0].headers["Authorization"] == f"Bearer {KEY}"
    assert KEY in system.secrets()


def test_an_error_is_quoted_without_the_credentials_that_it_echoes(server, target):
    server.answers(lambda r: Answer([r.path, r.headers["Authorization"], r.headers["X-Key"]], 401))
    url = f"http://me:p%40ss@{server.host}/?key=abc123&v=1"
    with pytest.raises(RuntimeError) as error:
        target(url=url, headers={"X-Key": KEY})(CASE)
    quoted = '["/?key=***&v=1", "Basic ***", "***"]'
    assert str(error.value) == f"{server.host} answered with status 401: {quoted}"
    assert len(server.posts) == 1


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_that_keeps_the_post_and_the_origin_is_followed(server, target, status):
    server.answers(Answer("", status, {"Location": "/new"}), {"a": "x"})
    assert target(headers={"Authorization": KEY})(CASE).output == "x"
    moved = server.posts[1]
    assert (moved.method, moved.path, moved.text) == ("POST", "/new", "{}")
    assert moved.headers["Authorization"] == KEY


@pytest.mark.parametrize(("status", "elsewhere"), [(302, False), (302, True), (307, True)])
def test_any_other_redirect_is_an_error(server, target, status, elsewhere):
    with Server() as other:
        server.answers(Answer("", status, {"Location": other.url if elsewhere else "/new"}))
        with pytest.raises(RuntimeError, match=f"status {status}"):
            target()(CASE)
        assert (len(server.posts), other.posts) == (1, [])


def test_no_cookie_passes_from_case_to_case(server, target):
    server.answers(Answer({"a": "x"}, headers={"Set-Cookie": "session=1"}))
    system = target()
    system(CASE)
    system(CASE)
    assert server.posts[1].headers["Cookie"] is None


def test_what_no_check_need_read_errors_no_case(server):
    server.answers({"a": "x", "ms": -1, "c": [{"tool": "f", "status": "success", "id": "call_1"}]})
    paths = {"output_path": "a", "latency_from_response": "ms", "tool_calls_path": "c"}
    response = HttpTarget(server.url, body={}, **paths)(CASE)
    assert (response.latency_ms, response.metadata["tools"]) == (-1.0, ["f"])
    assert "id" not in response.metadata["tool_calls"][0]
