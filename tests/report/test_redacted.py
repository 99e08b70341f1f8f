"""Each secret is a marker, planted wherever a run can hold one."""

import re

import pytest

from digline.core import Disclosure, compare, project_served, redact
from digline.report import render_html, render_run_html
from support.documents import baseline, case, document, lay_out, parsed, suspended, verdict
from support.pages import Page, answered, files


def planted(make, score, *cases):
    def judged(score, name="quality", check_id="00000000000000aa"):
        return verdict(score, name, check_id, reason="SECRET_reason", metadata={"x": "SECRET_note"})

    calls = [{"tool": "SECRET_tool", "arguments": "SECRET_arguments", "result": "SECRET_result"}]
    responses = [answered("SECRET_answer", "SECRET_input")[0] | {"tool_calls": calls}]
    config = {"provider": "p", "model": "m", "base_url": f"SECRET_url{score}"}
    return make(
        case("refund", judged(score), responses=responses),
        case("steady", judged(0.9), responses=responses),
        case("broken", judged(None), error_kind="raised"),
        suspended("paused") | {"suspended_reason": "SECRET_suspension"},
        *(case(name, judged(0.9)) for name in cases),
        aggregate=[judged(score, "accuracy", "00000000000000bb")],
        artifacts=files(SECRET_path=f"SECRET_text {score}"),
        pinned=["SECRET_path.md"],
        metadata={"ticket": "SECRET_metadata"},
        target_config={"values": config | {"resolved_model": f"SECRET_model{score}"}},
    )


NOW, BEFORE = planted(document, 0.1), planted(baseline, 0.9, "removed")


def secrets_in(html):
    return set(re.findall("SECRET_([a-z]+)", html))


def test_a_plain_report_holds_the_markers(folder):
    lay_out(folder, NOW, BEFORE)
    assert secrets_in(folder.digline("report", exits=1).stdout) == {
        *("reason", "answer", "input", "tool", "arguments", "result"),
        *("suspension", "path", "text", "metadata"),
    }


@pytest.mark.parametrize(("before", "code"), [(BEFORE, 1), (None, 2)])
def test_a_redacted_report_holds_none(folder, before, code):
    lay_out(folder, NOW, before)
    html = folder.digline("report", "--redacted", exits=code).stdout
    assert secrets_in(html) == set()
    page = Page(html)
    assert "1 file under test changed" in page.text("verdict")
    [card] = page.rows("worse" if before else "failing")
    assert card[1:].startswith("refund") and "quality" in card and "0.100 below 0.500" in card
    assert "The target raised an error." in page.text("unjudged")
    assert "The reason is not included." in page.text("unjudged")


def test_what_the_suite_discloses_stays(folder):
    lay_out(folder, NOW, BEFORE)
    folder.edit("suite.py", "import Contains", "import Contains, Disclosure")
    disclosure = "Disclosure(artifacts=True, run_metadata=frozenset({'ticket'}))"
    folder.edit("suite.py", "], cases)", f"], cases, disclosure={disclosure})")
    html = folder.digline("report", "--redacted", exits=1).stdout
    assert secrets_in(html) == {"path", "text", "metadata"}


def test_redaction_does_not_turn_a_drifted_pin_green(folder):
    folder.write("prompt.md", "new")
    now = document(case("a", 0.9), artifacts=files(prompt="new"), pinned=["prompt.md"])
    lay_out(folder, now, baseline(case("a", 0.9), artifacts=files(prompt="old")))
    page = Page(folder.digline("report", "--redacted", exits=2).stdout)
    assert page.text("verdict").startswith("No answer")
    assert "1 pinned file drifted" in page.text("files")
    assert "prompt.md" not in page.text()


def test_a_run_that_only_calls_itself_redacted_is_redacted_again(folder):
    bare = verdict(0.1)
    del bare["reason"]
    kept = {key: NOW[key] for key in ("artifacts", "metadata")}
    lay_out(folder, document(case("refund", bare), redacted=True, **kept), BEFORE)
    assert secrets_in(folder.digline("report", exits=1).stdout) == set()


@pytest.mark.parametrize(
    ("disclosure", "left"), [(Disclosure(), set()), (Disclosure(artifacts=True), {"path", "text"})]
)
def test_a_script_that_redacts_the_run_shows_nothing_of_the_baseline(disclosure, left):
    run, before = redact(parsed(NOW), disclosure), parsed(BEFORE)
    html = render_html(compare(run, before), run, before, locale="en", declared=None)
    assert secrets_in(html) == secrets_in(render_run_html(run, locale="it")) == left


def test_a_projected_run_says_so():
    tokens = {}
    run = project_served(parsed(NOW), lambda *name: tokens.setdefault(name, f"{len(tokens):022}"))
    html = render_run_html(run, locale="en")
    assert "This run is projected" in html
    assert "refund" not in html
