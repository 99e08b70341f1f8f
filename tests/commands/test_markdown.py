"""The summary, as GitHub's own parser renders it."""

import html
import re

import cmarkgfm
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from digline._i18n import words_in
from digline.core import compare
from digline.report import headline
from digline.report.markdown import render_markdown
from digline.text import visible
from digline.wire import exit_code
from support.documents import baseline, case, document, lay_out, parsed, verdict

OWN_TAGS = {"h3", "p", "code", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}


def summary(run, before, locale="en"):
    run, before = parsed(run), parsed(before)
    comparison = compare(run, before)
    head = headline(comparison, run, before, locale=locale, declared=None)
    return render_markdown(
        run, before, comparison, head.sentence, exit_code(head), words_in(locale)
    )


@pytest.mark.parametrize(
    ("score", "code", "verdict_"),
    [(0.9, 0, "Not worse"), (0.4, 1, "Worse"), (None, 2, "No answer")],
)
def test_the_heading_follows_the_exit_code(folder, score, code, verdict_):
    before = baseline(case("a", 0.9), case("b", 0.9))
    answer = [{"kind": "text", "output": "the private answer"}]
    lay_out(folder, document(case("a", score, responses=answer), case("b", 0.9)), before)
    text = folder.digline("compare", "--markdown", exits=code).stdout
    assert text.startswith(f"### {verdict_}: `acme/support`\n")
    assert "the judge said so" not in text
    assert "private answer" not in text


def test_rows_and_means():
    run, before = document(case("a", 0.8), case("b", 0.4)), baseline(case("a", 0.9), case("b", 0.9))
    text = summary(run, before)
    assert text.index("| `b` | `quality` | 0.900 → 0.400, now") < text.index("| `a` | `quality` |")
    assert "| `quality` | 0.900 | 0.600 | -0.300 | 2 | 0 | 2 | -0.692 … +0.092 |" in text
    assert "| Caso | Controllo |" in summary(run, before, "it")


def test_it_excludes_json(folder):
    lay_out(folder, document(case("a", 0.9)), baseline(case("a", 0.9)))
    assert "exclude each other" in folder.refused("compare", "--markdown", "--json")


PIECES = [
    *"|`\\ \n\t*_~$<>&()!.,;x",
    *("``", "@octocat", "#12", "GH-12", "deadbeef1", ":smile:", "www.example.com", "a@b.co"),
    *("https://example.com", "[a](b)", "<img src=x>", "&amp;", "[^1]", "\u202e", "\u00a0"),
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join))
@example("a\\|b")
@example("` @octocat `")
def test_users_text_stays_text(text):
    def side(score, model):
        return {
            "results": [
                case(text, verdict(score, text), canary=True),
                case("b", verdict(score, text)),
            ],
            "artifacts": {text: {"sha": f"{score}", "text": f"{score}"}},
            "target_config": {"values": {"provider": "p", "model": model}},
        }

    markdown = summary(document(**side(0.1, text), git_commit=text), baseline(**side(0.9, "m")))
    page = cmarkgfm.github_flavored_markdown_to_html(markdown)
    assert set(re.findall("<([^/ >]+)", page)) <= OWN_TAGS
    cells = [html.unescape(cell) for cell in re.findall("<td.*?>(.*)</td>", page)]
    assert len(cells) == 2 * 3 + 8
    shown = [cell.replace(" ", "") for cell in cells]
    assert shown.count(f"<code>{visible(text)}</code>".replace(" ", "")) == 4
    outside_code = re.sub("<code>.*?</code>", "", page)
    assert not re.search("[@#$`|]|GH-|deadbeef|:smile|example", outside_code)


@pytest.mark.parametrize("unit", ["`", "😀 ", "| ", "\x00"])
def test_it_fits_a_comment_whatever_the_suite(unit):
    def side(score):
        checks = [verdict(score, f"{n}{unit * 400}", f"{n:016}") for n in range(300)]
        values = {f"{n}{unit * 400}": score for n in range(300)} | {"provider": "p", "model": "m"}
        return {"results": [case(unit * 400, *checks)], "target_config": {"values": values}}

    text = summary(document(**side(0.1)), baseline(**side(0.9)))
    assert len(text.encode()) < 60_000
    assert text.count("of 300 are shown") == 2 and "and 296 more checks" in text
