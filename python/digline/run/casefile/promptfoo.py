"""promptfoo's test cases: `tests` and `defaultTest`, lists and files as variables, assertions."""

import math
import re
from collections.abc import Iterator
from itertools import count, product
from pathlib import Path
from typing import Any

from digline._tables import is_string
from digline.errors import RefusedError
from digline.textfile import read_text

_MOST_COMBINATIONS = 10_000
_TEST_KEYS = ("description", "options", "provider", "providerOutput", "threshold")
_TEXT_FILE = r"file://.*\.(txt|md|json|jsonl|ya?ml|csv|html|xml)"
_TYPES = (
    r"i?contains(-[a-z]+)?|is-[a-z-]+|equals|regex|starts-with|similar(:(cosine|dot|euclidean))?"
    r"|javascript|python|ruby|webhook|fn|eval|grade|llm-rubric|g-eval|factuality|model-graded-[a-z]+"
    r"|answer-relevance|(context|conversation)-[a-z]+|classifier|moderation|guardrails|pi|cost"
    r"|latency|levenshtein|perplexity(-score)?|rouge-[nls]|[bg]leu|meteor|finish-reason|word-count"
    r"|select-best|max-score|search-rubric|tool-call-f1|trace-[a-z-]+"
)
_SHORT_NAMES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}


def tests_in(config: dict[str, Any]) -> list[Any]:
    """The tests of a promptfooconfig.yaml."""
    if config.get("scenarios"):
        raise RefusedError("promptfoo's `scenarios` are not read: list their tests under `tests`")
    tests = config["tests"] if isinstance(config["tests"], list) else [config["tests"]]
    for test in (*tests, config.get("defaultTest")):
        if isinstance(test, str) or (isinstance(test, dict) and is_string(test.get("path"))):
            name = (test if isinstance(test, str) else test["path"]).removeprefix("file://")
            raise RefusedError(f"tests are kept in {name}: name that file as the suite's cases")
    return tests


def expanded(
    test: dict[str, Any], config: dict[str, Any], folder: Path
) -> Iterator[dict[str, Any]]:
    """`test` with the defaults of `config`, once for each combination of its lists of strings."""
    default = _object(config, "defaultTest")
    test = dict(_resolved(test, config))
    variables = _object(default, "vars") | _object(test, "vars")
    if assertions := [*_assertions(default, config), *_assertions(test, config)]:
        test["assert"] = [
            {**one, "value": _file_text(one["value"], folder)}
            if re.fullmatch(_TEXT_FILE, str(one.get("value")))
            else one
            for one in assertions
        ]
    for key in _TEST_KEYS:
        if key in test and key in variables:
            test[f"__{key}"] = test.pop(key)
    expands = not (_object(default, "options") | _object(test, "options")).get(
        "disableVarExpansion"
    )
    choices = [
        [_file_text(one, folder) for one in (value if expands and _is_strings(value) else [value])]
        for value in variables.values()
    ]
    if math.prod(map(len, choices)) > _MOST_COMBINATIONS:
        raise RefusedError(
            f"the lists in `vars` are over the limit of {_MOST_COMBINATIONS:,} combinations: split "
            "the test, or set `options.disableVarExpansion`"
        )
    for values in product(*choices):
        yield test | {"vars": dict(zip(variables, values, strict=True))}


def add_assertions(fields: dict[str, Any]) -> list[str]:
    """Give each assertion's value a variable such as `assert_contains`, and return those names.

    The first `equals` is the case's `expected` instead, unless it has one.
    """
    variables, added = fields["vars"], []
    listed = variables.get("assert")
    assertions = [one for one in listed if isinstance(one, dict)] if type(listed) is list else []
    assertions += [
        _parsed(cell)
        for name, cell in variables.items()
        if name.startswith("__expected") and is_string(cell) and cell.strip()
    ]
    for assertion in assertions:
        kind, value = str(assertion.get("type")), assertion.get("value")
        if value is None or value == "":
            value = assertion.get("threshold", assertion.get("assert", True))
        elif isinstance(value, str):
            value = re.sub(r"\{\{\s*(\w+)\s*\}\}", lambda m: str(variables.get(m[1], m[0])), value)
        name = stem = "assert_" + re.sub(r"\W", "_", kind)
        if kind == "equals" and "expected" not in fields and type(value) in (str, dict, int, float):
            name = "expected"
            fields[name] = value if isinstance(value, dict) else str(value)
        else:
            numbers = count(2)
            while name in variables:
                name = f"{stem}_{next(numbers)}"
            variables[name] = value
        added.append(name)
    return added


def _parsed(cell: str) -> dict[str, Any]:
    """An `__expected` cell: `type:value`, `type(threshold):value`, or the text to equal."""
    syntax = rf"(?P<type>(not-)?({_TYPES}))(\((?P<threshold>[\d.]+)\))?(:(?P<value>.*))?"
    if cell.startswith("file://"):
        return {"type": "file", "value": cell}
    if not (found := re.fullmatch(syntax, cell, re.DOTALL)):
        return {"type": "equals", "value": cell}
    kind, value = _SHORT_NAMES.get(found["type"], found["type"]), (found["value"] or "").strip()
    if kind.endswith(("-all", "-any")):
        return {"type": kind, "value": [item.strip() for item in value.split(",")]}
    return {"type": kind, "value": value or found["threshold"]}


def _assertions(test: dict[str, Any], config: dict[str, Any]) -> list[dict[str, Any]]:
    listed = _resolved(test.get("assert") or [], config)
    assertions = [_resolved(one, config) for one in listed] if isinstance(listed, list) else []
    if not isinstance(listed, list) or not all(
        isinstance(one, dict) and "type" in one for one in assertions
    ):
        raise RefusedError("`assert` must be a list of assertions, each with a `type`")
    return assertions


def _resolved(value: Any, config: dict[str, Any]) -> Any:
    if not (isinstance(value, dict) and "$ref" in value):
        return value
    reference, found = str(value["$ref"]), config
    for key in reference.removeprefix("#/").split("/"):
        if not isinstance(found, dict) or key not in found:
            raise RefusedError(f"`$ref` names {reference}, which is not in this file: copy it here")
        found = found[key]
    return found


def _object(table: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(value := table.get(key) or {}, dict):
        raise RefusedError(f"`{key}` must be an object: write its content here")
    return value


def _is_strings(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_string, value))


def _file_text(value: Any, folder: Path) -> Any:
    """The text of a `file://`. A data file must not be a way to send any other file to a model."""
    if not (isinstance(value, str) and value.startswith("file://")):
        return value
    path, top = (folder / value.removeprefix("file://")).resolve(), folder.resolve()
    hidden = not path.is_relative_to(top) or any(p[0] == "." for p in path.relative_to(top).parts)
    if hidden or not re.fullmatch(_TEXT_FILE, value):
        raise RefusedError(
            f"{value} is not read: only a text file in this file's folder or below it is, and no "
            "hidden one. Move it there, or write the value here"
        )
    return read_text(path, RefusedError).replace("\r\n", "\n").strip()
