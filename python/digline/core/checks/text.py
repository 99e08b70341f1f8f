"""Checks on text: substrings, affixes, patterns, length, edit distance and equality."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Literal, SupportsFloat

from digline._startup import frozen
from digline.core.checks import matching
from digline.core.checks.base import BuiltIn, TextCheck, compiled
from digline.core.checks.matching import nfc, normalized
from digline.core.inputs import ALL_KINDS, TEXT_ONLY, EvaluatorInputs, OutputKind, output_kind
from digline.core.verdict import Verdict


class Search(TextCheck):
    """A check that looks for `needle` in the text."""

    needle: str
    case_sensitive: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_text("needle")
        self._require_one_of("case_sensitive", True, False)

    def _search(self, text: str, *, wanted: bool) -> Verdict:
        cased = self.case_sensitive
        found = matching.contains(normalized(text, cased), normalized(self.needle, cased))
        verb = "contains" if found else "does not contain"
        return self._binary(found == wanted, f"the output {verb} {self.needle!r}")


@frozen
class Contains(Search):
    """Checks that the text contains `needle`.

    Both are compared in Unicode NFC, so `é` is the same as one code point or as two. An ASCII
    quote, apostrophe, hyphen or space in `needle` also matches its typographic variants, while a
    variant matches only itself. With `case_sensitive=False`, both go through `str.casefold`.
    """

    needle: str
    case_sensitive: bool = True
    name: str = "contains"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        return self._search(text, wanted=True)


@frozen
class NotContains(Search):
    """Checks that the text does not contain `needle`, which is matched as in `Contains`."""

    needle: str
    case_sensitive: bool = True
    name: str = "not_contains"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        # No answer would contain the list as it is spelt, so the check could never fail.
        if self._is_for_a_case and re.fullmatch(r"(?s)\s*\[\s*[\"'“].*\]\s*", self.needle):
            self._refuse("the needle is one text, not a list: give each its own column and check")

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        return self._search(text, wanted=False)


@frozen
class Affix(TextCheck):
    """Checks that the text starts with `affix` or, with `at="end"`, ends with it.

    Text is matched as in `Contains`. The default name is `starts_with` or `ends_with`.
    """

    affix: str
    at: Literal["start", "end"] = "start"
    case_sensitive: bool = True
    name: str = ""
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_text("affix")
        self._require_one_of("at", "start", "end")
        self._require_one_of("case_sensitive", True, False)

    def _init_template(self) -> None:
        if not self.name:
            object.__setattr__(self, "name", "ends_with" if self.at == "end" else "starts_with")
        super()._init_template()

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        cased = self.case_sensitive
        text, affix = normalized(text, cased), normalized(self.affix, cased)
        edge = text[: len(affix)] if self.at == "start" else text[-len(affix) :]
        found = matching.equals(edge, affix)
        verb = f"{self.at}s" if found else f"does not {self.at}"
        return self._binary(found, f"the output {verb} with {self.affix!r}")


@frozen
class Regex(TextCheck):
    """Checks that `re.search` finds `pattern` in the text. Write flags inline, as in `(?i)`.

    The text is in Unicode NFC, and the pattern matches only the punctuation that it names. A search
    that takes over 2 seconds is stopped, and its verdict is an error. That limit also holds for a
    `PiiPattern` and for a pattern in a `JsonSchema`.
    """

    pattern: str
    name: str = "regex"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        compiled(self.pattern, f"{type(self).__name__} {self.name!r}")

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        found = matching.search(matching.nfc_pattern(self.pattern), nfc(text))
        verb = "matches" if found else "does not match"
        return self._binary(found, f"the output {verb} {self.pattern!r}")


@frozen
class Length(TextCheck):
    """Checks that the text's length is from `minimum` to `maximum`, inclusive.

    Characters are code points in Unicode NFC, and words are what white space separates. The
    metadata has `length`, `unit` and the bounds.
    """

    minimum: int | None = None
    maximum: int | None = None
    unit: Literal["characters", "words"] = "characters"
    name: str = "length"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_one_of("unit", "characters", "words")
        if self.minimum is None and self.maximum is None:
            self._refuse("give a minimum, a maximum or both")
        for side, bound in (("minimum", self.minimum), ("maximum", self.maximum)):
            if bound is not None and not (isinstance(bound, SupportsFloat) and bound >= 0):
                self._refuse(f"{side} must be a number, 0 or more, not {bound!r}")
        if self.maximum is not None and (self.minimum or 0) > self.maximum:
            self._refuse(f"the minimum {self.minimum} is above the maximum {self.maximum}")

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        length = len(text.split()) if self.unit == "words" else len(nfc(text))
        metadata: dict[str, object] = {"length": length, "unit": self.unit}
        fault = ""
        if self.minimum is not None:
            metadata["minimum"] = self.minimum
            if length < self.minimum:
                fault = f", under the minimum of {self.minimum}"
        if self.maximum is not None:
            metadata["maximum"] = self.maximum
            if length > self.maximum:
                fault = f", over the maximum of {self.maximum}"
        return self._graded(0.0 if fault else 1.0, f"{length} {self.unit}{fault}", metadata)


@frozen
class Levenshtein(TextCheck):
    """Scores how close the text is to the case's `expected`: 1 − edit distance / longer length.

    Both are in Unicode NFC. The metadata has `distance` and `length`.
    """

    NEEDS = ("expected",)

    name: str = "levenshtein"
    threshold: float = 0.9
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        from rapidfuzz.distance.Levenshtein import distance

        expected = inputs.expected
        if not isinstance(expected, str):
            return self._error("the case has no expected text")
        text, expected = nfc(text), nfc(expected)
        edits, length = distance(text, expected), max(len(text), len(expected))
        return self._graded(
            1 - edits / length if length else 1.0,
            f"edit distance {edits} from the expected text, over {length} characters",
            {"distance": edits, "length": length},
        )


@frozen
class Equals(BuiltIn):
    """Checks that the output `==` the case's `expected`.

    Nothing is trimmed, normalized or rounded. A list equals a tuple, and `1`, `1.0` and `True` are
    equal. A case with no `expected`, or with one of another kind than the output, is an error.
    """

    NEEDS = ("expected",)

    name: str = "equals"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = ALL_KINDS

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        output, expected = inputs.output, inputs.expected
        if refusal := self._accept(output):
            return refusal
        if expected is None:
            return self._error("the case has no expected value")
        kind, expected_kind = output_kind(output), output_kind(expected)
        if kind != expected_kind:
            other = expected_kind or f"of type {type(expected).__name__}"
            return self._error(f"the output is {kind}, but the expected value is {other}")
        if _plain(output) == _plain(expected):
            return self._binary(True, "the output equals the expected value")
        return self._binary(False, "the output differs from the expected value")


def _plain(value: object) -> object:
    if isinstance(value, str | bytes | bytearray):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, Sequence) else value
