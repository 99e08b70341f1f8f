"""`[[assertions]]` and `[[gates]]`: each entry's keys are the fields of the class that it names.

Values are passed on as they were parsed, since `800` and `800.0` give different identities.
"""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

from digline import core
from digline._tables import (
    ANYTHING,
    BOOLEAN,
    INTEGER,
    NUMBER,
    STRING,
    STRINGS,
    TABLE,
    Kind,
    check_keys,
)
from digline.errors import RefusedError
from digline.host.loader.toml.tables import JSON_TABLE, RATIO, Table, at, refuse_keys, split_type

# Classes go by name, so that a suite imports only the ones that it uses.
_CHECKS = {
    "affix": "Affix",
    "before": "Before",
    "contains": "Contains",
    "cost_budget": "CostBudget",
    "equals": "Equals",
    "faithfulness": "Faithfulness",
    "is_json": "IsJson",
    "json_schema": "JsonSchema",
    "latency_budget": "LatencyBudget",
    "length": "Length",
    "levenshtein": "Levenshtein",
    "llm_rubric": "LlmRubric",
    "max_steps": "MaxSteps",
    "never": "Never",
    "not_contains": "NotContains",
    "pii_absent": "PiiAbsent",
    "regex": "Regex",
    "repeated": "Repeated",
    "subsequence": "Subsequence",
    "tool_called_with": "ToolCalledWith",
    "tools_called": "ToolsCalled",
}
_AGGREGATES = {"accuracy": "Accuracy", "f1": "F1", "precision": "Precision", "recall": "Recall"}
_CLASSES = _CHECKS | _AGGREGATES

_CHECK_KEYS = {
    "accepts": Kind(
        'an array of "text", "structured" or "conversation"',
        list,
        items=("text", "structured", "conversation").__contains__,
    ),
    "affix": STRING,
    "arguments": JSON_TABLE,
    "at": STRING,
    "case_sensitive": BOOLEAN,
    "count": STRING,
    "expected": STRINGS,
    "first": STRING,
    "floor_standard_errors": NUMBER,
    "inner": TABLE,
    "judge": Kind('"provider/model" or a table (any other judge needs a suite.py)', str, dict),
    "limit": INTEGER,
    "match": STRING,
    "max_ms": NUMBER,
    "max_usd": NUMBER,
    "maximum": NUMBER,
    "min_agreement": RATIO,
    "minimum": NUMBER,
    "name": STRING,
    "needle": STRING,
    "ordered": BOOLEAN,
    "pattern": STRING,
    "reference": Kind('a string, or { from_case = "expected" }', str),
    "rubric": STRING,
    "samples": INTEGER,
    "schema": JSON_TABLE,
    "show_tool_calls": BOOLEAN,
    "then": STRING,
    "threshold": NUMBER,
    "tolerance": NUMBER,
    "tool": STRING,
    "tools": STRINGS,
    "top_level": STRING,
    "unit": STRING,
}
_SAME_FOR_ALL_CASES = {
    *("accepts", "floor_standard_errors", "name", "threshold", "tolerance"),
    *("inner", "judge", "min_agreement", "samples"),
}
_AGGREGATE_KEYS = {
    "by_group": BOOLEAN,
    "name": STRING,
    "over": STRING,
    "threshold": RATIO,
    "tolerance": RATIO,
}
_GATE_KEYS = {"alpha": NUMBER, "max_case_drop": NUMBER, "min_drop": NUMBER, "over": STRING}


def is_aggregate(table: Table) -> bool:
    """Whether an entry that `build_assertion` took is over the whole run, not over each case."""
    return table["type"] in _AGGREGATES


def build_assertion(table: Table) -> Any:
    """The check or the aggregate that one entry of `[[assertions]]` declares."""
    if table.get("type") == "from_autoevals":
        raise RefusedError("`from_autoevals` takes a Python scorer, so it needs a suite.py")
    name, keys = split_type(table, _CLASSES)
    declared = getattr(core, _CLASSES[name])
    with at(f"`{name}`"):
        if name == "pii_absent":
            refuse_keys(keys, {"patterns": "patterns of your own need a suite.py"})
        pricing = (
            {"judge_pricing": keys.pop("judge_pricing")}
            if {"judge", "judge_pricing"} <= keys.keys()
            else {}
        )
        check_keys(pricing, {"judge_pricing": TABLE}, [])
        if name in _AGGREGATES:
            _check_fields(keys, declared, _AGGREGATE_KEYS)
        else:
            read = {key: _with_from_case(keys[key]) for key in keys.keys() - _SAME_FOR_ALL_CASES}
            # Their types are checked once a case has filled them in.
            per_case = {key: ANYTHING for key in read if read[key] != keys[key]}
            _check_fields(keys, declared, _CHECK_KEYS | per_case)
            keys |= {key: read[key] for key in per_case}
        if "accepts" in keys:
            keys["accepts"] = frozenset(keys["accepts"])
        if "judge" in keys:
            from digline.host.loader.toml.target import build_judge

            keys["judge"] = build_judge(
                keys["judge"], pricing.get("judge_pricing"), counts_claims=name == "faithfulness"
            )
        if "inner" in keys:
            keys["inner"] = _build_inner(keys["inner"])
        return declared(**keys)


def build_gate(table: Table) -> Any:
    """The paired gate that one entry of `[[gates]]` declares."""
    _check_fields(table, core.PairedGate, _GATE_KEYS)
    return core.PairedGate(**table)


def _with_from_case(value: object) -> object:
    """`value` with a `FromCase` for each `{ from_case = "name" }` in it."""
    if isinstance(value, list):
        return list(map(_with_from_case, value))
    if not isinstance(value, dict):
        return value
    if "from_case" not in value:
        return {key: _with_from_case(item) for key, item in value.items()}
    check_keys(value, {"from_case": STRING})
    return core.FromCase(value["from_case"])


def _build_inner(table: Table) -> object:
    with at("`inner`"):
        check = build_assertion(table)
        if is_aggregate(table):
            raise RefusedError("an aggregate cannot be repeated: repeat the check that it is over")
        return check


def _check_fields(table: Table, declared: Any, kinds: Mapping[str, Kind]) -> None:
    taken = [field for field in fields(declared) if field.init and field.name in kinds]
    check_keys(
        table,
        {field.name: kinds[field.name] for field in taken},
        [field.name for field in taken if field.default is field.default_factory is MISSING],
    )
