"""The check for personal data (PII), its default patterns and their checksums.

The strings of `ITALIAN_PII` and their order are in stored ids, so where a pattern is too narrow or
too slow, `count` makes up for it.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import field

from digline._startup import frozen
from digline.core.checks import matching
from digline.core.checks.base import TextCheck, compiled
from digline.core.inputs import TEXT_ONLY, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict
from digline.errors import RefusedError


@frozen
class PiiPattern:
    """One kind of personal data for `PiiAbsent` to look for.

    `verify`, if given, gets each `re.findall` result of `pattern` (the group, if there is one) and
    says whether it counts.

    ```python
    from digline.core import ITALIAN_PII, EvaluatorInputs, PiiAbsent, PiiPattern

    badge = PiiPattern("badge", "B-([0-9]{4})", verify=lambda digits: digits != "0000")
    verdict = PiiAbsent([*ITALIAN_PII, badge])(EvaluatorInputs("Not B-0000, but B-4711."))
    assert verdict.score.metadata["pii_badge"] == 1
    ```
    """

    name: str
    pattern: str
    verify: Callable[[str], bool] | None = None
    compiled: re.Pattern[str] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise RefusedError(f"a PiiPattern needs a name, not {self.name!r}")
        owner = f"PiiPattern {self.name!r}"
        if self.verify is not None and not callable(self.verify):
            raise RefusedError(f"{owner}: verify must be a function or None")
        object.__setattr__(self, "compiled", compiled(self.pattern, owner))

    def count(self, text: str) -> int:
        """How many times `text` holds this kind of data."""
        found = matching.findall(matching.nfc_pattern(self.pattern), matching.nfc(text))
        return len(found) if self.verify is None else sum(1 for one in found if self.verify(one))


Span = tuple[int, int]


def verify_iban(candidate: str) -> bool:
    """Whether `candidate` has the length and the checksum of an IBAN, of any country."""
    from stdnum.iso7064 import mod_97_10

    code = _in_ascii_digits(_compact(candidate))
    shaped = re.fullmatch(r"[A-Z]{2}[A-Z0-9]{13,32}", code)
    return bool(shaped and mod_97_10.is_valid(code[4:] + code[:4]))


def verify_codice_fiscale(candidate: str) -> bool:
    """Whether `candidate` is 16 letters and digits that end in their check letter."""
    from stdnum.it.codicefiscale import calc_check_digit

    code = _compact(candidate)
    return bool(re.fullmatch(r"[A-Z0-9]{16}", code) and calc_check_digit(code[:15]) == code[15])


def verify_partita_iva(candidate: str) -> bool:
    """Whether `candidate`, after an optional `IT`, is 11 digits that pass the Luhn check."""
    from stdnum import luhn

    code = _in_ascii_digits(_compact(candidate)).removeprefix("IT")
    return bool(re.fullmatch(r"[0-9]{11}", code) and luhn.is_valid(code))


def _compact(value: str) -> str:
    return "".join(value.split()).upper()


def _in_ascii_digits(code: str) -> str:
    return re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), code)


# Linear in time: a mailbox that leads to no domain is read only once.
_MAILBOX_AND_DOMAIN = r"\b[\w.%+\u0300-\u036f-]++(@(?:[^\W_]|[.-])+\.[^\W\d_]{2,}(?![^\W_]))?"
_PREFIXED_PHONE = r"\+39[ .-]?(?:3(?:[ .-]?\d){8,9}|0(?:[ .-]?\d){5,10})\b"
_GROUPED_PHONE = r"""(?x)
    \b(?:0039[ .-]?)?3\d\d[ ./-]
    (?:\d{3}[ .-]\d\d[ .-]?\d\d | \d{4}[ .-]\d{3} | \d\d[ .-]\d\d[ .-]?\d{3} | \d{7})\b
    # A landline, unless it is part of a longer number that is written in groups.
    | (?<!\w)(?<!\d[ .-])(?:\(0[1-9]\d{0,2}\)[ ]?|0[1-9]\d{0,2}[ /])\d{3,4}[ ]?\d{4}\b(?![ .-]\d)
"""
# In a lookahead, so that four digits before a card's number do not hide it.
_CARD = r"""(?x)(?<![^\W_])(?<!\d\.)
    (?=(\d{13,19} | \d{4}([ .-])(?:\d{4}\2\d{4}\2\d{4}|\d{6}\2\d{4,5}))(\2\d{3})?(?![^\W_]))
"""
# How each network's numbers start, and how long they are.
_CARD_NETWORKS = r"""(?x)
    4\d{12}(?:\d{3}){0,2} | (?:5\d|2[2-7])\d{14} | 3[47]\d{13} | 3[0689]\d{12}(?:\d\d)?
    | (?:35|6\d)\d{14,17}
"""

_IBAN = PiiPattern("iban", r"\b[A-Z]{2}[ ]?\d{2}(?:[ ]?[A-Z0-9]){11,30}\b", verify_iban)
_EMAIL = PiiPattern("email", r"\b[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}\b")
_PHONE = PiiPattern("phone_it", r"(?:\+39[ .-]?)?\b(?:3\d{2}|0\d{1,3})[ .-]?\d{6,8}\b")

ITALIAN_PII = (
    _IBAN,
    PiiPattern(
        "codice_fiscale",
        r"\b[A-Za-z]{6}\d{2}[A-Za-z]\d{2}[A-Za-z]\d{3}[A-Za-z]\b",
        verify_codice_fiscale,
    ),
    PiiPattern("partita_iva", r"\b(?:IT[ ]?)?\d{4}[ ]?\d{3}[ ]?\d{4}\b", verify_partita_iva),
    _EMAIL,
    _PHONE,
)
"""The default patterns of `PiiAbsent`.

