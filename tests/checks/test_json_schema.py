import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import EvaluatorInputs, JsonSchema, RefusedError

ORDER = JsonSchema(
    {
        "type": "object",
        "required": ["id"],
        "properties": {"id": {"type": "string"}, "count": {"type": "integer", "minimum": 1}},
        "additionalProperties": False,
    }
)
BOTH = {"dependencies": {"a": ["b"]}}
PAIR = {"items": [{"type": "string"}, {"type": "number"}]}


def verdict(check, output):
    return check(EvaluatorInputs(output))


@given(st.dictionaries(st.sampled_from(["id", "count", "x"]), st.sampled_from(["a", 0, 2, True])))
def test_a_schema_agrees_with_its_rule_written_by_hand(data):
    valid = data.get("id") == "a" and "x" not in data and data.get("count", 2) == 2
    for output in (data, json.dumps(data), MappingProxyType(data)):
        assert verdict(ORDER, output).score.score == float(valid)


def test_the_reason_names_path_and_rule_but_no_value():
    reason = verdict(ORDER, {"count": "ada@example.org"}).reason
    assert reason == "$ lacks ['id']; $.count breaks type: 'integer'"


def test_a_long_list_of_violations_is_cut():
    reason = verdict(JsonSchema({"items": {"type": "null"}}), json.dumps([1] * 100)).reason
    assert reason.endswith("$[4] breaks type: 'null'; and 95 more")


@pytest.mark.parametrize(
    ("schema", "output", "status"),
    [
        ({"type": "object"}, "not json", "fail"),
        ({"type": "object"}, '```json\n{"city": "Lisbon"}\n```', "fail"),
        ({"properties": {"p": {"maximum": 1}}}, '{"p": NaN}', "fail"),
        ({}, "[-Infinity]", "fail"),
        ({"properties": {"p": {"maximum": 1}}}, {"p": float("nan")}, "fail"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", **BOTH}, {"a": 1}, "fail"),
        ({"$schema": "https://json-schema.org/draft-07/schema", **BOTH}, {"a": 1}, "fail"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", **BOTH}, {"b": 1}, "pass"),
        (
            {"$schema": "http://json-schema.org/draft-04/schema#", "exclusiveMinimum": 1},
            "1",
            "fail",
        ),
        (BOTH, {"a": 1}, "pass"),
        ({"$ref": "#/$defs/absent"}, "1", "error"),
        ({"format": "email"}, '"nobody"', "pass"),
        ({"properties": {"a": {"type": "array"}}}, {"a": (1,)}, "fail"),
        ({"properties": {"a": False}}, {"a": 1}, "fail"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", **PAIR}, '["a", 1]', "pass"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", **PAIR}, '[1, "a"]', "fail"),
    ],
)
def test_edges(schema, output, status):
    assert verdict(JsonSchema(schema), output).status == status


@pytest.mark.parametrize(
    ("schema", "place"),
    [
        ({"type": "str"}, "$.type"),
        ({"required": "id"}, "$.required"),
        ({"properties": {"a": "string"}}, "$.properties.a"),
        ({"anyOf": [{"items": {"minimum": "1"}}]}, "$.anyOf[0].items.minimum"),
        ('{"type": "object"}', "$"),
    ],
)
def test_the_usual_slips_are_refused_where_they_are_written(schema, place):
    with pytest.raises(RefusedError) as refusal:
        JsonSchema(schema)
    assert f"not valid at {place}:" in str(refusal.value)


@pytest.mark.parametrize("schema", [{"not": {"multipleOf": -1}}, {"pattern": "("}, PAIR])
def test_any_other_invalid_schema_is_refused_before_a_run(schema):
    check = JsonSchema(schema)
    with pytest.raises(RefusedError, match="the schema is not valid"):
        check.preflight()


def test_a_used_check_can_be_pickled():
    verdict(ORDER, {})
    assert verdict(pickle.loads(pickle.dumps(ORDER)), {"id": "a"}).passed


@pytest.fixture
def site():
    """A server with one schema, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path == "/number.json" else 404)
            self.end_headers()
            self.wfile.write(b'{"type": "number"}')

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.mark.parametrize(
    ("path", "statuses"), [("/number.json", ["pass", "fail"]), ("/gone.json", ["error", "error"])]
)
def test_a_remote_schema_is_asked_for_once_a_run(site, path, statuses):
    address, asked = site
    checks = [JsonSchema({"$ref": address + path}, name) for name in ("one", "other")]
    for run in (1, 2):
        for check in checks:
            check.preflight()
        with ThreadPoolExecutor(4) as pool:
            verdicts = list(pool.map(verdict, checks * 4, ["1", "null"] * 4))
        assert [v.status for v in verdicts] == statuses * 4
        assert asked == [path] * run
