"""Checks on JSON: that the output parses, and that it fits a schema."""

import json
import math
from collections.abc import Mapping
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from digline._startup import frozen
from digline.core.checks.base import BuiltIn, TextCheck
from digline.core.checks.matching import PatternTimeoutError
from digline.core.inputs import TEXT_ONLY, TEXT_OR_STRUCTURED, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict

if TYPE_CHECKING:
    from digline.core.checks.schema_validator import SchemaValidator


_KINDS: dict[type, str] = {dict: "object", list: "array"}


def _decoded(text: str) -> object:
    """`text` as strict JSON. Raises `ValueError` for anything else."""
    return json.loads(text, parse_constant=_reject_constant)


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _reject_non_finite(value: object) -> None:
    """Hold a structured output to the same rule as text: NaN is within every bound."""
    if isinstance(value, float) and not math.isfinite(value):
        _reject_constant(json.dumps(value))
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            _reject_non_finite(item)


@frozen
class IsJson(TextCheck):
    """Checks that the whole text is JSON, and an object or an array if `top_level` says so.

    `NaN`, `Infinity` and a code fence fail. The metadata has `json_kind`.
    """

    top_level: Literal["any", "object", "array"] = "any"
    name: str = "is_json"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_one_of("top_level", "any", "object", "array")

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        try:
            kind = _KINDS.get(type(_decoded(text)), "scalar")
        except ValueError as error:
            return self._graded(0.0, f"the output is not JSON: {error}", {"json_kind": "invalid"})
        ok = self.top_level in ("any", kind)
        reason = f"the output is a JSON {kind}" + ("" if ok else f", not an {self.top_level}")
        return self._graded(float(ok), reason, {"json_kind": kind})


_TYPES = ["array", "boolean", "integer", "null", "number", "object", "string"]
_BOUNDS = (
    "minimum maximum minLength maxLength minItems maxItems minProperties maxProperties "
    "exclusiveMinimum exclusiveMaximum multipleOf"
)
_SHAPES: dict[str, Any] = {
    **dict.fromkeys(["required", "enum", "allOf", "anyOf", "oneOf"], list),
    **dict.fromkeys(["properties", "$defs"], dict),
    **dict.fromkeys(_BOUNDS.split(), int | float),
}


@frozen
class JsonSchema(BuiltIn):
    """Checks that the output is valid under the JSON Schema `schema`. Text that is not JSON fails.

    - The schema is read as the draft that its `$schema` names, or else as draft 2020-12. `format`
      is not checked, and text is taken exactly as it is.
    - An invalid schema is refused before a run's first call, or when you call `preflight()`.
    - A remote `$ref` is fetched once per run and process, with a limit of 30 seconds. If that
      fails, the verdicts that need it are errors. What it points to is not part of the check's id.
    - A reason names paths and rules, never the output's values. A path does hold the output's keys.
    - In a structured output, only a `dict` is a nested object and only a `list` is an array.
    """

    ENTRY_TYPES = _SHAPES | {
        "required": list[str],
        "pattern": str,
        "type": str | list[str],
        "uniqueItems": bool,
        "properties": dict[str, dict[str, object] | bool],
        **dict.fromkeys(["additionalProperties", "items", "contains", "not"], dict | bool),
    }
    """What a `FromCase` under one of these keywords is converted to."""

    schema: Mapping[str, object]
    name: str = "json_schema"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_OR_STRUCTURED

    def __post_init__(self) -> None:
        super().__post_init__()
        # Importing jsonschema takes longer than a whole comparison, so it is asked this early
        # only about a schema that shows one of the usual slips.
        if _looks_wrong(self.schema):
            self.preflight()

    def preflight(self) -> None:
        """Refuse an invalid schema, and forget what an earlier run fetched."""
        self._validator.forget_fetched()

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        output = inputs.output
        if refusal := self._accept(output):
            return refusal
        try:
            _reject_non_finite(output)
            data = _decoded(output) if isinstance(output, str) else output
        except ValueError as error:
            return self._binary(False, f"the output is not JSON: {error}")
        try:
            violations = self._validator.violations(data)
        except (LookupError, PatternTimeoutError) as error:
            return self._error(str(error))
        return self._binary(not violations, violations or "the output fits the schema")

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_validator"}

    @cached_property
    def _validator(self) -> "SchemaValidator":
        from digline.core.checks.schema_validator import SchemaValidator

        try:
            return SchemaValidator(self.schema)
        except ValueError as error:
            self._refuse(str(error))


def _looks_wrong(schema: object) -> bool:
    if not isinstance(schema, Mapping):
        return not isinstance(schema, bool)
    types = schema.get("type", [])
    if any(kind not in _TYPES for kind in (types if isinstance(types, list) else [types])):
        return True
    if any(not isinstance(schema[key], _SHAPES[key]) for key in schema.keys() & _SHAPES.keys()):
        return True
    parts = [part for key in ("properties", "$defs") for part in schema.get(key, {}).values()]
    parts += [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, [])]
    items = schema.get("items", [])
    return any(map(_looks_wrong, parts + (items if isinstance(items, list) else [items])))