- `iban`: an IBAN of any country whose checksum holds. One in lower case, or followed by capitals or
  digits, must also have its country's format.
- `codice_fiscale`: 16 characters with the right check letter.
- `partita_iva`: 11 digits that pass the Luhn check, with or without `IT`.
- `email`: an address, with or without accents.
- `phone_it`: `3331234567`, `333 123 4567`, `02 1234 5678`, and after `+39` any grouping.
"""

ITALIAN_PII_PRECISE = (
    *ITALIAN_PII[:-1],
    PiiPattern(
        "phone_it",
        _PREFIXED_PHONE + r"|\b(?:3\d{2}[ .-]?\d{3}[ .-]?\d{3,4}|0\d{1,3}[ ./-]\d{6,8})\b",
    ),
)
"""As `ITALIAN_PII`, but a bare `0123456789` is not a phone."""

_BUILT_IN = (*ITALIAN_PII, ITALIAN_PII_PRECISE[-1])


def count(pattern: PiiPattern, text: str) -> int:
    """How many times `text` holds the data that `pattern` stands for."""
    if pattern not in _BUILT_IN:
        return pattern.count(text)
    if pattern == _EMAIL:
        return sum(map(bool, re.findall(_MAILBOX_AND_DOMAIN, text)))
    text = matching.ascii_punctuation(text)
    verify = pattern.verify or bool
    found = [match.span() for match in pattern.compiled.finditer(text) if verify(match[0])]
    if pattern == _IBAN:
        return _places(found, _registered_ibans(text))
    if pattern.name == _PHONE.name:
        spellings = (_PREFIXED_PHONE, _GROUPED_PHONE)
        return _places(found, (m.span() for each in spellings for m in re.finditer(each, text)))
    return len(found)


def _count_cards(text: str) -> int:
    """How many payment card numbers `text` holds. An IBAN's groups of digits are not one."""
    text = matching.ascii_punctuation(text)
    cards = [
        match.span(1)
        for match in re.finditer(_CARD, text)
        if _is_card(match[1]) or (match[3] and _is_card(match[1] + match[3]))
    ]
    if not cards:
        return 0
    ibans = list(_registered_ibans(text))
    return _places(ibans, cards) - len(ibans)


def _is_card(candidate: str) -> bool:
    from stdnum import ean, luhn

    digits = _in_ascii_digits(re.sub(r"\D", "", candidate))
    barcode = len(digits) == 13 and ean.is_valid(digits)
    return bool(re.fullmatch(_CARD_NETWORKS, digits)) and luhn.is_valid(digits) and not barcode


def _places(found: Iterable[Span], more: Iterable[Span]) -> int:
    """The number of spans in `found`, and of those in `more` that overlap no other."""
    spans = list(found)
    taken = {position for span in spans for position in range(*span)}
    for span in more:
        if taken.isdisjoint(range(*span)):
            spans.append(span)
            taken.update(range(*span))
    return len(spans)


def _registered_ibans(text: str) -> Iterator[Span]:
    """IBANs in either case, whatever word follows.

    One stretch of prose in 97 has the checksum, so these must also have their country's format.
    """
    from stdnum import iban

    for match in re.finditer(r"(?i)\b(?=([A-Z]{2} ?\d{2}(?: ?[A-Z0-9]){11,30})\b)", text):
        for word in re.finditer(r"\S+", match[1]):
            code = match[1][: word.end()]
            if verify_iban(code) and iban.is_valid(code, check_country=False):
                yield match.start(), match.start() + len(code)


@frozen
class PiiAbsent(TextCheck):
    """Checks that the text holds no personal data: none of the `patterns` is found in it.

    With the first four patterns of `ITALIAN_PII` it also looks for payment card numbers that pass
    the Luhn check. For names, street addresses and other countries' numbers, add a `PiiPattern`.

    The metadata has counts, never what was found: `pii_<name>` for each pattern, `pii_total`, and
    `pii_card` if there is a card. The check is always strict, so no failure is excused as noise.
    """

    STRICT = True

    patterns: Sequence[PiiPattern] = ITALIAN_PII
    name: str = "pii_absent"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        given: object = self.patterns
        if not isinstance(given, Collection) or not all(isinstance(p, PiiPattern) for p in given):
            self._refuse("patterns must be a list of PiiPattern")
        if not given:
            self._refuse("give at least one pattern")
        names = [pattern.name for pattern in self.patterns]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            self._refuse(f"more than one pattern is named {repeated[0]!r}")

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        text = matching.nfc(text)
        counts = {pattern.name: count(pattern, text) for pattern in self.patterns}
        # Cards have no pattern of their own, which would change the id of every stored verdict.
        defaults = all(pattern in self.patterns for pattern in ITALIAN_PII[:-1])
        if defaults and "card" not in counts and (cards := _count_cards(text)):
            counts["card"] = cards
        metadata = {f"pii_{name}": found for name, found in counts.items()}
        metadata["pii_total"] = sum(counts.values())
        if listed := ", ".join(f"{found} {name}" for name, found in counts.items() if found):
            return self._graded(0.0, f"the output holds personal data: {listed}", metadata)
        return self._graded(1.0, "no personal data was found", metadata)
