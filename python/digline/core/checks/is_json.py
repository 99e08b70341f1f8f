import json
from dataclasses import field
from typing import Literal

from digline._frozen import frozen
from digline.core.checks.base import TextCheck
from digline.core.inputs import TEXT_ONLY, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict

_KINDS: dict[type, str] = {dict: "object", list: "array"}


@frozen
class IsJson(TextCheck):
    """The whole text is JSON, as `json.loads` reads it: `NaN` passes and a code fence does not."""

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
            kind = _KINDS.get(type(json.loads(text)), "scalar")
        except json.JSONDecodeError as error:
            return self._graded(0.0, f"the output is not JSON: {error}", {"json_kind": "invalid"})
        ok = self.top_level in ("any", kind)
        reason = f"the output is a JSON {kind}" + ("" if ok else f", not an {self.top_level}")
        return self._graded(float(ok), reason, {"json_kind": kind})
