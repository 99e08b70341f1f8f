import json

import pytest

from targets.mock_apis import Answer, Server

SUITE = """
[suite]
tenant = "acme"
environment = "dev"
name = "triage"
cases = "cases.csv"

[target]
type = "http"
url = "URL"
output_path = "label"
body = { text = "case.vars.Question" }
headers_from_env = { Authorization = "TRIAGE_AUTHORIZATION" }

[[assertions]]
type = "equals"
"""
TOML = {"suite": "evals/suite.toml"}
ENV = {"TRIAGE_AUTHORIZATION": "Bearer dummy-token", "NO_PROXY": "127.0.0.1"}


@pytest.fixture
def server(folder):
    with Server() as server:
        folder.write("evals/suite.toml", SUITE.replace("URL", server.url))
        folder.write("evals/cases.csv", "\ufeffID;Question;Expected\r\n007;NA;billing\r\n".encode())
        yield server


def test_a_toml_suite_over_a_spreadsheet_gates_an_endpoint(folder, server):
    server.answers({"label": "billing"}, {"label": "shipping"})
    folder.digline("promote", "--run", folder.run(env=ENV, **TOML), **TOML)
    folder.digline("compare", "--run", "latest", **TOML)
    assert server.posts[0].json == {"text": "NA"}
    assert server.posts[0].headers["Authorization"] == "Bearer dummy-token"

    folder.run(env=ENV, **TOML)
    assert "007" in folder.digline("compare", "--run", "latest", exits=1, **TOML).stdout


def test_a_bad_row_is_refused_before_any_call(folder, server):
    folder.write("evals/cases.csv", "id,question,expected\na,Why?,billing\nb,How?\n")
    assert "cases.csv, line 3" in folder.refused("run", env=ENV, **TOML)
    assert server.posts == server.heads == []


AGENT = """
[suite]
tenant = "acme"
environment = "dev"
name = "agent"
cases = "cases.csv"
record_responses = true

[target]
type = "http"
url = "URL"
body = { text = "case.vars.question" }
output_path = "token"
steps_path = "steps"
context_path = "passages"
stream_end = "bye"
stream_pieces = { token = "delta" }

[[assertions]]
type = "subsequence"
tools = { from_case = "path" }

[[assertions]]
type = "tools_called"
expected = ["pay", "find"]
ordered = false

[[assertions]]
type = "before"
first = "find"
then = "pay"

[[assertions]]
type = "never"
tool = "delete"

[[assertions]]
type = "max_steps"
limit = 2
count = "tool"
"""


def test_a_toml_suite_gates_the_steps_of_an_agent_that_streams(folder, server):
    def stream(*tools):
        steps = [{"actor": "model"}, *({"actor": "tool", "tool": tool} for tool in tools)]
        events = [json.dumps({"token": "Paid.", "passages": ["p"], "steps": steps}), "bye"]
        body = "".join(f"data: {event}\n\n" for event in events).encode()
        return Answer(body, headers={"Content-Type": "text/event-stream"})

    folder.write("evals/suite.toml", AGENT.replace("URL", server.url))
    folder.write("evals/cases.csv", "id,question,path\na,Pay it,find; pay\n")
    server.answers(stream("find", "pay"), stream("pay", "delete", "find"))
    folder.digline("promote", "--run", folder.run(env=ENV, **TOML), **TOML)
    folder.digline("rejudge", "--run", "latest", **TOML)
    folder.digline("compare", "--run", "latest", **TOML)
    folder.run(env=ENV, **TOML)
    compared = folder.digline("compare", "--run", "latest", "--json", exits=1, **TOML)
    assert json.loads(compared.stdout)["counts"]["regressed"] == 5
