import pickle
import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    ITALIAN_PII,
    ITALIAN_PII_PRECISE,
    EvaluatorInputs,
    PiiAbsent,
    PiiPattern,
    verify_codice_fiscale,
    verify_iban,
    verify_partita_iva,
)

SYMBOLS = string.digits + string.ascii_uppercase
ODD_WEIGHTS = "1 0 5 7 9 13 15 17 19 21 2 4 18 20 11 3 6 8 12 14 16 10 22 25 24 23"
IBAN = "DE89370400440532013000"


def found(text, patterns=ITALIAN_PII):
    """The kinds that are found, with their counts."""
    verdict = PiiAbsent(patterns)(EvaluatorInputs(text))
    counts = dict(verdict.score.metadata)
    assert counts.pop("pii_total") == sum(counts.values())
    assert verdict.passed == (not any(counts.values()))
    return {key.removeprefix("pii_"): count for key, count in counts.items() if count}


@given(st.text(SYMBOLS, min_size=11, max_size=30), st.integers(1, 96))
def test_an_iban_leaves_one_modulo_97(account, error):
    check = 98 - int("".join(str(int(symbol, 36)) for symbol in account + "ZZ00")) % 97
    assert verify_iban(f"zz{check:02} {account}")
    assert not verify_iban(f"ZZ{(check + error) % 97:02}{account}")


@given(st.text(SYMBOLS, min_size=15, max_size=15))
def test_a_codice_fiscale_has_one_check_letter(code):
    indexes = [int(symbol) if symbol.isdigit() else ord(symbol) - 65 for symbol in code]
    total = sum(int(ODD_WEIGHTS.split()[index]) for index in indexes[::2]) + sum(indexes[1::2])
    accepted = [last for last in SYMBOLS if verify_codice_fiscale(code.lower() + last)]
    assert accepted == [chr(65 + total % 26)]


@given(st.text(string.digits, min_size=10, max_size=10), st.sampled_from(["", "IT", "it "]))
def test_a_partita_iva_has_one_check_digit(number, prefix):
    total = sum(map(int, number[::2])) + sum(sum(divmod(2 * int(d), 10)) for d in number[1::2])
    accepted = [last for last in range(10) if verify_partita_iva(f"{prefix}{number}{last}")]
    assert accepted == [-total % 10]


@pytest.mark.parametrize("verify", [verify_iban, verify_codice_fiscale, verify_partita_iva])
@pytest.mark.parametrize("text", ["", "1", "é" * 16, "0" * 40, "0000-0000-0"])
def test_a_verifier_turns_down_other_text(verify, text):
    assert verify(text) is False


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (f"to {IBAN}.", {"iban": 1}),
        (f"to {IBAN} EUR 20", {"iban": 1}),
        (f"to {IBAN.lower()} please", {"iban": 1}),
        (f"{IBAN} {IBAN}", {"iban": 2}),
        ("gb82 west 1234 5698 7654 32 by friday", {"iban": 1}),
        (f"to {IBAN[:-1]}1 EUR", {}),
        ("+393471234567", {"phone_it": 1}),
        ("+39 347 123 4567 or +39 347 1234567", {"phone_it": 2}),
        ("+39 02 1234 5678", {"phone_it": 1}),
        ("+39 is the prefix, 347 the network", {}),
        ("order 0123456789", {"phone_it": 1}),
        ("333 123 4567, 333-123-4567, 333\u00a012\u00a034\u00a0567", {"phone_it": 3}),
        ("0039 333 123 45 67 or (02) 1234 5678 or 06/12345678", {"phone_it": 3}),
        ("300 000 000 people paid 333.123.456 on 01/02/2024 at 09.30 2024", {}),
        ("jos\u00e9@example.org, rene\u0301e@m\u00fcller.de, _ada@example.org_", {"email": 3}),
        ("4111 1111 1111 1111 12/27", {"card": 1}),
        ("in 2024 5555-5555-5555-4444, 378282246310005, 3782 822463 10005", {"card": 3}),
        ("4111\u00a01111\u00a01111\u00a01111 123", {"card": 1}),
        ("4111 1111 1111 1112, 1700000000000004, 0.4111111111111111", {}),
        ("DE95 4111 1111 1111 1111 00", {"iban": 1}),
        ("MRTMTT91D08F205J and IT 0074 311 0157", {"codice_fiscale": 1, "partita_iva": 1}),
    ],
)
def test_the_default_patterns(text, counts):
    assert found(text) == counts
    assert found(text, pickle.loads(pickle.dumps(ITALIAN_PII))) == counts


def test_cards_are_counted_with_the_default_patterns_and_only_when_there_is_one():
    card = "4111111111111111"
    assert "pii_card" not in PiiAbsent()(EvaluatorInputs("none")).score.metadata
    assert found(card, [*ITALIAN_PII_PRECISE, PiiPattern("badge", "B-1")]) == {"card": 1}
    assert found(card, ITALIAN_PII[:1]) == {}


def test_prose_with_the_checksum_of_an_iban_is_not_one():
    sentences = [f"at {hour:02} we meet by the old station" for hour in range(100)]
    assert any(map(verify_iban, sentences))
    assert found(". ".join(sentences)) == {}


def test_the_precise_patterns_differ_in_phones():
    assert found("order 0123456789", ITALIAN_PII_PRECISE) == {}
    phones = "347 123 4567, +390212345678, 02 12345678"
    assert found(phones, ITALIAN_PII_PRECISE) == {"phone_it": 3}


@given(st.lists(st.sampled_from(["a", "1", ".", "@", "-", " ", ".org", "x@y.it"])).map("".join))
def test_emails_are_those_that_the_declared_pattern_finds_with_accents_or_without(text):
    assert found(text.replace("a", "à")) == found(text)
    assert found(text).get("email", 0) == len(re.findall(ITALIAN_PII[3].pattern, text))


def test_a_long_run_of_dotted_text_is_read_once():
    assert found("a." * 100_000 + " ada@example.org") == {"email": 1}


def test_a_pattern_counts_the_groups_that_its_verifier_accepts():
    odd = PiiPattern("odd", r"No\. (\d+)", lambda digits: int(digits) % 2 == 1)
    assert found("No. 1, No. 2, No. 33", [odd]) == {"odd": 2}


def test_the_verdict_never_quotes_a_match():
    assert "ada" not in repr(PiiAbsent()(EvaluatorInputs("ada@example.org"))).replace(
        "metadata", ""
    )
