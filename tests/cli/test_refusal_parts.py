"""A refusal's parts: what is private by construction, and what a front end completes."""

import pickle

import pytest

from digline.core import run_from_json
from digline.errors import (
    Command,
    DocumentRefusedError,
    Private,
    Refusal,
    RefusedError,
    SchemaRefusedError,
    parts_of,
)
from digline.host.loader.user_code import UserCodeError
from digline.run import Case, Suite
from digline.store.errors import RunNotFoundError


def public(error):
    return "".join(part for part in parts_of(error) if isinstance(part, str))


def test_the_text_is_whole():
    refusal = RefusedError("it holds ", Private("'x'"), ": ", Command("run", "--run", "k"))
    assert str(refusal) == refusal.args[0] == "it holds 'x': `digline run --run k`"


def test_a_foreign_exception_is_private_as_a_part_and_in_an_f_string():
    try:
        int("SECRET")
    except ValueError as error:
        refusals = Refusal("a.csv: ", error, ". Fix it"), Refusal(f"a.csv: {error}. Fix it")
    for refusal in refusals:
        assert "SECRET" in str(refusal) and public(refusal) == "a.csv: . Fix it"


def test_a_wrapped_refusal_keeps_its_private_parts():
    def cases():
        yield Case("a", label="SECRET")

    with pytest.raises(RefusedError) as raised:
        Suite("acme", "test", "support", [], cases())
    assert "suite 'support': case 'a' has the label 'SECRET'" in str(raised.value)
    assert public(raised.value).startswith("suite 'support': case 'a' has the label : write")


def test_a_refusal_that_the_user_raises_is_all_private():
    with pytest.raises(RefusedError) as raised:
        raise RefusedError("SECRET")
    wrapped = Refusal("cannot load: ", raised.value)
    assert public(raised.value.masked(str.upper)) == ""
    assert (str(wrapped), public(wrapped)) == ("cannot load: SECRET", "cannot load: ")


def test_what_the_document_parser_quotes_is_private():
    with pytest.raises(DocumentRefusedError, match="SECRET") as raised:
        run_from_json('{"schema_version": 21, "projected": "SECRET"}')
    assert public(raised.value) == ""


def test_masking_reaches_private_parts():
    refusal = Refusal("key ", Private("key")).masked(lambda text: text.replace("key", "***"))
    assert (str(refusal), refusal.args, public(refusal)) == ("*** ***", ("*** ***",), "*** ")


@pytest.mark.parametrize(
    "refusal",
    [
        SchemaRefusedError("too new", 99),
        RunNotFoundError("no run: ", Command("list")),
        UserCodeError("cannot load", KeyError("SECRET")),
    ],
    ids=lambda refusal: type(refusal).__name__,
)
def test_a_refusal_crosses_to_another_process(refusal):
    copy = pickle.loads(pickle.dumps(refusal))
    assert (type(copy), str(copy), public(copy)) == (type(refusal), str(refusal), public(refusal))
    assert vars(copy).keys() == vars(refusal).keys()
