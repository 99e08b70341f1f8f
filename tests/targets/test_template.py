import hashlib
from enum import Enum
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import RefusedError
from digline.run import Case
from digline.targets import PromptTemplate, free
from digline_openai import OpenAITarget


def render(text, **vars):
    return PromptTemplate.from_text(text).render(vars)


def test_only_a_name_in_braces_is_a_placeholder():
    text = 'Like {"a": {"b": 1}}, {} or { y }, {1x}: {{x}}'
    assert PromptTemplate.from_text(text).variables == {"x"}
    assert render(text, x="v") == 'Like {"a": {"b": 1}}, {} or { y }, {1x}: {v}'


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("{{ q }}", "q"),
        ("{ q }", "q"),
        ("{Best Answer}", "Best Answer"),
        ("{{Best Answer}}", "Best Answer"),
        ("{größe}", "gro\u0308ße"),
        ("{user-name.first}", "user-name.first"),
    ],
)
def test_any_name_of_a_variable_is_filled(text, name):
    assert render(f"<{text}>", **{name: text}) == f"<{text}>"
    assert render(f"<{text}>", **{name: "v"}) == "<v>"


def preflight(prompt, text, *vars):
    prompt.write_text(text, encoding="utf-8")
    cases = [Case(f"c{n}", each) for n, each in enumerate(vars)]
    OpenAITarget(prompt, "m", 9, pricing=free("m")).preflight(cases)


@pytest.mark.parametrize(
    "text",
    [
        "{{ q | upper }}",
        "{{ q.text }}",
        "{{ case.vars.q }}",
        "{{#if q}}{q}{{/if}}",
        "{% if q %}{q}{% endif %}",
        "{q!r}",
        "{q:>9}",
        "$q",
        "%(q)s",
    ],
)
def test_a_variable_in_a_syntax_that_is_not_filled_is_refused(prompt, text):
    with pytest.raises(RefusedError, match=r"prompt\.txt would be sent as written: use \{q\}"):
        preflight(prompt, text, {"q": "?"})


def test_a_case_without_a_variable_that_others_have_is_refused(prompt):
    with pytest.raises(RefusedError, match=r"no value for \{a b\} of .* in case 'c1'$"):
        preflight(prompt, "{a b}", {"a b": 1}, {})
    with pytest.raises(RefusedError, match=r"no value for \{qestion\}"):
        preflight(prompt, "{{ qestion }}", {"question": 1})


def test_examples_beside_a_placeholder_stay_text(prompt):
    text = 'As {{"q": 1}}, {{ q: 1 }}, {q: string}, {{ user }} or $q: '
    preflight(prompt, text + "{q}", {"q": "?"})
    assert render(text + "{q}", q="?") == text + "?"


@given(st.text() | st.sampled_from(["{b}", r"\1 \g<0>"]))
def test_a_value_is_never_read_as_a_template(value):
    assert render("<{a}|{b}>", a=value, b="B") == f"<{value}|B>"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (True, "True"),
        (None, ""),
        (float("nan"), ""),
        (1.5, "1.5"),
        ((1, "é"), '[1,"é"]'),
        (MappingProxyType({"b": None, "a": [True]}), '{"a":[true],"b":null}'),
    ],
)
def test_values_are_spelt_one_way(value, text):
    assert render("{a}", a=value) == text


@pytest.mark.parametrize("value", [object(), {1}, b"x", [object()]])
def test_a_value_without_a_spelling_is_an_error(value):
    with pytest.raises(ValueError, match="a cannot go in a prompt"):
        render("{a}", a=value)


def test_missing_values_are_named():
    template = PromptTemplate.from_text("{b}{a}{c}", name="t")
    assert template.missing_for({"c": 1}) == {"a", "b"}
    with pytest.raises(ValueError, match="t, case 'x': no value for a, b"):
        template.render({"c": 1}, case_id="x")


def test_a_file_saved_on_windows_gives_the_same_prompt(tmp_path):
    data = "\ufeffCafé\r\n{q}\r\n".encode()
    (tmp_path / "p.txt").write_bytes(data)
    template = PromptTemplate("p.txt")
    assert template.render({"q": 1}) == "Café\n1\n"
    assert template.sha == hashlib.sha256(data).hexdigest()
    assert template.path == (tmp_path / "p.txt").resolve()


def test_an_unreadable_file_is_refused(tmp_path):
    with pytest.raises(RefusedError, match=r"cannot read .*p\.txt"):
        PromptTemplate("p.txt")
    (tmp_path / "p.txt").write_bytes("Café".encode("latin-1"))
    with pytest.raises(RefusedError, match=r"p\.txt is not UTF-8 \(byte 3\)"):
        PromptTemplate("p.txt")


def test_a_string_enum_is_spelt_as_its_text():
    language = Enum("Language", {"ITALIAN": "italiano"}, type=str).ITALIAN
    assert PromptTemplate.from_text("In {it}.").render({"it": language}) == "In italiano."
